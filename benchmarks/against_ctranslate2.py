"""Times int8 LiteRT exports and CTranslate2 in turn, with a beam of 5, and prints the ratios.

CTranslate2 (pip install ctranslate2) cannot run our architectures, so it runs a Transformer with
random weights and a vocabulary of the same size. Our presets have random weights too, with a real
shortlist from Multi30k, and both engines must write as many tokens as they read. A trained --model
translates freely, and CTranslate2 must write as many tokens as it did.
"""

import collections
import dataclasses
import functools
import statistics
import time
import types
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import keras_deepnmt as nmt
import measuring
import random_transformer
from measuring import DEEPNMT, Pipe, lines_of

TINY, BASE = random_transformer.SHAPES
PRESETS = {  # With further options, the size of the vocabulary, and the rival.
    "shallow,multi30k": ({}, 6000, TINY),
    "enc_deep_transition,multi30k": ({"linear_path": True}, 6000, TINY),
    "bideep,multi30k": ({}, 6000, TINY),
    "deep_transition,paper": ({}, 50_000, BASE),
}
Translate = Callable[[Sequence[str]], object]


def random_model(preset: str, data: Path) -> "nmt.TranslationModel":
    from keras_deepnmt.data.shortlist import learn_lexicon
    from keras_deepnmt.storage.metadata import Metadata

    options, size, _ = PRESETS[preset]
    # Two languages do not have 50,000 pieces' worth of words.
    languages = ("en", "de", "fr", "cs") if size > 10_000 else ("en", "de")
    texts = [lines_of(data / f"train.{language}") for language in languages]
    pieces = nmt.Vocabulary.learn([line for text in texts for line in text], size)
    pairs = [(pieces.encode(x), pieces.encode(y)) for x, y in zip(*texts[:2], strict=True)]
    metadata = Metadata(nmt.ModelConfig.from_preset(preset, **options), pieces, pieces)
    lexicon = learn_lexicon(types.SimpleNamespace(mean_length=30, read=lambda *_: pairs), metadata)
    model = nmt.TranslationModel.from_metadata(dataclasses.replace(metadata, lexicon=lexicon))
    # No gain is 1 and no bias 0, which the converter would leave out.
    draw, shapes = np.random.default_rng(1).standard_normal, model.shapes().items()
    return model.assign({x: x.endswith("gamma") + 0.05 * draw(n, np.float32) for x, n in shapes})


def forced(translator: "nmt.Translator", lengths: dict[str, int], lines: Sequence[str]) -> None:
    by_length = collections.defaultdict(list)
    for line in lines:
        by_length[lengths[line]].append(line)
    for length, group in by_length.items():
        translator.search(group, min_length=length, max_length=length)


def timings(translate: Translate, lines: list[str]) -> tuple[float, float, float]:
    """Returns sentences per second and per CPU second, and the median ms for one sentence."""

    def seconds(batch: list[str]) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        translate(batch)
        return time.perf_counter() - wall, time.process_time() - cpu

    singles, (wall, cpu) = [seconds([line])[0] for line in lines[::20]], seconds(lines)
    return len(lines) / wall, len(lines) / cpu, 1000 * statistics.median(singles)


def export(name: str, flags, work: Path) -> tuple[Path, Path]:
    """Returns the folders of our export and of its rival. Those that exist already are kept."""
    ours = work / Path(name).name
    if not ours.exists():
        model = random_model(name, flags.data) if name in PRESETS else name
        nmt.export(model, ours, format="litert", quantize="int8")
    runtime, shape = nmt.Translator.load(ours).runtime, PRESETS.get(name, [TINY])[-1]
    theirs = work / f"{shape}_{runtime.source.size}_{runtime.target.size}"
    if not theirs.exists():
        random_transformer.write_model(theirs, shape, runtime.source.size, runtime.target.size)
    return ours, theirs


def compare(name: str, folders: tuple[Path, Path], lines: list[str], repeats: int) -> list[object]:
    translator = nmt.Translator.load(folders[0])
    source, ours = translator.runtime.source, translator.search
    if name in PRESETS:
        lines = lines[: len(lines) // 5] if PRESETS[name][-1] == BASE else lines
        lengths = {line: len(source.encode(line)) + 1 for line in lines}
        ours = functools.partial(forced, translator, lengths)
    else:
        lengths = {line: len(best.ids) for line, (best,) in zip(lines, ours(lines), strict=True)}
    theirs = random_transformer.Transformer(folders[1], source, lengths)
    rounds = [[timings(engine, lines) for engine in (ours, theirs)] for _ in range(repeats)]
    (rate, _, one), (their_rate, _, their_one) = np.median(rounds, 0).tolist()
    # The machine's speed drifts, so each round has its own ratio.
    ratio, by_cpu, slower = np.median([np.divide(*each) for each in rounds], 0).tolist()

    words = "translate", f"--model={folders[0]}", "--input_type=segment", "--max_length=20"
    with Pipe(*DEEPNMT, *words, first_line=lines[0]) as pipe:
        pipe.translate(lines[: len(lines) // 5])
        process = pipe.start_seconds, pipe.peak_megabytes()
    speeds = rate, their_rate, ratio, by_cpu, one, their_one, 1 / slower
    return [name, *speeds, *process]


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with Multi30k")
    parser.add_argument("--presets", nargs="*", choices=PRESETS, default=[*PRESETS])
    parser.add_argument("--model", nargs="*", default=[], help="trained models that read English")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exports between runs")
    parser.add_argument("--repeats", type=int, default=5, help="0 only makes the exports")
    flags = parser.parse_args()

    lines = lines_of(flags.data / "valid.en")
    with measuring.workspace() as work:
        made = {x: export(x, flags, flags.keep or work) for x in (*flags.presets, *flags.model)}
        head = ["", "Sentences/s", "CTranslate2", "Ratio", "Ratio by CPU time"]
        head += ["One sentence, ms", "CTranslate2", "Ratio", "Start, s", "Memory, MB"]
        rows = (compare(*each, lines, flags.repeats) for each in made.items() if flags.repeats)
        measuring.print_table(head, rows)


if __name__ == "__main__":
    main()
