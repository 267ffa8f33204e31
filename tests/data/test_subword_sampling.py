import numpy as np

from keras_deepnmt.data.subword_sampling import SubwordSampler
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from scripted import GERMAN, vocabulary

PIECES = vocabulary()
LINES = [f"{english} {german} ñ<bt>" for english, german in GERMAN.items()]
ROWS = [np.array(PIECES.with_tag("<bt>").encode(line)) for line in LINES]


def sampled(rate, longest=99, seed=0):
    found = SubwordSampler(PIECES, rate)(ROWS, longest, np.random.default_rng(seed))
    return [row.tolist() for row in found]


def test_a_sample_spells_the_same_text_after_the_same_tag_and_follows_from_its_seed():
    assert [PIECES.decode(row) for row in sampled(0.5)] == [PIECES.decode(row) for row in ROWS]
    assert {row[0] for row in sampled(0.9)} == {PIECES.tag_id("<bt>")}
    assert sampled(0.5) == sampled(0.5) != sampled(0.5, seed=1)


def test_a_higher_rate_cuts_more_but_no_sentence_grows_past_the_limit():
    none, few, many = (sum(map(len, sampled(rate))) for rate in (0, 0.1, 0.9))
    assert sum(map(len, ROWS)) == none < few < many
    longest = max(map(len, ROWS))
    assert max(map(len, sampled(0.9, longest))) == longest < max(map(len, sampled(0.9)))


def test_the_words_of_a_dictionary_are_not_cut():
    sampler = SubwordSampler(DictionaryVocabulary([None, None, "a", "b", "ab"]), 0.9)
    assert sampler([np.array([4] * 9)], 99, np.random.default_rng(0))[0].tolist() == [4] * 9
