"""Learns vocabularies from the corpora, or checks that inherited ones suit them."""

import itertools
import logging
import statistics
from collections.abc import Sequence

from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.vocab.normalise import normalise
from keras_deepnmt.vocab.subwords import learn_pieces
from keras_deepnmt.vocab.vocabulary import BYTE_PIECE, SentencePieceVocabulary, Vocabulary

_FIT_PAIRS = 2000
_MOST_UNSPELT = 0.1
# Tokens are 0.8 as long as the vocabulary's mean piece in text like its own, about 0.5 in another
# domain, and less in another language.
_SHORTEST_FIT = 0.45

log = logging.getLogger(__name__)


def learn_vocabularies(
    pairs: Sequence[tuple[str, str]], config: TrainingConfig
) -> tuple[Vocabulary, Vocabulary]:
    """Returns the source and target vocabulary. They do not depend on `config.seed`."""
    if config.both_directions and not config.joint_vocab:
        pairs = [*pairs, *((target, source) for source, target in pairs)]
    # Only the target keeps its kinds of space.
    sides = [[normalise(source) for source, _ in pairs], [target for _, target in pairs]]
    texts = [sides[0] + sides[1]] if config.joint_vocab else sides
    size, algorithm, tags = config.vocab_size, config.vocab_type, config.tags("train")
    models = (learn_pieces(text, size, algorithm, tags=tags) for text in texts)
    learnt = [SentencePieceVocabulary(model).with_typography() for model in models]
    return learnt[0], learnt[-1]


def warn_of_poor_fit(corpus: ParallelText, source: Vocabulary, target: Vocabulary) -> None:
    """Warns if a parent's vocabularies spell the start of `corpus` badly."""
    pairs = list(itertools.islice(corpus, _FIT_PAIRS))
    for side, (name, vocabulary) in enumerate((("source", source), ("target", target))):
        if fault := _misfit(vocabulary, [pair[side] for pair in pairs]):
            log.warning(
                "The vocabulary of --init_from fits the %s of %s badly: %s. Add --new_vocab to"
                " learn one from this text.",
                name,
                corpus,
                fault,
            )


def _misfit(vocabulary: Vocabulary, lines: Sequence[str]) -> str | None:
    ids = [index for line in lines for index in vocabulary.encode(line)]
    if not ids:
        return None
    pieces = vocabulary.pieces(range(vocabulary.size))
    unspelt = {vocabulary.unknown, *(i for i, p in enumerate(pieces) if BYTE_PIECE.fullmatch(p))}
    if (share := statistics.fmean(index in unspelt for index in ids)) > _MOST_UNSPELT:
        return f"{share:.0%} of the tokens are single bytes or unknown"
    if isinstance(vocabulary, SentencePieceVocabulary):  # A dictionary's text comes ready cut.
        usual = statistics.fmean(len(p) for i, p in enumerate(pieces) if i not in unspelt)
        found = statistics.fmean(1 if index in unspelt else len(pieces[index]) for index in ids)
        if found < _SHORTEST_FIT * usual:
            return f"words fall into tokens of {found:.1f} characters on average"
    return None
