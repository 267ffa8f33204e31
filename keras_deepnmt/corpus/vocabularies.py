"""A first pass over the corpora: finds their faults early, and samples them for a vocabulary."""

import random
from collections.abc import Sequence

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_LINE_BYTES
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.text import subwords
from keras_deepnmt.text.normalise import normalise
from keras_deepnmt.text.parallel import ParallelText
from keras_deepnmt.text.vocabulary import Vocabulary

SAMPLE_PAIRS = 500_000
_LONGEST_SAMPLED = MAX_LINE_BYTES // 4


def sample_pairs(corpora: Sequence[ParallelText], size: int, seed: int) -> list[tuple[str, str]]:
    """Returns a uniform sample of the pairs that have text on both sides."""
    generator = random.Random(seed)
    sample: list[tuple[str, str]] = []
    seen = 0
    with progress_bar("Sampling", unit=" pairs", unit_scale=True) as bar:
        for corpus in corpora:
            for source, target in corpus:
                bar.update()
                if not source.strip() or not target.strip():
                    continue
                seen += 1
                place = len(sample) if len(sample) < size else generator.randrange(seen)
                if place < size:
                    pair = (source[:_LONGEST_SAMPLED], target[:_LONGEST_SAMPLED])
                    sample[place : place + 1] = [pair]
    return sample


def learn_vocabularies(
    corpora: Sequence[ParallelText], config: TrainingConfig
) -> tuple[Vocabulary, Vocabulary]:
    """Returns the source and target vocabulary. They do not depend on `config.seed`."""
    pairs = sample_pairs(corpora, SAMPLE_PAIRS, seed=0)
    if not pairs:
        raise InputError(f"There are no sentence pairs in {', '.join(map(str, corpora))}.")
    # Only the target keeps its kinds of space.
    sides = [[normalise(source) for source, _ in pairs], [target for _, target in pairs]]
    if config.joint_vocab:
        joint = subwords.learn(sides[0] + sides[1], config.vocab_size, config.vocab_type)
        return joint, joint
    source, target = (subwords.learn(side, config.vocab_size, config.vocab_type) for side in sides)
    return source, target
