"""Whether two systems differ in BLEU by more than their seeds and the test's sentences explain."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sacrebleu import BLEU
from scipy import special

from keras_deepnmt.config.training import BLEU_TOKENIZERS

TEST = (
    "a t-test with seeds and sentences as crossed random effects (Clark's quasi-F, with"
    " Satterthwaite's degrees of freedom), on the jackknife of BLEU"
)


class Jackknife(NamedTuple):
    """One run's score, and how it depends on the choice of sentences.

    Attributes:
        influences: [sentences]. Their squares add up to the variance of `score`.
    """

    score: float
    influences: np.ndarray

    @classmethod
    def of(cls, evaluation: Mapping[str, Any]) -> "Jackknife":
        """Leaves each sentence in turn out of the BLEU of an `Evaluation`, given by its fields."""
        signature = evaluation["bleu_signature"]
        tokeniser = next(name for name in BLEU_TOKENIZERS if f"tok:{name}" in signature)
        metric = BLEU(tokenize=tokeniser, effective_order=True)
        sets = evaluation["references"], *evaluation.get("further_references", ())
        lines = map(metric.sentence_score, evaluation["translations"], zip(*sets, strict=True))
        counts = np.array([[*x.counts, *x.totals, x.sys_len, x.ref_len] for x in lines])
        total = counts.sum(0)
        without = np.array([_bleu(row) for row in (total - counts).tolist()])
        influences = (without.mean() - without) * np.sqrt(1 - 1 / len(without))
        return cls(_bleu(total.tolist()), influences)

    @classmethod
    def mean(cls, test_sets: Sequence["Jackknife"]) -> "Jackknife":
        """Returns the average of one run's scores on several test sets."""
        scores, influences = zip(*test_sets, strict=True)
        return cls(float(np.mean(scores)), np.concatenate(influences) / len(test_sets))


class Difference(NamedTuple):
    """A system's mean score minus the baseline's. The 95% interval is `gain` ± `margin`."""

    gain: float
    margin: float
    p: float


def difference(baseline: Sequence[Jackknife], system: Sequence[Jackknife]) -> Difference:
    """Tests two systems, each given as one run per seed. With one run each, only sentences count.

    A run's score varies by its seed, by the sentences that suit its system, and by noise, which is
    the sentences that suit that one seed. The spread over seeds holds the noise too, and so does
    the spread over sentences, so it is taken out of one of them:

        variance = sentences + max(0, seeds − noise)
    """
    scores = [np.array([run.score for run in runs]) for runs in (baseline, system)]
    influences = [np.stack([run.influences for run in runs]) for runs in (baseline, system)]
    gain = float(scores[1].mean() - scores[0].mean())
    variance = np.square(influences[1].mean(0) - influences[0].mean(0)).sum()
    if not variance:  # Equal translations, or a single sentence.
        return Difference(gain, abs(gain), 1.0)
    uncertainty = variance**2 / (influences[0].shape[1] - 1)
    if spare_runs := len(baseline) + len(system) - 2:
        weight = (1 / len(baseline) + 1 / len(system)) / spare_runs
        seeds, noise = (
            weight * sum(np.square(runs - runs.mean(0)).sum() for runs in values)
            for values in (scores, influences)
        )
        variance += max(0, seeds - noise)
        uncertainty += seeds**2 / spare_runs
    freedom, error = variance**2 / uncertainty, np.sqrt(variance)
    margin = error * special.stdtrit(freedom, 0.975)
    return Difference(gain, float(margin), float(2 * special.stdtr(freedom, -abs(gain) / error)))


def _bleu(counts: list[int]) -> float:
    """Takes the n-gram matches, the n-grams, and the lengths of translation and reference."""
    return BLEU.compute_bleu(counts[:4], counts[4:8], counts[8], counts[9], "exp").score
