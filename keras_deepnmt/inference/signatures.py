"""The signatures of a SavedModel. The exporter builds them, and our server answers to them."""

from collections.abc import Mapping
from typing import NamedTuple


class Tensor(NamedTuple):
    """An input or an output. Its first axis is the batch, and any other is padded."""

    dtype: str
    rank: int = 1


class Signature(NamedTuple):
    """A signature's inputs, in the order of its arguments, and its outputs."""

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]


_TYPES = "string", "float32", "int32", "bool"
_TEXT, _FLOAT, _INT, _BOOL = (Tensor(dtype) for dtype in _TYPES)
_TEXTS, _FLOATS, _, _BOOLS = (Tensor(dtype, 2) for dtype in _TYPES)
_BEST, _CUT = {"translation": _TEXT, "score": _FLOAT}, {"truncated": _BOOL}
_LISTS = {"translations": _TEXTS, "scores": _FLOATS, "log_probs": _FLOATS, "finished": _BOOLS}
_SOURCE = {"source_pieces": _TEXTS, "source_length": _INT}
_TARGET = {"target_pieces": _TEXTS, "target_length": _INT}

# The first two take any text. The others take segments, which the model reads as they are.
SIGNATURES = {
    "serving_default": Signature({"text": _TEXT}, _BEST),
    "translate_text": Signature({"text": _TEXT}, {"translation": _TEXT}),
    "translate_segment": Signature({"text": _TEXT}, _BEST | _CUT),
    "n_best": Signature({"text": _TEXT, "beam_size": _INT}, _LISTS | {"count": _INT} | _CUT),
    "score": Signature(
        {"source": _TEXT, "target": _TEXT},
        {"log_prob": _FLOAT, "token_log_probs": _FLOATS, "length": _INT} | _CUT,
    ),
    "align": Signature(
        {"text": _TEXT}, _BEST | _SOURCE | _TARGET | {"attention": Tensor("float32", 3)} | _CUT
    ),
}
