import collections
import itertools

import numpy as np
import pytest

from keras_deepnmt.config import ModelConfig
from keras_deepnmt.data import cache, pipeline
from keras_deepnmt.data.cache import EncodedCorpus
from keras_deepnmt.data.mixture import Mixture, permute
from keras_deepnmt.data.pipeline import Position, training_batches
from keras_deepnmt.data.subword_sampling import SubwordSampler
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.model.batch import Batcher
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from scripted import vocabulary
from support import write_lines

WORDS = DictionaryVocabulary([None, None, "x", *map(str, range(2000))])


def encoded(folder, numbers, extra=()):
    """Pair n has n as its first word on both sides, which becomes the id n + 3."""
    lines = [f"{n}{' x' * (n % 7)}\t{n}{' x' * (n % 13)}" for n in numbers]
    text = ParallelText(write_lines(folder.with_suffix(".tsv"), [*lines, *extra]))
    return cache.encoded(text, WORDS, WORDS, 20, folder)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return encoded(tmp_path_factory.mktemp("cache") / "a", range(1000), ["\tx", "x " * 21 + "\tx"])


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(pipeline, "_WINDOW", 400)


def stream(corpus, start=(0,), right_to_left=False, batch_size=None, samplers=(), **options):
    metadata = Metadata(ModelConfig(right_to_left=right_to_left), WORDS, WORDS)
    batcher = Batcher(metadata, batch_size, **options)
    dataset = training_batches(
        Mixture([corpus], (), 1, samplers=samplers), batcher, Position(*start)
    )
    return dataset.as_numpy_iterator()


def epoch(batches):
    taken = []
    for batch, after in batches:
        taken.append(batch)
        if after[3] == 0:
            return taken
    return None


def numbers(batches):
    return [n - 3 for batch in batches for n in batch.source[batch.target_lengths > 0, 0]]


@pytest.mark.parametrize("size", [1, 2, 3, 257, 65_536, 65_537])
def test_a_permutation_holds_every_item_once(size):
    assert np.array_equal(np.sort(permute(np.arange(size), size, [1])), np.arange(size))


def test_even_the_start_of_an_epoch_draws_from_all_of_a_sorted_corpus():
    first = permute(np.arange(20_000), 6_000_000, [1, 0, 0])
    assert np.histogram(first, 10, (0, 6_000_000))[0] == pytest.approx([2000] * 10, rel=0.1)
    assert abs(np.corrcoef(first[:-1], first[1:])[0, 1]) < 0.03


def test_dropped_pairs_are_counted_by_reason_and_a_cut_cache_is_noticed(corpus, tmp_path):
    assert corpus.pairs == 1000
    assert corpus.dropped == {"with a blank side": 1, "longer than --max_train_length=20": 1}
    other = encoded(tmp_path / "b", range(5))
    assert EncodedCorpus.open(other.folder) == other
    (other.folder / "tokens").write_bytes(b"")
    assert EncodedCorpus.open(other.folder) is None


def test_each_epoch_holds_every_pair_once_in_a_new_order_with_little_padding(corpus):
    batches = stream(corpus, batch_size=15)
    first, second = epoch(batches), epoch(batches)
    assert sorted(numbers(first)) == sorted(numbers(second)) == list(range(1000))
    assert numbers(first) != numbers(second)
    assert sorted(len(numbers([batch])) for batch in first) == [10] + [15] * 66
    padded = sum(len(numbers([batch])) * batch.target.shape[1] for batch in first)
    assert sum(batch.target_lengths.sum() for batch in first) > 0.93 * padded


def test_token_batches_stay_within_their_budget(corpus):
    batches = epoch(stream(corpus, tokens=100))
    assert sorted(numbers(batches)) == list(range(1000))
    sizes = [len(numbers([b])) * max(b.source.shape[1], b.target.shape[1]) for b in batches]
    assert max(sizes) <= 100 < 1.2 * np.median(sizes)


@pytest.mark.parametrize(
    ("size", "rows"), [({"tokens": 96}, (12, 8, 6)), ({"batch_size": 7}, (7, 7, 7))]
)
def test_batches_for_xla_have_one_shape_per_bucket_which_holds_each_whole_pair(corpus, size, rows):
    batches = epoch(stream(corpus, longest=21, **size))
    assert all(max(*x.source_lengths, *x.target_lengths) <= x.source.shape[1] for x in batches)
    assert sorted(numbers(batches)) == list(range(1000))
    shapes = {(*batch.source.shape, batch.target.shape[1]) for batch in batches}
    assert shapes == set(zip(rows, (8, 12, 16), (8, 12, 16), strict=True))


@pytest.mark.parametrize("taken", [3, 8, 20, 23])
def test_the_stream_goes_on_from_any_position(corpus, taken):
    whole = list(itertools.islice(stream(corpus, batch_size=50), taken + 9))
    rest = itertools.islice(stream(corpus, whole[taken - 1][1].tolist(), batch_size=50), 9)
    np.testing.assert_equal(list(rest), whole[taken:])


def test_subwords_are_sampled_anew_in_each_epoch_and_again_alike_on_resuming(tmp_path):
    pieces = vocabulary()
    text = ParallelText(write_lines(tmp_path / "a.tsv", ["beach\tStrand", "a " * 9 + "\tein"]))
    corpus, samplers = (
        cache.encoded(text, pieces, pieces, 20, tmp_path),
        [SubwordSampler(pieces, 0.5)] * 2,
    )
    whole = list(itertools.islice(stream(corpus, batch_size=1, samplers=samplers), 20))
    rest = stream(corpus, whole[4][1].tolist(), batch_size=1, samplers=samplers)
    np.testing.assert_equal(list(itertools.islice(rest, 15)), whole[5:])
    targets = {tuple(batch.target[0, :-1].tolist()) for batch, _ in whole}
    assert len(targets) > 4 and set(map(pieces.decode, targets)) == {"Strand", "ein"}


def test_right_to_left_reverses_the_target_before_its_end(corpus):
    batch, _ = next(stream(corpus, right_to_left=True, batch_size=50))
    rows = np.arange(50)
    assert np.array_equal(batch.target[rows, batch.target_lengths - 2], batch.source[:, 0])
    assert not batch.target[rows, batch.target_lengths - 1].any()


def test_weights_set_each_corpus_share_and_no_pair_is_favoured(corpus, tmp_path):
    mixture = Mixture([corpus, encoded(tmp_path / "b", range(1000, 1100))], (1.0, 1.0), 1)
    drawn = [int(source[0]) - 3 for n in range(2) for source, _ in mixture.read(n, 0, mixture.size)]
    counts = collections.Counter(drawn)
    assert {counts[n] for n in range(1000, 1100)} == {11}
    assert {counts[n] for n in range(1000)} == {1, 2}
    assert np.mean([n for n in drawn[:1100] if n < 1000]) == pytest.approx(500, abs=40)
