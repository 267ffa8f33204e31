"""Runs the inference graph in TensorFlow."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepnmt.base.machine import refuse_forked_tensorflow
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference import streams
from keras_deepnmt.inference.graph import TOKENS_SPEC, InferenceGraph, Settings, Tokens
from keras_deepnmt.inference.runtime import Padded, Rows, Runtime, padded
from keras_deepnmt.inference.shortlist import Shortlist
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.search.choosing import Ranked

_NUMBERS = tf.TensorSpec([None], tf.int32)


class TensorFlowRuntime(Runtime):
    """Translates with the weights that `models` hold at the time of each call.

    A `shortlist` is for models that will not learn anything which their lexicon lacks.
    """

    def __init__(self, models: Sequence[TranslationModel], shortlist: bool = False) -> None:
        super().__init__(models[0].metadata, streams.count())
        self._graphs = _Graphs(models, shortlist)

    def _search_batch(
        self, sources: Rows, config: SearchConfig, prefixes: Rows | None, keys: Sequence[int]
    ) -> Mapping[str, np.ndarray]:
        traced, prefixed = self._graphs.traced(), prefixes is not None
        shortlisted = not (prefixed or config.exact) and bool(traced.shortlist)
        found = traced.searches[prefixed, config.sample, shortlisted](
            _padded(sources),
            tf.constant([config.width] * len(sources), tf.int64),
            traced.settings(config),
            _padded(prefixes or [[]]),
            tf.constant(keys),
        )
        return {name: tensor.numpy() for name, tensor in found._asdict().items()}

    def _score_batch(self, sources: Rows, targets: Sequence[Rows]) -> Padded:
        score = self._graphs.traced().score
        flat = [ids for group in targets for ids in group]
        owners = [index for index, group in enumerate(targets) for _ in group]
        log_probs, attention = score(_padded(sources), _padded(flat), tf.constant(owners))
        yield from zip(log_probs.numpy(), attention.numpy(), strict=True)


class _Traced:
    """The graph's functions. Each is traced if it is used."""

    def __init__(self, models: Sequence[TranslationModel], shortlist: bool) -> None:
        self.graph = InferenceGraph(models)
        self._lexicons = [each.metadata for each in models] if shortlist else None
        self.settings = functools.lru_cache(maxsize=8)(Settings.of)
        scalars = tf.nest.map_structure(tf.TensorSpec.from_tensor, Settings.of(SearchConfig()))
        inputs = [TOKENS_SPEC, tf.TensorSpec([None], tf.int64), scalars, TOKENS_SPEC, _NUMBERS]
        self.score = streams.as_stream(self.graph.score, [TOKENS_SPEC, TOKENS_SPEC, _NUMBERS])
        self.searches = {  # By whether there are prefixes, sampling and a shortlist.
            kind: streams.as_stream(functools.partial(self._search, *kind), inputs)
            for kind in itertools.product((False, True), repeat=3)
        }

    @functools.cached_property
    def shortlist(self) -> Shortlist | None:
        return Shortlist.of(self._lexicons) if self._lexicons else None

    def _search(self, prefixed: bool, sampled: bool, shortlisted: bool, *inputs: Any) -> Ranked:
        source, slots, settings, prefix, keys = inputs
        prefix, keys = prefix if prefixed else None, keys if sampled else None
        shortlist = self.shortlist if shortlisted else None
        return self.graph.translate(source, slots, settings, prefix, keys, shortlist=shortlist)


class _Graphs:
    """Holds `_Traced`, and is pickled as its models' metadata and weights.

    They become models again on first use, since a pool whose worker fails in unpickling hangs.
    """

    def __init__(self, models: Sequence[TranslationModel], shortlist: bool) -> None:
        refuse_forked_tensorflow()
        self._shortlist = shortlist
        self._traced: _Traced | None = _Traced(models, shortlist)
        self._stored: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        models = self.traced().graph.models if self._traced else ()
        stored = [(type(model), model.metadata, model.arrays()) for model in models]
        return vars(self) | {"_traced": None, "_stored": stored or self._stored}

    def traced(self) -> _Traced:
        refuse_forked_tensorflow()
        if not self._traced:
            models = [kind.from_metadata(x).assign(w) for kind, x, w in self._stored]
            self._traced = _Traced(models, self._shortlist)
        return self._traced


def _padded(rows: Rows) -> Tokens:
    return Tokens(tf.constant(padded(rows, 0)), tf.constant([*map(len, rows)]))
