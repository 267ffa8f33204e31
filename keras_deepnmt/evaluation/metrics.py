"""BLEU and chrF, from sacreBLEU."""

from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from keras_deepnmt.text.normalise import normalise


class Quality(NamedTuple):
    """Corpus-level scores, with the signatures that make them comparable."""

    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str


def metrics(tokenize: str) -> tuple[Metric, Metric]:
    """Returns BLEU and chrF. `force` silences a warning about text that looks tokenised."""
    return BLEU(tokenize=tokenize, force=True), CHRF()


def quality(hypotheses: Sequence[str], references: Sequence[str], tokenize: str = "13a") -> Quality:
    """Scores translations against one reference each."""
    bleu, chrf = metrics(tokenize)
    normalised = [[normalise(reference) for reference in references]]
    return Quality(
        bleu.corpus_score(hypotheses, normalised).score,
        chrf.corpus_score(hypotheses, normalised).score,
        str(bleu.get_signature()),
        str(chrf.get_signature()),
    )
