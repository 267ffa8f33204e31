"""SentencePiece vocabularies."""

import io
import logging
import re
from collections.abc import Sequence

import sentencepiece

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.machine import cores
from keras_deepnmt.text.normalise import one_line
from keras_deepnmt.text.vocabulary import Vocabulary

_LINE_BREAK = re.compile(b"[\n\v\f\r\x1c-\x1e]|\xc2\x85|\xe2\x80[\xa8\xa9]")
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")

log = logging.getLogger(__name__)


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

    def encode(self, line: str) -> list[int]:
        return self._processor.encode(self.clean(line))

    def decode(self, ids: Sequence[int], join: bool = True) -> str:
        return one_line(self._processor.decode(list(ids)))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return self._processor.id_to_piece(list(ids))

    def surfaces(self, pieces: Sequence[str], join: bool = True) -> list[bytes]:
        return [
            bytes.fromhex(byte[1])
            if (byte := _BYTE_PIECE.fullmatch(piece))
            else piece.replace("▁", " ").encode()
            for piece in pieces
        ]

    def forbidden(self) -> list[int]:
        processor = self._processor
        surfaces = self.surfaces(self.pieces(range(self.size)))
        special = processor.is_control(list(range(self.size)))
        return [
            index
            for index, surface in enumerate(surfaces)
            if index != self.eos
            and (index == self.unknown or special[index] or _LINE_BREAK.search(surface))
        ]


def learn(sentences: Sequence[str], size: int, algorithm: str) -> SentencePieceVocabulary:
    """Learns at most `size` pieces from normalised sentences. Bytes cover all that is left out."""
    sentencepiece.set_min_log_level(2)
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type=algorithm,
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            normalization_rule_name="identity",  # The default, NFKC, would turn m² into m2.
            max_sentence_length=2**16,
            eos_id=0,
            unk_id=1,
            bos_id=-1,
            num_threads=cores(),
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        needed = re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error))
        reason = f"the corpus's characters alone need {needed[1]}" if needed else error
        raise InputError(f"Cannot learn a vocabulary with --vocab_size={size}: {reason}.") from None
    vocabulary = SentencePieceVocabulary(model.getvalue())
    if vocabulary.size < size:
        log.info(
            "The corpus is too small for --vocab_size=%d; the vocabulary has %d pieces.",
            size,
            vocabulary.size,
        )
    return vocabulary
