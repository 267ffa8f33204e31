"""Nematus dictionaries: tokens are separated by spaces, and `@@` marks a subword that continues."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.vocab.normalise import one_line
from keras_deepnmt.vocab.vocabulary import Vocabulary

# The reserved ids: end-of-sentence is first, and the unknown token last.
_THEANO = ("eos", "UNK")
_TENSORFLOW = ("<EOS>", "<GO>", "<UNK>")
MAX_SIZE = 10_000_000
_JOIN = "@@"
JOINT = f"{_JOIN}( |$)"


class DictionaryVocabulary(Vocabulary):
    """A list of tokens, in which None is an id that no token has.

    It has the reserved ids of TensorFlow Nematus if it starts with their names, and else Theano's.
    """

    suffix = ".json"

    def __init__(self, tokens: Sequence[str | None]) -> None:
        content = json.dumps(list(tokens), indent=0).encode()
        self.tokens = tuple(tokens)
        reserved = _TENSORFLOW if self.tokens[:3] == _TENSORFLOW else _THEANO
        super().__init__(content, len(tokens), eos=0, unknown=len(reserved) - 1)
        # In text, "eos" is a word like any other and ends nothing. Text arrives in NFC, and of
        # two tokens that are equal in it, the one that is spelt that way wins.
        words = {
            token: index for index, token in enumerate(tokens) if token and index > self.unknown
        }
        ids = {unicodedata.normalize("NFC", token): index for token, index in words.items()}
        self.ids = ids | {**words, "": self.unknown}
        self._spellings = [*reserved, *(t or reserved[-1] for t in tokens[len(reserved) :])]

    @classmethod
    def from_json(cls, data: Any, size: int | None = None) -> "DictionaryVocabulary":
        """Reads a list of tokens, or a map from token to id, without the ids from `size` up."""
        if isinstance(data, list) and len(data) >= 2:
            size = size or len(data)
            entries = [(token, index) for index, token in enumerate(data) if token is not None]
        elif isinstance(data, dict) and data:
            entries = list(data.items())
        else:
            raise InputError("it is not a dictionary from tokens to ids")
        for token, index in entries:
            if not isinstance(token, str) or type(index) is not int or not 0 <= index < MAX_SIZE:
                raise InputError(f"the entry {token!r:.40}: {index!r:.20} is not a token and an id")
        tokens: list[str | None] = [None] * (size or max(2, 1 + max(i for _, i in entries)))
        reserved = len(_THEANO)
        if {("<GO>", 1), ("<UNK>", 2)} <= set(entries) and len(tokens) >= len(_TENSORFLOW):
            tokens[:3], reserved = _TENSORFLOW, len(_TENSORFLOW)
        for token, index in entries:
            if reserved <= index < len(tokens):
                if tokens[index] is not None:
                    raise InputError(f"{tokens[index]!r} and {token!r} both have the id {index}")
                tokens[index] = token.encode(errors="replace").decode()
        return cls(tokens)

    def encode(self, line: str) -> list[int]:
        return [self.ids.get(token, self.unknown) for token in self.segment(line)]

    def segment(self, line: str) -> list[str]:
        return [token for token in self.clean(line).split(" ") if token]

    def decode(self, ids: Sequence[int], join: bool = True) -> str:
        text = one_line(" ".join(self.pieces(ids)))
        return re.sub(JOINT, "", text).strip(" ") if join else text

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._spellings[index] for index in ids]

    def surfaces(self, pieces: Sequence[str], join: bool = True) -> list[bytes]:
        return [
            (piece.removesuffix(_JOIN) if join and piece.endswith(_JOIN) else f"{piece} ").encode()
            for piece in pieces
        ]

    def unknown_ids(self) -> list[int]:
        unused = (index for index in range(self.unknown + 1, self.size) if not self.tokens[index])
        return [self.unknown, *unused]

    def forbidden(self) -> list[int]:
        return list(range(self.eos + 1, self.unknown))  # <GO>, if there is one.

    def joined(self, lines: Sequence[str]) -> list[str]:
        return [re.sub(JOINT, "", line) for line in lines]
