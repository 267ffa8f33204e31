"""The model's dropout masks: drawn once per sentence and reused at every position.

A mask is a pure function of its sentence's key. It is therefore the same however the batch is
padded or split over devices, with XLA or without, and before and after a resume.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from keras_deepnmt.layers.chain import BlockChain
from keras_deepnmt.layers.dropout import DropoutSite, reset_masks
from keras_deepnmt.layers.named import NamedLayer
from keras_deepnmt.model.randomness import uniform

_READS_EMBEDDINGS = re.compile(
    r"(encoder/level_1_\w+|decoder/level_1)/block_1/(input/)?|readout/previous/"
)
# The original leaves these three products of the higher decoder levels without dropout.
_UNMASKED = re.compile(r"decoder/level_(?!1/)\d+/(attention/|attention/keys/|block_2/input/)")


class Rates(NamedTuple):
    """What the `--dropout_…` flags of these names set."""

    embedding: float
    hidden: float
    source: float
    target: float


class Dropout(NamedTuple):
    """The dropout of one batch."""

    rates: Rates
    keys: tf.Tensor  # [batch]: a random number for each sentence

    def words(self, side: str, embedded: tf.Tensor) -> tf.Tensor:
        """Drops whole tokens of the "source" or the "target", [time, batch, embedding]."""
        rate = getattr(self.rates, side)
        if not rate:
            return embedded
        mask = self._mask(tf.shape(embedded)[0], rate, side)
        return embedded * tf.expand_dims(tf.transpose(mask), -1)

    @contextlib.contextmanager
    def features(self, model: NamedLayer) -> Iterator[None]:
        """Gives the left operand of each of the model's products a mask, for the time inside."""
        parts = dict(model.named_parts())
        by_rate: dict[float, list[DropoutSite]] = {}
        for path, part in parts.items():
            if isinstance(part, DropoutSite) and not _UNMASKED.fullmatch(path):
                embedded = _READS_EMBEDDINGS.fullmatch(path)
                rate = self.rates.embedding if embedded else self.rates.hidden
                by_rate.setdefault(rate, []).append(part)
        by_rate.pop(0.0, None)
        try:
            for rate, sites in by_rate.items():
                widths = [site.input_size for site in sites]
                drawn = self._mask(sum(widths), rate, f"features {rate}")
                for site, mask in zip(sites, tf.split(drawn, widths, axis=1), strict=True):
                    site.dropout_mask = mask
            for part in parts.values():
                if isinstance(part, BlockChain):  # A user's cell may have dropout of its own.
                    part.get_dropout_mask(self.keys)
            yield
        finally:
            for part in parts.values():
                reset_masks(part)
                if isinstance(part, DropoutSite):
                    part.dropout_mask = None

    def _mask(self, width: int | tf.Tensor, rate: float, purpose: str) -> tf.Tensor:
        return tf.cast(uniform(self.keys, width, purpose) >= rate, tf.float32) / (1 - rate)
