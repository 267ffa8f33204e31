"""The interface of a vocabulary, and its implementation with SentencePiece.

A kept space is a token of its own, followed by a plain space that decoding drops again. So the next
word has its usual pieces: "10\\u00a0km" is `▁10`, `\\u00a0`, `▁km`.
"""

import abc
import copy
import hashlib
import itertools
import numbers
import re
from collections.abc import Iterable, Sequence

import sentencepiece

from keras_deepnmt.base.errors import InputError, string_list
from keras_deepnmt.vocab.normalise import SPACE_AFTER_KEPT, TYPOGRAPHIC_SPACES, clean, one_line
from keras_deepnmt.vocab.subwords import learn_pieces

ALGORITHMS = ("bpe", "unigram")
MIN_PIECES, MAX_PIECES = 270, 1_000_000
BROKEN = "\ufffd"  # What SentencePiece writes for a byte that is not part of a whole character.
_LINE_BREAK = re.compile(b"[\n\v\f\r\x1c-\x1e]|\xc2\x85|\xe2\x80[\xa8\xa9]")
BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")


class Vocabulary(abc.ABC):
    """Maps text to token ids and back.

    Attributes:
        content: the vocabulary as a file.
        digest: the SHA-256 of `content`.
        suffix: the usual ending of such a file's name.
        size: the number of ids.
        eos: the id of end-of-sentence.
        unknown: the id of the unknown token.
        typographic: whether it keeps no-break and ideographic spaces, and writes whole characters
            only. Otherwise all spaces are plain, and a character that is cut short is U+FFFD.
        kept_spaces: the kinds of space that it keeps.
    """

    suffix: str
    typographic = False
    kept_spaces = ""
    _tag_ids: tuple[int, ...] = ()

    def __init__(self, content: bytes, size: int, eos: int, unknown: int) -> None:
        self.content = content
        self.digest = hashlib.sha256(content).hexdigest()
        self.size = size
        self.eos = eos
        self.unknown = unknown

    @staticmethod
    def learn(sentences: Iterable[str], size: int = 8000, algorithm: str = "bpe") -> "Vocabulary":
        """Learns SentencePiece pieces from raw sentences. Unseen characters fall back to bytes.

        >>> vocabulary = Vocabulary.learn(["Un chien court.", "Vraiment\\u202f?"], size=300)
        >>> vocabulary.decode(vocabulary.encode("Un  chat\\u202f?"))
        'Un chat\\u202f?'

        Args:
            sentences: in one language, or in both for a vocabulary that source and target share.
            size: the maximum number of pieces, 256 bytes included. Little text gives fewer.
            algorithm: "bpe" or "unigram".
        """
        if isinstance(size, bool) or not isinstance(size, numbers.Integral):
            raise TypeError(f"`size` must be an integer, not {size!r:.40}.")
        if not MIN_PIECES <= size <= MAX_PIECES:
            raise InputError(f"`size` must be from {MIN_PIECES} to {MAX_PIECES:,}, not {size}.")
        if algorithm not in ALGORITHMS:
            raise InputError(f"`algorithm` must be one of {ALGORITHMS}, not {algorithm!r:.40}.")
        lines = string_list(sentences, "sentences")
        return SentencePieceVocabulary(
            learn_pieces(lines, int(size), algorithm, "size")
        ).with_typography()

    def with_typography(self, typographic: bool = True) -> "Vocabulary":
        """Returns the same pieces with `typographic` set, if this vocabulary supports it."""
        return self

    def tag_id(self, tag: str) -> int:
        """Returns the id of a piece that was reserved for `tag`, such as `<2fr>`."""
        raise InputError(f"The source vocabulary has no piece reserved for the tag {tag}.")

    def with_tag(self, tag: str) -> "Vocabulary":
        """Returns the same pieces, but `encode` puts `tag` before any text. "" is no tag."""
        changed = copy.copy(self)
        changed._tag_ids = (self.tag_id(tag),) if tag else ()
        return changed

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

    def unknown_ids(self) -> list[int]:
        """Returns the ids that are written as the unknown token."""
        return [self.unknown]

    def forbidden(self) -> list[int]:
        """Returns the ids that search must never emit."""
        return []

    def clean(self, line: str) -> str:
        """Returns the text that `encode` spells."""
        return clean(line, self.kept_spaces)


class SentencePieceVocabulary(Vocabulary):
    """A SentencePiece model, with the ids that it was made with."""

    suffix = ".model"

    def __init__(self, content: bytes) -> None:
        try:
            processor = sentencepiece.SentencePieceProcessor()
            processor.LoadFromSerializedProto(content)
        except (RuntimeError, ValueError, OSError):
            raise InputError("it is not a SentencePiece model") from None
        if processor.eos_id() < 0:
            raise InputError("the SentencePiece model has no end-of-sentence piece")
        super().__init__(content, len(processor), processor.eos_id(), processor.unk_id())
        self._processor = processor

    def with_typography(self, typographic: bool = True) -> "SentencePieceVocabulary":
        if typographic == self.typographic:
            return self
        changed = copy.copy(self)
        changed.typographic = typographic
        # A model that the user made may have no bytes to fall back on.
        spelt = (s for s in TYPOGRAPHIC_SPACES if self.unknown not in self._processor.encode(s))
        changed.kept_spaces = "".join(spelt) if typographic else ""
        return changed

    def tag_id(self, tag: str) -> int:
        index = self._processor.piece_to_id(tag)
        return index if self._processor.is_control(index) else super().tag_id(tag)

    def encode(self, line: str) -> list[int]:
        ids = self._processor.encode(re.sub(*SPACE_AFTER_KEPT, self.clean(line)))
        return ids and [*self._tag_ids, *ids]

    def decode(self, ids: Sequence[int], join: bool = True) -> str:
        text = self._processor.decode(list(ids))
        return one_line(text.replace(BROKEN, "") if self.typographic else text, self.kept_spaces)

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return self._processor.id_to_piece(list(ids))

    def surfaces(self, pieces: Sequence[str], join: bool = True) -> list[bytes]:
        spelt = [_bytes(piece) for piece in pieces]
        if not self.typographic:
            return spelt
        # `decode` drops the bytes of a broken character. This round trip turns each into "?".
        marked = b"".join(spelt).decode(errors="surrogateescape").encode(errors="replace")
        starts = itertools.accumulate(map(len, spelt), initial=0)
        return [
            s if marked.startswith(s, at) else b"" for s, at in zip(spelt, starts, strict=False)
        ]

    def forbidden(self) -> list[int]:
        processor = self._processor
        surfaces = map(_bytes, self.pieces(range(self.size)))
        special = processor.is_control(list(range(self.size)))
        return [
            index
            for index, surface in enumerate(surfaces)
            if index != self.eos
            and (index == self.unknown or special[index] or _LINE_BREAK.search(surface))
        ]


def _bytes(piece: str) -> bytes:
    byte = BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace("▁", " ").encode()
