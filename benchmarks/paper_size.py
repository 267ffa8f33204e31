"""Times `deep_transition,paper` in LiteRT and Transformer-base in CTranslate2, in int8 at beam 5.

Both have random weights, so both must write as many tokens as they read, and our search drops no
hypothesis. Its shortlist is a real one, from Multi30k. It needs `pip install ctranslate2`.
"""

import collections
import dataclasses
import time
import types
from pathlib import Path

import ctranslate2
import numpy as np
from ctranslate2.specs import TransformerSpec

import keras_deepnmt as nmt
import measuring
from keras_deepnmt.base.machine import cores
from keras_deepnmt.data.lexicon import learn_lexicon
from keras_deepnmt.storage.metadata import Metadata

BEAM = 5


def export_ours(folder: Path, data: Path) -> None:
    # Two languages do not have 50,000 pieces' worth of words.
    texts = [measuring.lines_of(data / f"train.{code}") for code in ("en", "de", "fr", "cs")]
    pieces = nmt.Vocabulary.learn([line for text in texts for line in text], 50_000)
    pairs = [(pieces.encode(x), pieces.encode(y)) for x, y in zip(*texts[:2], strict=True)]
    metadata = Metadata(nmt.ModelConfig.from_preset("deep_transition,paper"), pieces, pieces)
    lexicon = learn_lexicon(types.SimpleNamespace(mean_length=30, read=lambda *_: pairs), metadata)
    model = nmt.TranslationModel.from_metadata(dataclasses.replace(metadata, lexicon=lexicon))
    # No gain is 1 and no bias 0, which the converter would leave out.
    draw, shapes = np.random.default_rng(1).standard_normal, model.shapes().items()
    model.assign({x: x.endswith("gamma") + 0.05 * draw(n, np.float32) for x, n in shapes})
    nmt.export(model, folder, format="litert", quantize="int8")


def write_peer(folder: Path, tokens: list[str]) -> None:
    """Its output layer is its target embedding, as in ours."""
    layers, width, hidden, heads = 6, 512, 2048, 8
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
    spec.encoder.embeddings[0].weight = matrix(len(tokens), width)
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = matrix(len(tokens), width)
    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    spec.validate()
    spec.optimize()
    folder.mkdir()
    spec.save(str(folder))


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with Multi30k")
    data = parser.parse_args().data
    with measuring.workspace() as work:
        export_ours(work / "ours", data)
        ours = nmt.Translator.load(work / "ours", n_best=BEAM)
        source, lines = ours.runtime.source, measuring.lines_of(data / "valid.en")[:150]
        tokens = ["<unk>", "<s>", "</s>", *map(str, range(3, source.size))]
        write_peer(work / "peer", tokens)
        threads = {"inter_threads": cores(), "intra_threads": 1}
        peer = ctranslate2.Translator(str(work / "peer"), compute_type="int8", **threads)
        by_length, seconds = collections.defaultdict(list), np.zeros(2)
        for line in lines:  # A length can be forced only on a whole call.
            by_length[len(source.encode(line)) + 1].append(line)
        ours.search(lines[:1], max_length=2)
        for length, group in by_length.items():
            pieces = [[tokens[index] for index in [*source.encode(x), 2]] for x in group]
            forced = dict.fromkeys(("min_decoding_length", "max_decoding_length"), length)
            start = time.perf_counter()
            ours.search(group, min_length=length, max_length=length)
            middle = time.perf_counter()
            peer.translate_batch(pieces, beam_size=BEAM, max_batch_size=32, **forced)
            seconds += middle - start, time.perf_counter() - middle
    rates = (len(lines) / seconds).tolist()
    measuring.print_table(["Sentences/s", "CTranslate2", "Ratio"], [[*rates, rates[0] / rates[1]]])


if __name__ == "__main__":
    main()
