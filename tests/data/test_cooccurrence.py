import random
from types import SimpleNamespace

import numpy as np
import pytest

from keras_deepnmt import ModelConfig
from keras_deepnmt.data.cooccurrence import embeddings
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary


@pytest.mark.parametrize(("joint", "width"), [(True, 32), (False, 32), (True, 300)])
def test_a_word_starts_closest_to_its_translation_and_an_unseen_one_at_zero(joint, width):
    source = DictionaryVocabulary([None, None, *map(str, range(99))])
    target = source if joint else DictionaryVocabulary([None, None, *map(hex, range(90))])
    chance = random.Random(0)
    rows = [np.array(chance.sample(range(2, 42), 5)) for _ in range(600)]
    mixture = SimpleNamespace(mean_length=12, seed=1, read=lambda *_: [(x, x + 40) for x in rows])
    read, written = embeddings(mixture, Metadata(ModelConfig(embedding_size=width), source, target))
    assert (read.shape, written.shape) == ((source.size, width), (target.size, width))
    assert np.mean((read[2:42] @ written[42:82].T).argmax(1) == np.arange(40)) > 0.9
    assert np.abs(written[-1]).max() < 0.01
