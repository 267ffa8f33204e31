"""Writes a SavedModel that needs none of our code: weights, vocabularies and signatures."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_deepnmt.base import limits
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.search import NO_THRESHOLD
from keras_deepnmt.exporting.chunking import Outputs, checked, in_chunks
from keras_deepnmt.exporting.paragraphs import Paragraphs
from keras_deepnmt.exporting.segments import translate_sentences
from keras_deepnmt.exporting.text_graph import Side
from keras_deepnmt.inference.graph import TOKENS_SPEC, InferenceGraph, Settings, Tokens
from keras_deepnmt.inference.runtime import language_tags
from keras_deepnmt.inference.shortlist import Shortlist
from keras_deepnmt.inference.signatures import SIGNATURES, Signature
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage.exports import EXTRA
from keras_deepnmt.storage.saved_weights import variables
from keras_deepnmt.text.aligned_text import Attention
from keras_deepnmt.text.rules import TextRules, base_language
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary

Codes = tuple[str | None, str | None]  # The source's and the target's language.
_WARM_UP = {"string": ["This is a test. So is {this}.", "SO IS THIS."], "int32": [2, 3]}


def write_saved_model(
    folder: Path,
    models: Sequence[TranslationModel],
    search: SearchConfig,
    codes: Codes,
    shortlist: Shortlist | None,
) -> None:
    """Writes the graph, its weights, and a warm-up request for each signature."""
    root, signatures = exportable(models, search, codes, shortlist)
    try:
        tf.saved_model.save(root, str(folder), signatures)
        languages = [*language_tags(models[0].metadata.tags)][:2]
        with tf.io.TFRecordWriter(str(folder / EXTRA / "tf_serving_warmup_requests")) as writer:
            for name, signature in SIGNATURES.items():
                values = {key: _WARM_UP[x.dtype] for key, x in signature.inputs.items()}
                values |= {"target_lang": languages} if len(languages) > 1 else {}
                inputs = {key: tf.make_tensor_proto(value) for key, value in values.items()}
                request = {"model_spec": {"signature_name": name}, "inputs": inputs}
                entry = prediction_log_pb2.PredictionLog(predict_log={"request": request})
                writer.write(entry.SerializeToString())
    except tf.errors.OpError as error:
        message = f"Cannot write an export to {folder.parent}: {error.message:.200}"
        raise InputError(message) from None


def _function(function: Callable[..., Outputs], **dtypes: str) -> Any:
    """Makes a graph function of inputs that are all [batch]."""
    signature = [tf.TensorSpec([None], dtype, name) for name, dtype in dtypes.items()]
    return tf.function(function, input_signature=signature, autograph=False)


def exportable(
    models: Sequence[TranslationModel],
    config: SearchConfig,
    codes: Codes = (None, None),
    shortlist: Shortlist | None = None,
) -> tuple[tf.Module, dict[str, Any]]:
    """Returns what `tf.saved_model.save` takes: the root object, and the signatures by name.

    Every function inside takes `tags`: for each row, the id of its target language's tag, or -1.
    """
    graph, metadata = InferenceGraph(models), models[0].metadata
    sources = Side(metadata.source, limits.MAX_SOURCE_TOKENS)
    targets = Side(metadata.target, limits.MAX_TARGET_TOKENS)
    languages = language_tags(metadata.tags)
    ids = {name: metadata.source.tag_id(tag) if tag else -1 for name, tag in languages.items()}
    written = [base_language(name or codes[1]) for name in ids]
    root = tf.Module()
    # Tracking the Keras layers would store each weight a second time.
    root.weights = variables(graph.models)
    root.vocabularies = [sources.tokeniser, targets.tokeniser]
    # Text is handled by the rules of the language that it is in.
    directions: dict[Any, list[int]] = {}
    for name, tag in languages.items():
        directions.setdefault(metadata.direction(tag), []).append(ids[name])
    root.paragraphs = [
        Paragraphs(TextRules(profile, metadata.source, (known or codes)[0]), sources.tokeniser)
        for known, profile in directions
    ]

    def tokens(text: tf.Tensor, tags: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        return sources.tokens(text, tags if any(languages) else None)

    def chunked(name: str, function: Any, *inputs: tf.Tensor, slots: Any = config.width) -> Outputs:
        """Runs a signature's search in chunks whose source tokens times hypotheses are bounded."""
        budget = config.batch_size * limits.TOKENS_PER_LINE * config.width
        sizes = sources.lengths(inputs[0]) * tf.reduce_max(slots)  # All rows are the widest's size.
        names = SIGNATURES[name].outputs
        return in_chunks(function, inputs, names, sizes, config.batch_size, budget)

    @functools.partial(_function, text="string", tags="int32", beam_size="int32", is_list="bool")
    def search(
        text: tf.Tensor, tags: tf.Tensor, beam_size: tf.Tensor, is_list: tf.Tensor
    ) -> Outputs:
        source, truncated = tokens(text, tags)
        threshold = tf.where(tf.reduce_any(is_list), NO_THRESHOLD, config.threshold)
        settings = Settings.of(config)._replace(threshold=threshold)
        found = graph.translate(source, tf.cast(beam_size, tf.int64), settings, shortlist=shortlist)
        words = tf.maximum(found.lengths - tf.cast(found.finished, tf.int32), 0)
        lines = targets.text(found.ids, words, config.join_subwords)
        lists = {"translations": lines, "scores": found.score, "log_probs": found.log_prob}
        return {**found._asdict(), **lists, "count": found.found, "truncated": truncated}

    def best(text: tf.Tensor, tags: tf.Tensor) -> Outputs:
        found = search(text, tags, tf.fill(tf.shape(text), config.width), [False])
        first = {name: found[name][:, 0] for name in ("score", "ids", "lengths")}
        first["translation"] = found["translations"][:, 0]
        return {**first, "truncated": found["truncated"], "tags": tags}

    @tf.function(input_signature=[TOKENS_SPEC, TOKENS_SPEC], autograph=False)
    def attention_of(source: Tokens, target: Tokens) -> tf.Tensor:
        """Is a function of its own, so that the signatures share one copy of its graph."""
        return graph.score(source, target, logits=False).attention

    def aligned(text: tf.Tensor, tags: tf.Tensor, found: Outputs | None = None) -> Outputs:
        found = found or best(text, tags)
        longest, (source, _) = tf.reduce_max(found["lengths"]), sources.tokens(text)
        target = Tokens(found["ids"][:, : tf.maximum(longest, 1)], found["lengths"])
        tagged = tokens(text, tags)[0] if any(languages) else source
        attention = attention_of(tagged, target)[:, :longest]
        return found | {
            "source_pieces": sources.pieces(source, text),
            "source_length": source.lengths,
            "target_pieces": targets.pieces(target)[:, :longest],
            "target_length": target.lengths,
            "attention": _without_tags(attention, tagged, source) if any(languages) else attention,
        }

    def attend(segment: tf.Tensor, found: Outputs) -> Attention:
        row = {name: x[None] for name, x in found.items()}
        alignment = aligned(segment[None], row["tags"], row)
        return Attention(
            *(alignment[x][0] for x in ("source_pieces", "target_pieces", "attention"))
        )

    def restored(
        rules: TextRules, sentences: tf.Tensor, tags: tf.Tensor, spans: tf.Tensor
    ) -> Outputs:
        tagged = functools.partial(best, tags=tags)
        into = tf.strings.reduce_join(tf.where(tags[:, None] == [*ids.values()], written, ""), 1)
        return translate_sentences(sentences, spans, into, rules, sources.tokeniser, tagged, attend)

    def paragraphs(reader: Paragraphs, text: tf.Tensor, tags: tf.Tensor) -> Outputs:
        def sentences(own: tf.Tensor, spans: tf.Tensor, rows: tf.Tensor) -> Outputs:
            function = functools.partial(restored, reader.rules)
            return chunked("serving_default", function, own, tf.gather(tags, rows), spans)

        return reader.translate(text, sentences)

    @functools.partial(_function, text="string", tags="int32")
    def translate_text(text: tf.Tensor, tags: tf.Tensor) -> Outputs:
        rows = [tf.where(tf.reduce_any(tags[:, None] == x, 1))[:, 0] for x in directions.values()]
        found = [
            paragraphs(reader, tf.gather(text, own), tf.gather(tags, own))
            for reader, own in zip(root.paragraphs, rows, strict=True)
        ]
        back = tf.math.invert_permutation(tf.concat(rows, 0))
        return {name: tf.gather(tf.concat([x[name] for x in found], 0), back) for name in found[0]}

    def pre_split(text: tf.Tensor, tags: tf.Tensor) -> Outputs:
        found = chunked("translate_segment", best, text, tags)
        most = f"{limits.MAX_SOURCE_TOKENS} tokens or {limits.MAX_LINE_BYTES:,} bytes"
        return checked(found, ~tf.reduce_any(found["truncated"]), f"A segment is over {most}.")

    def n_best(text: tf.Tensor, beam_size: tf.Tensor, tags: tf.Tensor) -> Outputs:
        slots = tf.minimum(beam_size, max(limits.MAX_REQUESTED_BEAM, config.width))
        slots = tf.where(slots > 0, slots, config.width)
        return chunked("n_best", lambda *x: search(*x, [True]), text, tags, slots, slots=slots)

    def scored(source: tf.Tensor, tags: tf.Tensor, target: tf.Tensor) -> Outputs:
        (before, source_cut), (after, target_cut) = tokens(source, tags), targets.tokens(target)
        log_probs = graph.score(before, after).token_log_probs
        sums = {"log_prob": tf.reduce_sum(log_probs, 1), "length": after.lengths}
        return {**sums, "token_log_probs": log_probs, "truncated": source_cut | target_cut}

    def score(source: tf.Tensor, target: tf.Tensor, tags: tf.Tensor) -> Outputs:
        sizes = tf.maximum(sources.lengths(source), targets.lengths(target))
        inputs, names = [source, tags, target], SIGNATURES["score"].outputs
        return in_chunks(scored, inputs, names, sizes, config.batch_size, limits.SCORED_TOKENS)

    is_pre_split = isinstance(metadata.source, DictionaryVocabulary)
    functions: dict[str, Callable[..., Outputs]] = {
        "serving_default": pre_split if is_pre_split else translate_text,
        "translate_text": translate_text,
        "translate_segment": lambda text, tags: chunked("translate_segment", best, text, tags),
        "n_best": n_best,
        "score": score,
        "align": lambda text, tags: chunked("align", aligned, text, tags),
    }
    return root, {name: _signature(SIGNATURES[name], functions[name], ids) for name in SIGNATURES}


def _signature(stated: Signature, function: Callable[..., Outputs], ids: Mapping[str, int]) -> Any:
    """Gives `function` the stated inputs and outputs, and `target_lang` if `ids` offer a choice."""
    dtypes = {name: tensor.dtype for name, tensor in stated.inputs.items()}
    dtypes |= {"target_lang": "string"} if len(ids) > 1 else {}

    def run(*tensors: tf.Tensor) -> Outputs:
        equal = tf.reduce_all([tf.size(each) == tf.size(tensors[0]) for each in tensors])
        message = f"{' and '.join(dtypes)} must be equally long"
        inputs = checked(dict(zip(dtypes, tensors, strict=True)), equal, message)
        asked = inputs.pop("target_lang", tf.fill(tf.shape(tensors[0]), next(iter(ids))))
        chosen = tf.cast(asked[:, None] == tf.constant([*ids]), tf.int32)
        known = tf.reduce_sum(chosen) == tf.size(asked)
        tags = tf.reduce_sum(chosen * [*ids.values()], 1)
        found = function(**inputs, tags=checked(tags, known, f"target_lang must be in {[*ids]}"))
        return {name: found[name] for name in stated.outputs}

    return _function(run, **dtypes)


def _without_tags(attention: tf.Tensor, tagged: Tokens, plain: Tokens) -> tf.Tensor:
    """Spreads `attention`, [batch, target, tagged source], over the `plain` source alone."""
    width = tf.shape(plain.ids)[1]
    columns = tf.range(width) + (tagged.lengths - plain.lengths)[:, None]
    columns = tf.minimum(columns, tf.shape(tagged.ids)[1] - 1)
    kept = tf.gather(attention, columns, axis=2, batch_dims=1)
    kept *= tf.sequence_mask(plain.lengths, width, tf.float32)[:, None]
    return tf.math.divide_no_nan(kept, tf.reduce_sum(kept, 2, keepdims=True))
