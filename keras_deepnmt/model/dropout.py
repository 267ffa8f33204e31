"""Dropout masks: drawn once per sentence and reused at every position.

A mask is a pure function of its sentence's key. It is therefore the same however the batch is
padded or split over devices, with XLA or without, and before and after a resume.
"""

import re
from typing import NamedTuple

import tensorflow as tf

from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.layers.attention import Attention
from keras_deepnmt.layers.part import Part
from keras_deepnmt.layers.projection import Projection
from keras_deepnmt.model.randomness import uniform
from keras_deepnmt.model.readout import OutputLayer

_READS_EMBEDDINGS = re.compile(
    r"(encoder/level_1_\w+|decoder/level_1)/block_1/input/|readout/previous/"
)
# The original leaves these three products of the higher decoder levels without dropout.
_UNMASKED = re.compile(r"decoder/level_(?!1/)\d+/(attention/|attention/keys/|block_2/input/)")


class WordDropout(NamedTuple):
    """Scaled masks over whole tokens, [time, batch]; None keeps all."""

    source: tf.Tensor | None = None
    target: tf.Tensor | None = None


ALL_WORDS = WordDropout()


def feature_masks(model: Part, config: TrainingConfig, keys: tf.Tensor) -> dict[int, tf.Tensor]:
    """Returns a mask, [batch, width], for the left operand of each product, by its layer's `id`."""
    sites: dict[float, list[tuple[Part, int]]] = {}
    for path, part in model.named_parts():
        if isinstance(part, Projection | OutputLayer | Attention) and not _UNMASKED.fullmatch(path):
            embedded = _READS_EMBEDDINGS.fullmatch(path)
            rate = config.dropout_embedding if embedded else config.dropout_hidden
            width = part.width if isinstance(part, Attention) else part.input_size
            sites.setdefault(rate, []).append((part, width))
    sites.pop(0.0, None)
    masks = {}
    for rate, members in sites.items():
        widths = [width for _, width in members]
        drawn = tf.split(_mask(keys, sum(widths), rate, f"features {rate}"), widths, axis=1)
        masks.update({id(part): mask for (part, _), mask in zip(members, drawn, strict=True)})
    return masks


def word_masks(
    config: TrainingConfig, keys: tf.Tensor, source_steps: tf.Tensor, target_steps: tf.Tensor
) -> WordDropout:
    """Returns the masks that drop whole source and target tokens."""

    def side(name: str, rate: float, steps: tf.Tensor) -> tf.Tensor | None:
        return tf.transpose(_mask(keys, steps, rate, name)) if rate else None

    return WordDropout(
        side("source", config.dropout_source, source_steps),
        side("target", config.dropout_target, target_steps),
    )


def _mask(keys: tf.Tensor, width: int | tf.Tensor, rate: float, purpose: str) -> tf.Tensor:
    return tf.cast(uniform(keys, width, purpose) >= rate, tf.float32) / (1 - rate)
