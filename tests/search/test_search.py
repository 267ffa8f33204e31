import collections
import itertools
import re

import numpy as np
import pytest
import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference.graph import TOKENS_SPEC, Settings, Tokens
from keras_deepnmt.inference.runtime import Hypothesis
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.search.choosing import likeliest
from keras_deepnmt.search.repeats import Repeats, have_loops, token_sizes
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary
from support import padded, word_model

LINES = ["a b c a b", "", "c", "b b zebra a c c a", " \t"]


@pytest.fixture(scope="module")
def runtime():
    return TensorFlowRuntime([word_model()])


def forced(runtime, line, sequences):
    return [sum(each.token_log_probs) for each in runtime.score([line], [sequences])[0]]


def assert_log_probs_are_forced_scores(runtime, lines, found):
    for line, hypotheses in zip(lines, found, strict=True):
        expected = forced(runtime, line, [each.ids for each in hypotheses])
        assert [each.log_prob for each in hypotheses] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("min_length", "penalty"), [(0, 0.0), (1, 1.0), (2, 0.6)])
def test_a_beam_that_holds_everything_equals_exhaustive_enumeration(runtime, min_length, penalty):
    words = [list(ids) for n in range(4) for ids in itertools.product(range(1, 5), repeat=n)]
    sequences = [ids if len(ids) == 3 else [*ids, 0] for ids in words if len(ids) >= min_length]
    log_probs = forced(runtime, "a c", sequences)
    scores = [p / len(ids) ** penalty for p, ids in zip(log_probs, sequences, strict=True)]
    expected = sorted(zip(scores, sequences, strict=True), reverse=True)

    config = SearchConfig(
        n_best=100, max_length=3, min_length=min_length, length_penalty=penalty, loop_penalty=0
    )
    (found,) = runtime.search(["a c"], config)
    assert [each.ids for each in found] == [ids for _, ids in expected]  # And no unfilled slot.
    assert [each.score for each in found] == pytest.approx([s for s, _ in expected], abs=1e-4)
    assert [each.finished for each in found] == [ids[-1] == 0 for _, ids in expected]


def test_a_narrow_beam_shrinks_as_hypotheses_finish():
    runtime = TensorFlowRuntime([word_model(seed=3, layer_norm=True)])
    live, done = [[]], []
    for _ in range(7):
        extended = [[*ids, token] for ids in live for token in range(5)]
        ranked = sorted(zip(forced(runtime, "b a", extended), extended, strict=True), reverse=True)
        kept = [ids for _, ids in ranked[: 4 - len(done)]]
        done += [ids for ids in kept if ids[-1] == 0]
        live = [ids for ids in kept if ids[-1] != 0]
    (found,) = runtime.search(
        ["b a"], SearchConfig(beam_size=4, n_best=4, min_length=0, max_length=7, loop_penalty=0)
    )
    assert (len(done), len(live)) == (2, 2)
    assert sorted(each.ids for each in found) == sorted(done + live)


def test_a_hypothesis_far_behind_the_best_is_dropped_unless_search_is_exact(runtime):
    def search(line, threshold):
        live, done = [[]], []
        for length in range(1, 7):
            extended = [[*ids, token] for ids in live for token in range(5)]
            scored = zip(np.divide(forced(runtime, line, extended), length), extended, strict=True)
            kept = sorted(scored, reverse=True)[: 4 - len(done)]
            best = max(kept + done)[0]
            kept = [x for x in kept if x[0] >= best - threshold * max(1, -best / 0.6) / length]
            done += [x for x in kept if x[1][-1] == 0]
            if not (live := [ids for _, ids in kept if ids[-1] != 0]):
                break
        return sorted(ids for ids in live + [ids for _, ids in done])

    lines, differs = ["a", "b a", "c c b", "a b c a"], False
    traced, options = (
        runtime._graphs.traced(),
        {"min_length": 0, "max_length": 6, "loop_penalty": 0},
    )
    source = Tokens(*padded([[*runtime.source.encode(line), 0] for line in lines]))
    for threshold in 0.25, SearchConfig(exact=True).threshold:
        settings = Settings.of(SearchConfig(**options))._replace(threshold=tf.constant(threshold))
        found = traced.searches[False, False, False](
            source, tf.constant([4] * 4, tf.int64), settings, source, [0] * 4
        )
        for line, ids, lengths in zip(lines, found.ids.numpy(), found.lengths, strict=True):
            ours = sorted(x[:n].tolist() for x, n in zip(ids, lengths, strict=True) if n)
            assert ours == search(line, threshold)
            differs |= ours != search(line, 1e30)
    assert differs


def test_results_do_not_depend_on_the_batch(runtime):
    together = runtime.search(LINES, SearchConfig(n_best=5))
    alone = runtime.search(LINES, SearchConfig(n_best=5, batch_size=1))
    assert [[h.ids for h in row] for row in together] == [[h.ids for h in row] for row in alone]
    assert [row[0].ids for row in together] == [
        r[0].ids for r in runtime.search(LINES, SearchConfig(exact=True))
    ]
    assert together[1] == together[4] == [Hypothesis("", [], 0.0, 0.0, True)]
    assert_log_probs_are_forced_scores(runtime, LINES, together)
    assert runtime.search([], SearchConfig()) == []


def test_prefixes_are_forced_and_scored(runtime):
    lines, prefixes = ["a b", "c", "a"], ["c c b", "", "b"]
    found = runtime.search(lines, SearchConfig(n_best=3), prefixes)
    for hypotheses, prefix in zip(found, prefixes, strict=True):
        assert len({tuple(each.ids) for each in hypotheses}) == 3
        assert all(each.text.startswith(prefix) for each in hypotheses)
    assert found[1][0].ids == runtime.search(["c"], SearchConfig(exact=True))[0][0].ids
    assert_log_probs_are_forced_scores(runtime, lines, found)


def test_sampling_is_seeded_per_line_and_draws_from_the_tempered_top_k(runtime):
    def draw(lines, **options):
        return runtime.search(lines, SearchConfig(sample=True, **options))

    lines = ["a b"] * 6
    first = draw(lines, n_best=2)
    ids = [[each.ids for each in row] for row in first]
    assert ids == [[each.ids for each in row] for row in draw(lines, n_best=2, batch_size=1)]
    assert ids != [[each.ids for each in row] for row in draw(lines, n_best=2, seed=2)]
    assert len({str(row) for row in ids}) > 1
    assert_log_probs_are_forced_scores(runtime, lines, first)
    greedy = runtime.search(["a b"], SearchConfig(beam_size=1, loop_penalty=0))
    assert draw(["a b"], top_k=1)[0][0].ids == greedy[0][0].ids

    log_probs = np.array(forced(runtime, "a", [[token] for token in range(5)]))
    expected = np.exp(log_probs / 2) * (log_probs >= np.sort(log_probs)[-3])
    rows = draw(["a"] * 60, n_best=100, max_length=1, min_length=0, temperature=2.0, top_k=3)
    counts = collections.Counter(each.ids[0] for row in rows for each in row)
    shares = [counts[token] / 6000 for token in range(5)]
    assert shares == pytest.approx(expected / expected.sum(), abs=0.025)


@pytest.mark.usefixtures("eager")
def test_an_ensemble_of_architectures_averages_probabilities():
    members = [word_model(), word_model(seed=1, dec_depth=2, dec_high_cell="cgru", state_size=3)]
    ensemble = TensorFlowRuntime(members)
    ours, *each = (
        np.exp(e.score(["a b"], [[[3, 2, 0]]])[0][0].token_log_probs)
        for e in (ensemble, *(TensorFlowRuntime([member]) for member in members))
    )
    np.testing.assert_allclose(ours, np.mean(each, 0), atol=1e-6)
    found = ensemble.search(["a b"], SearchConfig(n_best=3, max_length=5))
    assert_log_probs_are_forced_scores(ensemble, ["a b"], found)


@pytest.mark.usefixtures("eager")
def test_a_right_to_left_model_reads_and_writes_in_reading_order():
    forward, backward = (
        TensorFlowRuntime([word_model()]),
        TensorFlowRuntime([word_model(right_to_left=True)]),
    )
    config = SearchConfig(n_best=5, min_length=3, max_length=6)
    (plain,), (flipped,) = forward.search(["a b"], config), backward.search(["a b"], config)
    assert [h.text.split() for h in flipped] == [h.text.split()[::-1] for h in plain]
    assert [h.text for h in flipped] != [h.text for h in plain]
    assert_log_probs_are_forced_scores(backward, ["a b"], [flipped])
    with pytest.raises(InputError, match="prefix"):
        backward.search(["a"], config, ["b"])


def test_suppress_unk_rules_out_the_unknown_word_but_keeps_the_models_scores(runtime):
    def unknowns(**options):
        found = runtime.search(["a b"], SearchConfig(n_best=30, max_length=3, **options))
        assert_log_probs_are_forced_scores(runtime, ["a b"], found)
        return sum("UNK" in each.text for each in found[0])

    assert unknowns() > 0
    assert unknowns(suppress_unk=True) == unknowns(suppress_unk=True, sample=True) == 0


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("vous vous trompez 1 0 0 0 0 , die die", []),
        ("a happy happy dog", [1]),
        ("a happy happy happy", [1, 10]),
        ("in in in", [10]),
        ("a kom@@ plett kom@@ plett kom@@ plett", [1, 10, 10]),
        ("in a in a in a", [1, 10, 10]),
    ],
)
def test_a_repeat_is_a_loop_once_it_is_as_large_as_a_long_word(text, counts):
    text = text.replace("0 ", "0@@ ")
    vocabulary = DictionaryVocabulary([None, None, *dict.fromkeys(text.split())])
    sizes, ids = tf.constant(token_sizes(vocabulary)), vocabulary.encode(text)
    repeats, found = Repeats.start(1, tf.int64), []
    for token in tf.constant(ids, tf.int64)[:, None]:
        found += repeats.penalties(token, sizes).numpy().tolist()
        repeats = repeats.extended(token, sizes)
    assert [count for count in found if count] == counts
    assert have_loops(tf.constant([[*ids, 0, 0, 0]]), sizes).numpy().tolist() == [bool(counts)]


@pytest.mark.parametrize("beam_size", [1, 3])
def test_search_leaves_a_loop_that_the_source_lacks(runtime, beam_size):
    def best(line, **options):
        config = SearchConfig(beam_size=beam_size, min_length=9, max_length=9, **options)
        return runtime.search([line], config)[0][0]

    def loops(hypothesis):
        return bool(re.search(r"(\w+ (?:\w+ )*)\1\1", f"{hypothesis.text} "))

    assert loops(best("a b", loop_penalty=0)) and not loops(best("a b"))
    assert_log_probs_are_forced_scores(runtime, ["a b"], [[best("a b")]])
    assert loops(best("a b a b")) and best("a b a b") == best("a b a b", loop_penalty=0)


@pytest.mark.usefixtures("eager")
def test_weights_that_have_diverged_give_an_error_and_no_scores():
    member = word_model()
    member.output_layer.bias.assign(np.full(5, np.nan))
    runtime = TensorFlowRuntime([member])
    with pytest.raises(InputError, match="not numbers"):
        runtime.search(["a"], SearchConfig())
    with pytest.raises(InputError, match="not numbers"):
        runtime.score_texts(["a"], [["b"]])


def test_no_step_counts_in_int32_which_a_gpu_keeps_on_the_host(runtime):
    source = TOKENS_SPEC
    graph = tf.function(
        lambda source, slots: runtime._graphs.traced().graph.translate(
            source, slots, Settings.of(SearchConfig())
        ),
        autograph=False,
    ).get_concrete_function(source, tf.TensorSpec([None], tf.int64))
    (step,) = [
        function
        for function in graph.graph.as_graph_def().library.function
        if any(node.op == "TopKV2" for node in function.node_def)
    ]
    # Shapes are int32, and on the host anyway. What is chosen, and counted, must not be.
    readers = [n for n in step.node_def if any("TopKV2" in x and "indices" in x for x in n.input)]
    assert {(n.op, n.attr["DstT"].type) for n in readers} == {("Cast", tf.int64.as_datatype_enum)}
    kinds = {"GatherV2": "Tindices", "SelectV2": "T", "Equal": "T", "Less": "T", "Cumsum": "T"}
    used = {tf.DType(n.attr[kinds[n.op]].type) for n in step.node_def if n.op in kinds}
    assert used == {tf.int64, tf.float32}


@pytest.mark.parametrize(("tokens", "slots"), [(1024, 5), (3001, 12), (1100, 100), (3, 7)])
def test_the_two_stage_choice_is_exact(tokens, slots):
    generator = np.random.default_rng(0)
    logits = generator.normal(size=(3, slots, tokens)).astype(np.float32)
    offsets = generator.normal(size=(3, slots)).astype(np.float32)
    logits[0, 1, -slots:] += 10
    rows = tf.constant(logits.reshape(-1, tokens))
    parents, chosen, best = likeliest(
        rows, tf.constant(np.arange(3 * slots).reshape(3, -1)), tf.constant(offsets)
    )
    sums = (logits + offsets[:, :, None]).reshape(3, -1)
    np.testing.assert_array_equal(parents * tokens + chosen, np.argsort(-sums)[:, : slots + 1])
    np.testing.assert_array_equal(best, -np.sort(-sums)[:, : slots + 1])
