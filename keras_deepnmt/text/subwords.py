"""SentencePiece vocabularies."""

import io
import logging
import re
from collections.abc import Sequence

import sentencepiece
import tensorflow as tf
import tensorflow_text as tf_text
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from keras_deepnmt.errors import InputError
from keras_deepnmt.machine import cores
from keras_deepnmt.text.vocabulary import Vocabulary, one_line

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
        # Tokenisers that share a name share one model when a SavedModel is loaded.
        name = f"pieces_{self.digest[:32]}"
        self._tokenizer = tf_text.SentencepieceTokenizer(_quiet(content), name=name)

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._tokenizer.tokenize(text)

    def decode(self, ids: tf.RaggedTensor, join: tf.Tensor | bool = True) -> tf.Tensor:
        return one_line(self._tokenizer.detokenize(ids))

    def pieces(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.reshape(self._tokenizer.id_to_string(tf.reshape(ids, [-1])), tf.shape(ids))

    def surfaces(self, pieces: Sequence[str], join: bool = True) -> list[bytes]:
        return [
            bytes.fromhex(byte[1])
            if (byte := _BYTE_PIECE.fullmatch(piece))
            else piece.replace("▁", " ").encode()
            for piece in pieces
        ]

    def forbidden(self) -> list[int]:
        processor = self._processor
        surfaces = self.surfaces(processor.id_to_piece(list(range(self.size))))
        special = processor.is_control(list(range(self.size)))
        return [
            index
            for index, surface in enumerate(surfaces)
            if index != self.eos
            and (index == self.unknown or special[index] or _LINE_BREAK.search(surface))
        ]


def _quiet(content: bytes) -> bytes:
    """tensorflow-text prints a notice, at any log level, for a model that normalises nothing.

    Such a model gets one rule here, for a character that clean text never holds.
    """
    model = ModelProto.FromString(content)
    if not model.normalizer_spec.precompiled_charsmap:
        sentencepiece.set_min_log_level(2)
        normalizer = sentencepiece.SentencePieceNormalizer(norm_map=[("\t", " ")])
        rule = ModelProto.FromString(normalizer.serialized_model_proto()).normalizer_spec
        model.normalizer_spec.precompiled_charsmap = rule.precompiled_charsmap
    return model.SerializeToString()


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
