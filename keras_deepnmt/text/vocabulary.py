"""What every vocabulary offers. All of it runs inside a graph, and so inside an export."""

import abc
import hashlib
from collections.abc import Sequence

import tensorflow as tf
import tensorflow_text as tf_text

from keras_deepnmt.config import MAX_LINE_BYTES
from keras_deepnmt.text.normalise import WHITE_SPACE


def clean(text: tf.Tensor) -> tf.Tensor:
    """Bounds the length of each line, makes it valid UTF-8, and normalises it."""
    text = tf.strings.substr(text, 0, MAX_LINE_BYTES)
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    return one_line(tf_text.normalize_utf8(text, "NFC"))


def one_line(text: tf.Tensor) -> tf.Tensor:
    """Turns every run of white space, line breaks included, into one space."""
    return tf.strings.strip(tf.strings.regex_replace(text, WHITE_SPACE, " "))


class Vocabulary(tf.Module, abc.ABC):
    """Maps text to token ids and back.

    Attributes:
        content: the vocabulary as a file.
        digest: the SHA-256 of `content`.
        suffix: the usual ending of such a file's name.
        size: the number of ids.
        eos: the id of end-of-sentence.
        unknown: the id of the unknown token.
    """

    suffix: str

    def __init__(self, content: bytes, size: int, eos: int, unknown: int) -> None:
        super().__init__()
        self.content = content
        self.digest = hashlib.sha256(content).hexdigest()
        self.size = size
        self.eos = eos
        self.unknown = unknown

    @abc.abstractmethod
    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Maps clean text, [batch], to ids, [batch, (tokens)], without end-of-sentence."""

    @abc.abstractmethod
    def decode(self, ids: tf.RaggedTensor, join: tf.Tensor | bool = True) -> tf.Tensor:
        """Maps ids to one line of text each. `join` matters where subwords carry a marker."""

    @abc.abstractmethod
    def pieces(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the spelling of each of `ids`."""

    def segment(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Like `encode`, but returns the pieces."""
        ids = self.encode(text)
        return ids.with_flat_values(self.pieces(ids.flat_values))

    @abc.abstractmethod
    def surfaces(self, pieces: Sequence[str], join: bool = True) -> list[bytes]:
        """Returns the bytes that each piece adds to the text, spaces included."""

    def joined(self, lines: Sequence[str]) -> list[str]:
        """Returns references in the form that `decode` gives with `join`."""
        return list(lines)

    def forbidden(self) -> list[int]:
        """Returns the ids that search must never emit."""
        return []
