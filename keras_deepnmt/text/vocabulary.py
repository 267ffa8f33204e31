"""What every vocabulary offers. `tokenisers` does the same inside a TensorFlow graph."""

import abc
import hashlib
from collections.abc import Iterable, Sequence

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_LINE_BYTES
from keras_deepnmt.text.normalise import normalise


class Vocabulary(abc.ABC):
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
        self.content = content
        self.digest = hashlib.sha256(content).hexdigest()
        self.size = size
        self.eos = eos
        self.unknown = unknown

    @staticmethod
    def learn(sentences: Iterable[str], size: int = 8000, algorithm: str = "bpe") -> "Vocabulary":
        """Learns at most `size` SentencePiece pieces, by "bpe" or "unigram", from raw sentences."""
        from keras_deepnmt.text import subwords

        if isinstance(sentences, str):
            raise TypeError("`sentences` must be a list of strings.")
        lines = [line for line in map(normalise, sentences) if line]
        if not lines:
            raise InputError("There are no sentences to learn a vocabulary from.")
        return subwords.learn(lines, size, algorithm)

    @abc.abstractmethod
    def encode(self, line: str) -> list[int]:
        """Maps raw text to ids, without end-of-sentence."""

    @abc.abstractmethod
    def decode(self, ids: Sequence[int], join: bool = True) -> str:
        """Maps ids to one line of text. `join` matters where subwords carry a marker."""

    @abc.abstractmethod
    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Returns the spelling of each of `ids`."""

    def segment(self, line: str) -> list[str]:
        """Like `encode`, but returns the pieces."""
        return self.pieces(self.encode(line))

    @abc.abstractmethod
    def surfaces(self, pieces: Sequence[str], join: bool = True) -> list[bytes]:
        """Returns the bytes that each piece adds to the text, spaces included."""

    def joined(self, lines: Sequence[str]) -> list[str]:
        """Returns references in the form that `decode` gives with `join`."""
        return list(lines)

    def forbidden(self) -> list[int]:
        """Returns the ids that search must never emit."""
        return []

    def clean(self, line: str) -> str:
        """Bounds the length of a line, makes it valid UTF-8, and normalises it."""
        content = line[:MAX_LINE_BYTES].encode(errors="replace")[:MAX_LINE_BYTES]
        return normalise(content.decode(errors="replace"))
