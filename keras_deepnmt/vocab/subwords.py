"""Learns subword pieces with SentencePiece."""

import io
import logging
import re
from collections.abc import Iterable

import sentencepiece

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.machine import cores
from keras_deepnmt.vocab.normalise import SPACE_AFTER_KEPT, TYPOGRAPHIC_SPACES, clean

log = logging.getLogger(__name__)


def learn_pieces(
    sentences: Iterable[str],
    size: int,
    algorithm: str,
    option: str = "--vocab_size",
    tags: Iterable[str] = (),
) -> bytes:
    """Returns a model of at most `size` pieces. Messages refer to `size` as `option`.

    Each of `tags` gets a control piece, which encoding text never produces. So does `<bt>`, so that
    a later model can add back-translations and keep the vocabulary.
    """
    cleaned = (clean(sentence, TYPOGRAPHIC_SPACES) for sentence in sentences)
    lines = [re.sub(*SPACE_AFTER_KEPT, line) for line in cleaned if line]
    if not lines:
        raise InputError("There are no sentences to learn a vocabulary from.")
    spaces = [space for space in TYPOGRAPHIC_SPACES if any(space in line for line in lines)]
    sentencepiece.set_min_log_level(2)
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type=algorithm,
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            user_defined_symbols=spaces,
            control_symbols=sorted({*tags, "<bt>"} - {""}),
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
        raise InputError(f"Cannot learn a vocabulary with {option}={size}: {reason}.") from None
    pieces = len(sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()))
    if pieces < size:
        log.info(
            "The corpus is too small for %s=%d; the vocabulary has %d pieces.", option, size, pieces
        )
    return model.getvalue()
