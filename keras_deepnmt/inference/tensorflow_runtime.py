"""Runs the inference graph in TensorFlow."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference import streams
from keras_deepnmt.inference.graph import InferenceGraph, Settings, Tokens
from keras_deepnmt.inference.runtime import Padded, Rows, Runtime
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.search.choosing import Ranked

_NUMBERS = tf.TensorSpec([None], tf.int32)
_TOKENS = Tokens(tf.TensorSpec([None, None], tf.int32), _NUMBERS)


class TensorFlowRuntime(Runtime):
    """Translates with the weights that `models` hold at the time of each call."""

    def __init__(self, models: Sequence[TranslationModel]) -> None:
        super().__init__(models[0].metadata, streams.count())
        self.graph = InferenceGraph(models)
        self._settings = functools.lru_cache(maxsize=8)(Settings.of)
        scalars = tf.nest.map_structure(tf.TensorSpec.from_tensor, Settings.of(SearchConfig()))
        inputs = [_TOKENS, tf.TensorSpec([None], tf.int64), scalars, _TOKENS, _NUMBERS]
        self._score = streams.as_stream(self.graph.score, [_TOKENS, _TOKENS, _NUMBERS])
        self._searches = {  # By whether there are prefixes, and sampling. Each is traced if used.
            kind: streams.as_stream(functools.partial(self._search, *kind), inputs)
            for kind in itertools.product((False, True), repeat=2)
        }

    def _search(self, prefixed: bool, sampled: bool, *inputs: Any) -> Ranked:
        source, slots, settings, prefix, keys = inputs
        prefix, keys = prefix if prefixed else None, keys if sampled else None
        return self.graph.translate(source, slots, settings, prefix, keys)

    def _search_batch(
        self, sources: Rows, config: SearchConfig, prefixes: Rows | None, numbers: Sequence[int]
    ) -> Mapping[str, np.ndarray]:
        first_key = int(np.random.default_rng(config.seed).integers(2**31))
        found = self._searches[prefixes is not None, config.sample](
            _padded(sources),
            tf.constant([config.width] * len(sources), tf.int64),
            self._settings(config),
            _padded(prefixes or [[]]),
            tf.constant([(first_key + number) % 2**31 for number in numbers]),
        )
        return {name: tensor.numpy() for name, tensor in found._asdict().items()}

    def _score_batch(self, sources: Rows, targets: Sequence[Rows]) -> Padded:
        flat = [ids for group in targets for ids in group]
        owners = [index for index, group in enumerate(targets) for _ in group]
        log_probs, attention = self._score(_padded(sources), _padded(flat), tf.constant(owners))
        yield from zip(log_probs.numpy(), attention.numpy(), strict=True)


def _padded(rows: Rows) -> Tokens:
    lengths = [len(row) for row in rows]
    ids = [[*row, *[0] * (max(1, *lengths) - len(row))] for row in rows]
    return Tokens(tf.constant(np.array(ids, np.int32)), tf.constant(lengths))
