"""CTranslate2 running a Transformer with random weights.

Its output means nothing, so each line's is forced to a given length.
"""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path

import ctranslate2
import numpy as np
from ctranslate2.specs import TransformerSpec

from keras_deepnmt import Vocabulary
from keras_deepnmt.base.machine import cores

# Layers on each side, width, hidden width and heads.
SHAPES = {"Transformer-Tiny": (4, 128, 256, 4), "Transformer-base": (6, 512, 2048, 8)}
BEAM, BATCH = 5, 32


def write_model(folder: Path, shape: str, source_size: int, target_size: int) -> None:
    """Writes the model. Its output layer is its target embedding, as in ours."""
    layers, width, hidden, heads = SHAPES[shape]
    generator = np.random.default_rng(1)
    spec = TransformerSpec.from_config(layers, heads)

    def matrix(rows: int, columns: int) -> np.ndarray:
        return generator.normal(0, columns**-0.5, (rows, columns)).astype(np.float32)

    def norm(layer) -> None:
        layer.gamma, layer.beta = np.ones(width, np.float32), np.zeros(width, np.float32)

    def fill(block, linears, shapes) -> None:
        norm(block.layer_norm)
        for linear, size in zip(linears, shapes, strict=True):
            linear.weight, linear.bias = matrix(*size), np.zeros(size[0], np.float32)

    square = width, width
    for side in (spec.encoder, spec.decoder):
        norm(side.layer_norm)
        for layer in side.layer:
            own, ffn = layer.self_attention, layer.ffn
            fill(own, own.linear, [(3 * width, width), square])
            fill(ffn, [ffn.linear_0, ffn.linear_1], [(hidden, width), (width, hidden)])
    for layer in spec.decoder.layer:
        fill(layer.attention, layer.attention.linear, [square, (2 * width, width), square])
    spec.encoder.embeddings[0].weight = matrix(source_size, width)
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = matrix(target_size, width)
    spec.register_source_vocabulary(_tokens(source_size))
    spec.register_target_vocabulary(_tokens(target_size))
    spec.validate()
    spec.optimize()
    folder.mkdir()
    spec.save(str(folder))


def _tokens(size: int) -> list[str]:
    return ["<unk>", "<s>", "</s>", *map(str, range(3, size))]


class Transformer:
    """Translates each line into `lengths[line]` tokens, in int8, with a worker on each core."""

    def __init__(self, folder: Path, source: Vocabulary, lengths: Mapping[str, int]) -> None:
        self._translator = ctranslate2.Translator(
            str(folder), compute_type="int8", inter_threads=cores(), intra_threads=1
        )
        self._source, self._lengths, self._tokens = source, lengths, _tokens(source.size)

    def __call__(self, lines: Sequence[str]) -> None:
        by_length = collections.defaultdict(list)  # A length can be forced only on a whole call.
        for line in lines:
            pieces = [self._tokens[index] for index in self._source.encode(line)]
            by_length[self._lengths[line]].append([*pieces, "</s>"])
        options = {"beam_size": BEAM, "max_batch_size": BATCH, "asynchronous": True}
        pending = [
            (length, result)
            for length, batch in sorted(by_length.items(), reverse=True)
            for result in self._translator.translate_batch(
                batch, min_decoding_length=length, max_decoding_length=length, **options
            )
        ]
        for length, result in pending:
            if len(result.result().hypotheses[0]) != length:
                raise RuntimeError("CTranslate2 did not keep to the forced length.")
