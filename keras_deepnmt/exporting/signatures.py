"""The object that is saved: the weights, the vocabularies and four signatures."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keras_deepnmt.base.limits import MAX_LINE_BYTES
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.exporting.chunking import Outputs, in_chunks
from keras_deepnmt.inference.ensemble import Ensemble, Settings, Tokens
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.folder import StoredModel
from keras_deepnmt.text.tokenisers import Tokeniser

MAX_REQUESTED_BEAM = 32
END = "</s>"
_BYTES_PER_SENTENCE = 256


def _function(*specs: tuple[str, tf.DType]) -> Callable[[Callable[..., Outputs]], Any]:
    signature = [tf.TensorSpec([None], dtype, name) for name, dtype in specs]
    return tf.function(input_signature=signature, autograph=False)


def exportable(
    members: Sequence[StoredModel], config: SearchConfig
) -> tuple[tf.Module, dict[str, Any]]:
    """Returns what `tf.saved_model.save` takes: the root object, and the signatures by name."""
    graph = Ensemble(members)
    root = tf.Module()
    # Tracking the Keras layers would store each weight a second time.
    root.weights = exports.variables(graph.models)
    root.vocabularies = [graph.source_tokeniser, graph.target_tokeniser]
    text, beam_size = ("text", tf.string), ("beam_size", tf.int32)
    pair = ("source", tf.string), ("target", tf.string)

    def chunked(
        function: Any, inputs: Sequence[tf.Tensor], line: tf.Tensor, slots: Any = config.width
    ) -> Outputs:
        sizes = tf.minimum(tf.strings.length(line), MAX_LINE_BYTES) * slots
        budget = config.batch_size * _BYTES_PER_SENTENCE * config.width
        return in_chunks(function, inputs, sizes, config.batch_size, budget)

    @_function(text, beam_size)
    def search(text: tf.Tensor, beam_size: tf.Tensor) -> Outputs:
        lines, ranked, truncated = graph.translate(text, beam_size, Settings.of(config))
        return {"text": lines, "truncated": truncated, **ranked._asdict()}

    @_function(text)
    def best(text: tf.Tensor) -> Outputs:
        found = search(text, tf.fill(tf.shape(text), config.width))
        return {name: found[name][:, 0] for name in ("text", "score", "ids", "lengths")}

    @_function(*pair)
    def scored(source: tf.Tensor, target: tf.Tensor) -> Outputs:
        before, after = graph.source_tokens(source), graph.target_tokens(target)
        log_probs = graph.score(before, after.ids, after.lengths).token_log_probs
        return {
            "log_prob": tf.reduce_sum(log_probs, 1),
            "token_log_probs": log_probs,
            "length": after.lengths,
            "truncated": before.truncated | after.truncated,
        }

    @_function(text)
    def aligned(text: tf.Tensor) -> Outputs:
        found, source = best(text), graph.source_tokens(text)
        ids, lengths = found["ids"], found["lengths"]
        written = tf.where(ids == graph.target.eos, END, graph.target_tokeniser.pieces(ids))
        return {
            "translation": found["text"],
            "score": found["score"],
            "source_pieces": _source_pieces(graph.source_tokeniser, text, source),
            "source_length": source.lengths,
            "target_pieces": tf.where(tf.sequence_mask(lengths, tf.shape(ids)[1]), written, ""),
            "target_length": lengths,
            "attention": graph.score(source, ids, lengths).attention,
            "truncated": source.truncated,
        }

    @_function(text)
    def serving_default(text: tf.Tensor) -> Outputs:
        found = chunked(best, [text], text)
        return {"translation": found["text"], "score": found["score"]}

    @_function(text, beam_size)
    def n_best(text: tf.Tensor, beam_size: tf.Tensor) -> Outputs:
        text = _same_rows(text, beam_size, "text and beam_size")
        slots = tf.minimum(beam_size, max(MAX_REQUESTED_BEAM, config.width))
        slots = tf.where(slots > 0, slots, config.width)
        found = chunked(search, [text, slots], text, slots)
        names = {
            "text": "translations",
            "score": "scores",
            "log_prob": "log_probs",
            "found": "count",
        }
        return {names.get(n, n): found[n] for n in (*names, "finished", "truncated")}

    @_function(*pair)
    def score(source: tf.Tensor, target: tf.Tensor) -> Outputs:
        source = _same_rows(source, target, "source and target")
        return chunked(scored, [source, target], source + target)

    @_function(text)
    def align(text: tf.Tensor) -> Outputs:
        return chunked(aligned, [text], text)

    return root, {
        "serving_default": serving_default,
        "n_best": n_best,
        "score": score,
        "align": align,
    }


def _same_rows(first: tf.Tensor, second: tf.Tensor, names: str) -> tf.Tensor:
    check = tf.debugging.Assert(
        tf.size(first) == tf.size(second), [f"{names} must be equally long"]
    )
    with tf.control_dependencies([check]):
        return tf.identity(first)


def _source_pieces(tokeniser: Tokeniser, text: tf.Tensor, tokens: Tokens) -> tf.Tensor:
    pieces = tokeniser.segment(text).to_tensor("", shape=tf.shape(tokens.ids))
    last = tokens.lengths[:, None] - 1
    places = tf.range(tf.shape(pieces)[1])
    return tf.ensure_shape(
        tf.where(places < last, pieces, tf.where(places == last, END, "")), [None, None]
    )
