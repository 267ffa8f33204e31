"""Reads a vocabulary file: a SentencePiece model, or a Nematus dictionary."""

import codecs
import json
from pathlib import Path

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.formats.lines import read_json
from keras_deepnmt.formats.opening import read_bytes
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from keras_deepnmt.vocab.vocabulary import SentencePieceVocabulary, Vocabulary

_LIMIT = 2**28
_TEXT_STARTS = (b"{", b"[", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_vocabulary(path: PathLike) -> Vocabulary:
    """Reads a SentencePiece model or a dictionary, whichever the file holds."""
    if not Path(path).is_file():
        raise InputError(f"There is no vocabulary file {path}.")
    content = read_bytes(path, _LIMIT)
    if content.lstrip().startswith(_TEXT_STARTS):
        return read_dictionary(path)
    try:
        return SentencePieceVocabulary(content)
    except InputError as error:
        raise InputError(f"Cannot use {path} as a vocabulary: {error}.") from None


def parse_vocabulary(content: bytes) -> Vocabulary:
    """Returns the vocabulary whose `content` this is."""
    if content.startswith(b"["):
        return DictionaryVocabulary.from_json(json.loads(content))
    return SentencePieceVocabulary(content)


def read_dictionary(path: PathLike, size: int | None = None) -> DictionaryVocabulary:
    """Reads a dictionary, for a model with `size` ids if that is given."""
    data = read_json(path, _LIMIT)
    try:
        return DictionaryVocabulary.from_json(data, size)
    except InputError as error:
        raise InputError(f"Cannot use {path} as a vocabulary: {error}.") from None
