"""A vocabulary shortlist: the target pieces that a search considers for a given source sentence.

It holds the common pieces, and the likeliest translations of the sentence's own pieces. Both come
from the lexicon that `data.lexicon` describes.
"""

import io
import itertools
import re
import zipfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops
from scipy import sparse

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.sparse_rows import largest, occurrences
from keras_deepnmt.inference.runtime import language_tags
from keras_deepnmt.model.embedding import NO_TOKEN
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.search.choosing import GROUP
from keras_deepnmt.search.loop import IMPOSSIBLE
from keras_deepnmt.storage.metadata import LEXICON, Metadata
from keras_deepnmt.text.rules import TextRules
from keras_deepnmt.vocab.vocabulary import BYTE_PIECE

_COPY = 1000.0  # The weight of the pieces that spell a source piece, above any other.
_BYTE_OR_DIGIT = re.compile(rf"{BYTE_PIECE.pattern}|▁?\d?")


class Columns(NamedTuple):
    """The pieces that get a logit in one batch. A sentence can write only its own among them."""

    common: np.ndarray  # The first is `NO_TOKEN`, whose logit stands for all pieces without one.
    extra: tf.Tensor  # Those of any sentence, and more to fill a `GROUP`.
    allowed: tf.Tensor  # [batch, vocabulary + 1]: the last stands for no piece

    def ids(self) -> tf.Tensor:
        """Returns the piece of each logit."""
        last = self.allowed.shape[1] - 2
        return tf.clip_by_value(tf.concat([self.common, self.extra], 0), 0, last)

    def output_layer(self, model: TranslationModel) -> tuple[Callable[..., tf.Tensor], tf.Tensor]:
        """Returns the function from u and the `extra` biases to logits, and those biases."""
        table, bias = model.output_weights()
        rest = np.setdiff1d(np.arange(table.shape[0]), self.common)
        mean = tf.reduce_mean(tf.gather(table, rest), 0, keepdims=True)
        common = tf.transpose(tf.concat([mean, tf.gather(table, self.common[1:])], 0))
        others = tf.reduce_logsumexp(tf.gather(bias, rest), keepdims=True)
        common_bias = tf.concat([others, tf.gather(bias, self.common[1:])], 0)
        # LiteRT would expand a table in int8 to gather from it, but has a way for an embedding.
        ids = tf.minimum(self.extra, table.shape[0] - 1)
        extra = model.target_embedding(ids) if model.output_layer.tied else tf.gather(table, ids)
        extra = tf.transpose(extra)

        def logits(hidden: tf.Tensor, biases: tf.Tensor) -> tf.Tensor:
            own = model.output_layer.times(hidden, extra) + biases
            return tf.concat([tf.nn.bias_add(hidden @ common, common_bias), own], 1)

        biases = tf.where(self.allowed, tf.pad(bias, [[0, 1]]), IMPOSSIBLE)
        return logits, tf.gather(biases, self.extra, axis=1)


class Shortlist(NamedTuple):
    """What the shortlist of each sentence is chosen from."""

    size: int  # of the target vocabulary
    common: np.ndarray  # The ids that every sentence gets.
    translations: np.ndarray  # [sources, count]: the ids that each source piece adds.

    @classmethod
    def of(cls, models: Sequence[Metadata]) -> "Shortlist | None":
        """Returns that of a model or an ensemble, unless a member has no lexicon."""
        if not all(each.lexicon for each in models):
            return None
        lexicon: Any = sum(map(read_lexicon, models))
        source, target = models[0].source, models[0].target
        pieces = {piece: index for index, piece in enumerate(target.pieces(range(target.size)))}
        profiles = models[0].profile, *filter(None, [models[0].reverse_profile])
        rules = (TextRules(profile, source) for profile in profiles)
        stand_ins = [pair for each in rules for pair in itertools.chain(*each.stand_ins.values())]
        needed = [target.eos, *target.forbidden(), *target.unknown_ids()]  # Search has their rules.
        needed += [index for _, text in stand_ins for index in target.encode(text)]
        needed += [index for piece, index in pieces.items() if _BYTE_OR_DIGIT.fullmatch(piece)]
        shares = lexicon[[-1]].toarray()[0]
        shares[needed] = np.inf
        count = min(len(set(needed)) + common_count(models[0]), target.size - 2 * GROUP)
        common = np.argsort(-shares, kind="stable")[:count].astype(np.int32)

        def spelling(piece: str) -> list[int]:
            """Returns target ids that spell a source piece, as far as they have its characters."""
            size = next((n for n in range(len(piece), 0, -1) if piece[:n] in pieces), 0)
            return [pieces[piece[:size]], *spelling(piece[size:])] if size else []

        copies = occurrences([*map(spelling, source.pieces(range(source.size)))], target.size)
        rare = ~np.isin(range(target.size), common)
        rows = (lexicon[:-1] + _COPY * copies).multiply(rare).tocsr()
        rows.eliminate_zeros()
        return cls(target.size, common, largest(rows, rows.data, max(4, count // 600))[0])

    def columns(self, source: tf.Tensor, lengths: tf.Tensor) -> Columns:
        """Returns the pieces for sentences, [batch, time]."""
        (batch, time), size = ops.shape(source), self.size
        real = tf.cast(tf.sequence_mask(lengths, time), tf.int32)
        table = self.translations.astype(np.int16 if size < 2**15 else np.int32)  # A smaller file.
        ids = tf.cast(tf.gather(table, source), tf.int32) * tf.expand_dims(real, 2)
        places = tf.reshape(ids + tf.reshape(tf.range(batch) * size, [-1, 1, 1]), [-1])
        counts = tf.math.unsorted_segment_sum(
            tf.ones_like(places, tf.float32), places, batch * size
        )
        is_common = np.isin(range(size), self.common)
        allowed = (tf.reshape(counts, [-1, size]) > 0) | is_common
        wanted = tf.reduce_max(tf.cast(allowed, tf.float32), 0) - 2 * is_common.astype(np.float32)
        common = np.insert(self.common, 0, NO_TOKEN)
        total = len(common) + tf.reduce_sum(tf.cast(wanted > 0, tf.int32))
        count = (total // GROUP + 1) * GROUP - len(common)
        order = tf.math.top_k(tf.pad(wanted, [[0, GROUP]]), count).indices
        return Columns(common, tf.minimum(order, size), tf.pad(allowed, [[0, 0], [0, 1]]))


def common_count(model: Metadata) -> int:
    """Returns how many pieces are common. With fewer, the lexicon misses the ends of words."""
    return int(40 * (model.target.size * len(language_tags(model.tags))) ** 0.5)


def read_lexicon(model: Metadata) -> sparse.csr_array:
    """Returns the lexicon that `model` holds as a file."""
    try:
        lexicon = sparse.load_npz(io.BytesIO(model.lexicon))
        return lexicon.reshape(model.source.size + 1, model.target.size)  # Checks its size.
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError):
        raise InputError(f"The model's {LEXICON} is damaged. Delete it.") from None
