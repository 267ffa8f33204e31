"""Measures a model on held-out pairs, through the same graph that translates."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

from keras_deepnmt.config import SearchConfig, TrainingConfig
from keras_deepnmt.evaluation.metrics import quality
from keras_deepnmt.inference.runtime import Alignment
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.storage.folder import StoredModel
from keras_deepnmt.text.parallel import ParallelText

_SAMPLES = 4


@dataclasses.dataclass(frozen=True)
class Sample:
    """One validation sentence, to be looked at."""

    source: str
    reference: str
    translation: str
    alignment: Alignment


def validation_pairs(config: TrainingConfig) -> tuple[list[str], list[str]] | None:
    """Returns the validation sources and references, if there are any."""
    source = config.valid_source or config.valid_tsv
    return ParallelText(source, config.valid_target, config.encoding).read() if source else None


class Validator:
    """Holds a model, to which the weights to be measured are assigned.

    Attributes:
        digest: changes with everything but the weights that decides the best score.
    """

    def __init__(
        self, stored: StoredModel, pairs: tuple[list[str], list[str]], config: TrainingConfig
    ) -> None:
        self._model, self._runtime = stored.model, TensorFlowRuntime([stored])
        self._sources, self._references = pairs
        self._search = SearchConfig(beam_size=config.valid_beam_size, batch_size=64)
        self._tokenize = config.bleu_tokenize
        self._ids = self._runtime.target_ids(self._references)
        settings = (pairs, config.best_metric, config.valid_beam_size, config.bleu_tokenize)
        self.digest = hashlib.sha256(repr(settings).encode()).hexdigest()

    def run(self, weights: Mapping[str, Any]) -> tuple[dict[str, float], list[Sample]]:
        """Returns the metrics of `weights` by name, and their first few translations."""
        self._model.assign(weights)
        scored = self._runtime.score(self._sources, [[ids] for ids in self._ids])
        cost = -sum(sum(each.token_log_probs) for (each,) in scored)
        found = self._runtime.search(self._sources, self._search)
        texts = [hypotheses[0].text if hypotheses else "" for hypotheses in found]
        # A model that writes `@@` is compared with references that are joined in the same way.
        references = self._runtime.target.joined(self._references)
        scores = quality(texts, references, self._tokenize)
        metrics = {
            "cross_entropy": cost / sum(map(len, self._ids)),
            "cross_entropy_per_sentence": cost / len(self._ids),
            "bleu": scores.bleu,
            "chrf": scores.chrf,
        }
        shown = self._runtime.align(self._sources[:_SAMPLES], found[:_SAMPLES])
        rows = zip(self._sources, references, texts, shown, strict=False)
        return metrics, [Sample(s, r, t, aligned[0]) for s, r, t, aligned in rows if aligned]
