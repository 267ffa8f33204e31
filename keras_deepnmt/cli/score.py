"""Give the log-probability of each target line for its source line."""

import itertools
import json

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_TARGET_TOKENS
from keras_deepnmt.cli.common import (
    TextFlags,
    flag_group,
    load_translator,
    output_stream,
    preprocessor,
)
from keras_deepnmt.config.options import REQUIRED, option
from keras_deepnmt.formats.opening import STANDARD_STREAM
from keras_deepnmt.formats.parallel import ParallelText

_WINDOW = 2048


@flag_group
class Flags(TextFlags):
    source: str = option(REQUIRED, "The source lines.", path=True)
    target: str = option(REQUIRED, "The lines to score.", path=True)
    target_format: str = option(
        "text",
        "Raw text, to which end-of-sentence is added, or ids, which are scored as they are.",
        choices=("text", "ids"),
    )
    format: str = option("text", "A number a line, or JSON Lines.", choices=("text", "jsonl"))
    output: str = option(
        STANDARD_STREAM, "Where the scores go; - is standard output.", path=True, output=True
    )


def run(flags: Flags) -> None:
    text = ParallelText(flags.source, flags.target, flags.encoding)
    text.check()
    translator = load_translator(flags, {})
    translator.preprocess = preprocessor(flags, translator.runtime)
    prepare_target = preprocessor(flags, translator.runtime, side="target")
    pairs, done = iter(text), 0

    def read(line: str, number: int) -> str | list[int]:
        if flags.target_format == "text":
            return prepare_target(line)
        return _ids(line, translator.runtime.target.size, f"{flags.target}, line {number}")

    with output_stream(flags.output) as output:
        while window := list(itertools.islice(pairs, _WINDOW)):
            sources, lines = zip(*window, strict=True)
            targets = [[read(line, number)] for number, line in enumerate(lines, done + 1)]
            for (log_probs,) in translator.score_tokens(sources, targets, done + 1):
                total = sum(log_probs, 0.0)
                record = json.dumps({"log_prob": total, "token_log_probs": log_probs})
                print(record if flags.format == "jsonl" else f"{total:.6f}", file=output)
            done += len(window)


def _ids(line: str, size: int, place: str) -> list[int]:
    words = line.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()
    if len(words) > MAX_TARGET_TOKENS + 1:
        raise InputError(f"{place}: more than {MAX_TARGET_TOKENS + 1} ids.")
    for word in words:
        if not (word.isascii() and word.isdigit() and len(word) < 12 and int(word) < size):
            raise InputError(f"{place}: {word!r:.30} is not an id from 0 to {size - 1}.")
    return [int(word) for word in words]
