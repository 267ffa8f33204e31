"""Converts the inference graph to a LiteRT file of built-in operations.

The cells and the search are those of every other path. A batch has sentences of equal length.
"""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.lite.python.convert_phase import ConverterError

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.data.shortlist import Shortlist
from keras_deepnmt.exporting.litert_layers import faster_layers, tabulated
from keras_deepnmt.inference.graph import InferenceGraph, Settings, Tokens
from keras_deepnmt.layers.attention import mix
from keras_deepnmt.layers.chain import BlockChain
from keras_deepnmt.layers.stack import CellOutput, one_step
from keras_deepnmt.model.embedding import NO_TOKEN
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.search.choosing import GROUP
from keras_deepnmt.search.loop import Step
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.saved_weights import variables

_BATCH, _ROW = (tf.TensorSpec([rows, None], tf.int32) for rows in (None, 1))
_WHOLE, _REAL, _FLAG = (tf.TensorSpec([], kind) for kind in (tf.int32, tf.float32, tf.bool))


def write_litert(
    folder: Path,
    models: Sequence[TranslationModel],
    record: exports.ExportRecord,
    shortlist: Shortlist | None,
) -> None:
    """Writes the graph, with its weights, beside an export's record."""
    graph, int8 = InferenceGraph(models, _unroll), record.quantize == "int8"

    @tf.function(input_signature=[_BATCH, _WHOLE, _REAL, _WHOLE, _WHOLE, _FLAG], autograph=False)
    def search(
        source: tf.Tensor,
        beam_size: tf.Tensor,
        length_penalty: tf.Tensor,
        min_length: tf.Tensor,
        max_length: tf.Tensor,
        suppress_unk: tf.Tensor,
    ) -> dict[str, tf.Tensor]:
        settings = Settings(length_penalty, min_length, max_length, suppress_unk, None, None)
        slots, width = tf.fill(tf.shape(source)[:1], beam_size), record.search.width
        listed = shortlist and _pieces(shortlist, source)
        step = functools.partial(_step, listed, int8)
        return graph.translate(
            _tokens(source), slots, settings, width=width, step=step, shortlist=listed
        )._asdict()

    @tf.function(input_signature=[_ROW, _ROW], autograph=False)
    def score(source: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        return graph.score(_tokens(source), _tokens(target))._asdict()

    root = tf.Module()
    root.weights = variables(models)
    with faster_layers(models, int8):
        functions = [search.get_concrete_function(), score.get_concrete_function()]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(functions, root)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
    try:
        (folder / exports.LITERT_GRAPH).write_bytes(converter.convert())
    except ConverterError as error:  # A user's cell may do anything.
        lacking = sorted(set(re.findall(r"'(tf\.\w+)' op is neither", str(error))))
        cause = f"it has no operation for {', '.join(lacking)}" if lacking else f"{error!s:.300}"
        raise InputError(f"LiteRT cannot run this model: {cause}. A SavedModel can.") from None


def _tokens(ids: tf.Tensor) -> Tokens:
    rows, length = ops.shape(ids)
    return Tokens(ids, tf.fill([rows], length))


def _step(shortlist: Any, int8: bool, model: TranslationModel, memories: Any) -> tuple[Step, Any]:
    """Like the model's own step, with the readout's cW = Σ_i α_i (C_i W) multiplied in advance."""
    logits, own = _output_layer(model, int8, *shortlist) if shortlist else (model.logits, ())
    readout = model.readout

    def step(previous: tf.Tensor, states: Any, memory: Any) -> tuple[tf.Tensor, Any]:
        (memories, products, own), (inputs, from_previous) = memory, model.previous_terms(previous)
        top = model.decoder.run_levels(inputs, states, memories)
        (from_context,) = readout.context_term.finish(mix(top.attention, products))
        return logits(readout.combine(top.output, from_previous, from_context), *own), top.states

    return step, (memories, memories[0].annotations @ readout.context_term.kernel, own)


def _output_layer(model: TranslationModel, int8: bool, common: np.ndarray, own: tf.Tensor) -> Any:
    """Returns the output layer for the `common` pieces and then each sentence's `own`.

    It comes with the weights of the latter, which it takes as arguments. The logit of `NO_TOKEN`
    stands for all other pieces, so the softmax leaves them a share.
    """
    with tf.init_scope():
        table, bias = (each.numpy() for each in model.output_weights())
    rows = tabulated(lambda ids: np.where(ids[:, None] < 0, 0, table[ids]), len(table), int8)
    weights = rows(own), _gather_exactly(bias, tf.expand_dims(own, 1))
    rest = np.setdiff1d(np.arange(len(table)), common)
    table = np.vstack([table, table[rest].mean(0)])
    bias = np.append(bias, np.logaddexp.reduce(bias[rest]))

    def logits(hidden: tf.Tensor, matrices: tf.Tensor, biases: tf.Tensor) -> tf.Tensor:
        batch, count, width = ops.shape(matrices)
        own = tf.matmul(tf.reshape(hidden, [batch, -1, width]), matrices, transpose_b=True) + biases
        return tf.concat([hidden @ table[common].T + bias[common], tf.reshape(own, [-1, count])], 1)

    return logits, weights


def _pieces(shortlist: Shortlist, source: tf.Tensor) -> tuple[np.ndarray, tf.Tensor]:
    """Returns the ids that all sentences share, and each one's own, [batch, pieces]."""
    (batch, length), size = ops.shape(source), len(shortlist.prior)
    common = np.insert(shortlist.common, 0, NO_TOKEN)
    places = tf.gather(shortlist.ids, source) + tf.reshape(tf.range(batch) * size, [-1, 1, 1])
    weights = tf.reshape(_gather_exactly(shortlist.weights, source), [-1])
    sums = tf.math.unsorted_segment_sum(weights, tf.reshape(places, [-1]), batch * size)
    sums = tf.reshape(sums, [-1, size]) + shortlist.prior
    count = tf.minimum(len(common) + shortlist.per_token * length + GROUP, size) // GROUP * GROUP
    return common, tf.math.top_k(sums, count - len(common)).indices


def _gather_exactly(table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
    """`tf.gather`, from a table of integers, which the converter does not round to eight bits."""
    scale = max(np.abs(table).max(), 1e-20) / 2**30
    return tf.cast(tf.gather(np.round(table / scale).astype(np.int32), ids), tf.float32) * scale


def _unroll(
    cell: BlockChain,
    inputs: Any,
    states: list[tf.Tensor],
    memory: Any,
    training: bool,
    backwards: bool = False,
    real: tf.Tensor | None = None,
) -> CellOutput:
    """An `Unroll`. LiteRT has no `TensorArray`, but it can overwrite a slice of a tensor."""
    projected = cell.project(inputs)
    steps, batch, _ = ops.shape(tf.nest.flatten(projected)[0])

    def body(count: tf.Tensor, old: list[tf.Tensor], found: list[tf.Tensor]) -> Any:
        time = steps - 1 - count if backwards else count
        here = tf.nest.map_structure(lambda x: tf.gather(x, time), projected)
        output, new, context, attention = one_step(cell, here, old, memory, training)
        for after, before in zip(new, old, strict=True):
            after.set_shape(before.shape)
        values = zip(found, (output, context, attention), strict=False)
        place = tf.stack([time, 0, 0])
        written = [
            xla.dynamic_update_slice(rows, tf.expand_dims(x, 0), place) for rows, x in values
        ]
        return count + 1, new, written

    widths = [cell.units]
    if memory:
        widths += [memory.annotations.shape[-1], tf.shape(memory.annotations)[1]]
    start = 0, list(states), [tf.zeros([steps, batch, width]) for width in widths]
    _, last, (output, *attended) = tf.while_loop(lambda count, *_: count < steps, body, start)
    return CellOutput(output, last, *attended)
