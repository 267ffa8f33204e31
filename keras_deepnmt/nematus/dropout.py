"""The dropout of early Nematus (`model_version` below 0.1), with which the WMT16 models were made.

Training did not scale its masks, so decoding multiplies by 1 − p wherever there was one. Every mask
is on the input of a matrix multiplication, and (kx)W = x(kW), so the factors can go into W.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import ModelConfig

_READS_SOURCE = re.compile(r"encoder/level_1_\w+/block_1/input/kernel")
_READS_TARGET = re.compile(r"(decoder/level_1/block_1/input|readout/previous)/kernel")
_UNMASKED = re.compile(
    r"decoder/level_(?!1/)\d+/(attention/energy|(attention/keys|block_2/input)/kernel)"
)


def keep_probabilities(options: Mapping[str, Any]) -> dict[str, float]:
    """Returns 1 − p for each kind of dropout that decoding must compensate for, and otherwise 1."""
    kept = dict.fromkeys(("embedding", "hidden", "source", "target"), 1.0)
    version = options.get("model_version", 0)
    if type(version) not in (int, float):
        raise InputError(f"model_version is {version!r:.20}, not a number.")
    for kind in kept if options.get("use_dropout") and version < 0.1 else ():
        rate = options.get(f"dropout_{kind}", 0)
        if type(rate) not in (int, float) or not 0 <= rate < 1:
            raise InputError(f"dropout_{kind} is {rate!r:.20}, not a rate from 0 to below 1.")
        kept[kind] -= rate
    return kept


def fold_dropout(
    weights: dict[str, np.ndarray], kept: Mapping[str, float], config: ModelConfig
) -> None:
    """Scales `weights`, in place, so that they need no factors."""
    source, target = (kept["embedding"] * kept[side] for side in ("source", "target"))
    output = "output/table"
    if config.ties_output:
        # The output layer's factor lands in an embedding, whose readers must take it out again.
        output = f"{'source' if config.shares_embeddings else 'target'}_embedding/table"
        target /= kept["hidden"]
        source /= kept["hidden"] if config.shares_embeddings else 1
    for name, weight in weights.items():
        if _READS_SOURCE.fullmatch(name):
            weight *= source
        elif _READS_TARGET.fullmatch(name):
            weight *= target
        elif name.endswith((output, "/kernel", "/energy")) and not _UNMASKED.fullmatch(name):
            weight *= kept["hidden"]
