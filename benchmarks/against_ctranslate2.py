"""Prints the BLEU and the speed of our models, and of a trained Transformer in CTranslate2's int8.

It needs `pip install ctranslate2`. `against_eole.py` makes the --peer. Each engine has a process of
its own, and they take turns. A model folder or a LiteRT export gets all lines at once, as from
`deepnmt translate`. A SavedModel gets 32 lines a call, under TensorFlow's own settings.
"""

import functools
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import sacrebleu

import measuring
from keras_deepnmt.base.machine import cores
from keras_deepnmt.storage import exports

Translate = Callable[[list[str], int], list[str]]  # Of lines and a beam size.
CALL = 32


def peer(folder: Path) -> Translate:
    import ctranslate2
    import sentencepiece

    pieces = sentencepiece.SentencePieceProcessor(str(folder / "pieces.model"))
    engine = ctranslate2.Translator(
        str(folder), compute_type="int8", inter_threads=cores(), intra_threads=1
    )

    def translate(lines: list[str], beam: int) -> list[str]:
        sources = pieces.encode_as_pieces(lines)
        found = engine.translate_batch(sources, beam_size=beam, max_batch_size=CALL)
        return pieces.decode([each.hypotheses[0] for each in found])

    return translate


def saved_model(folder: Path) -> Translate:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    loaded = tf.saved_model.load(str(folder))

    def translate(lines: list[str], _: int) -> list[str]:
        calls = (tf.constant(lines[at : at + CALL]) for at in range(0, len(lines), CALL))
        found = (loaded.signatures["serving_default"](text=call)["translation"] for call in calls)
        return [line.decode() for each in found for line in each.numpy()]

    return translate


@functools.cache
def engine(path: Path) -> Translate:
    if (path / "model.bin").exists():
        return peer(path)
    if folder := saved_model_in(path):
        return saved_model(folder)
    from keras_deepnmt import Translator
    from keras_deepnmt.cli.runtime import start_tensorflow

    if not exports.find_litert([path]):
        start_tensorflow()
    translator = Translator.load(path)
    return lambda lines, beam: translator.translate(lines, beam_size=beam)


def saved_model_in(path: Path) -> Path | None:
    return None if exports.find_litert([path]) else exports.find(path)


def timed(path: Path, lines: list[str], beam: int) -> tuple[list[str], float, float]:
    """Returns the translations, sentences a second, and the median milliseconds for a lone one."""

    def seconds(batch: list[str]) -> tuple[list[str], float]:
        started = time.perf_counter()
        return engine(path)(batch, beam), time.perf_counter() - started

    lone = np.median([seconds([line])[1] for line in lines[::40]])
    translations, total = seconds(lines)
    return translations, len(lines) / total, 1000 * lone


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="model folders or exports")
    parser.add_argument("--peer", type=Path, required=True, help="model.bin and pieces.model")
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--beams", type=int, nargs="+", default=[5, 1])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--plot", type=Path, help="an SVG file for BLEU against speed")
    flags = parser.parse_args()

    lines, references = map(measuring.lines_of, (flags.source, flags.reference))
    spawn, rows = multiprocessing.get_context("spawn"), []
    workers = {path: ProcessPoolExecutor(1, spawn) for path in (flags.peer, *flags.models)}
    with measuring.workspace():
        for beam in flags.beams:
            fixed = {path: folder for path in workers if (folder := saved_model_in(path))}
            other = [x for x in fixed if exports.read_record(fixed[x]).search.width != beam]
            paths = [path for path in workers if path not in other]
            rounds = [
                [workers[path].submit(timed, path, lines, beam).result() for path in paths]
                for _ in range(flags.repeats)
            ]
            times = np.array([[each[1:] for each in results] for results in rounds])
            # The machine's speed drifts, so each round has its own ratio.
            ratios = np.median(times[:, :, 0] / times[:, :1, 0], 0)
            for path, (found, *_), (rate, lone), ratio in zip(
                paths, rounds[0], np.median(times, 0), ratios, strict=True
            ):
                bleu = sacrebleu.corpus_bleu(found, [references]).score
                rows.append([path.name, beam, bleu, rate, ratio, lone])
    measuring.print_table(["", "Beam", "BLEU", "Sentences/s", "Ratio", "One sentence, ms"], rows)
    if flags.plot:
        points = [(name, f"beam {beam}", rate, bleu) for name, beam, bleu, rate, *_ in rows]
        measuring.plot(points, "Sentences a second", flags.plot)


if __name__ == "__main__":
    main()
