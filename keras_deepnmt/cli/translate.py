"""Translate a file or a pipe, line by line."""

import contextlib
import dataclasses
import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.cli.common import (
    TextFlags,
    flag_group,
    load_translator,
    output_stream,
    preprocessor,
)
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import option, pick
from keras_deepnmt.text import nbest
from keras_deepnmt.text.alignment import pharaoh
from keras_deepnmt.text.normalise import normalise
from keras_deepnmt.text.reader import STANDARD_STREAM, read_available, read_lines

if TYPE_CHECKING:
    from keras_deepnmt.inference.runtime import Alignment, Hypothesis

log = logging.getLogger(__name__)

_WINDOW = 2048  # The most lines that are sorted by length together.


@flag_group
class Flags(TextFlags):
    input: str = option(STANDARD_STREAM, "The text to translate; - is standard input.")
    output: str = option(STANDARD_STREAM, "Where the translations go; - is standard output.")
    format: str = option(
        "text",
        "The best translation alone, JSON Lines, or an n-best list in Moses's format.",
        choices=("text", "jsonl", "nbest"),
    )
    prefixes: str | None = option(None, "A file with the start of each line's translation.")
    alignments: str | None = option(
        None, "Write word alignments here, in Pharaoh format: a line for each translation shown."
    )
    attention_plot: str | None = option(
        None, "Draw the attention of line --plot_line into this .png, .svg or .pdf file."
    )
    plot_line: int = option(1, "The line to draw.", minimum=1)


OPTIONS = (Flags, SearchConfig)


def run(values: Mapping[str, Any]) -> None:
    flags = pick(Flags, values)
    if flags.format == "text" and values.get("n_best", 1) > 1:
        raise InputError("--n_best needs --format=nbest or --format=jsonl.")
    translator = load_translator(flags, values)
    runtime, config = translator.runtime, translator.defaults
    prepare = preprocessor(flags, runtime)
    if flags.attention_plot:
        from keras_deepnmt.evaluation import plots

        plots.figure_format(flags.attention_plot)

    with contextlib.ExitStack() as stack:
        output = stack.enter_context(output_stream(flags.output))
        links = stack.enter_context(output_stream(flags.alignments)) if flags.alignments else None
        to_file = flags.output != STANDARD_STREAM
        bar = stack.enter_context(progress_bar("Translating", unit=" lines")) if to_file else None
        done = cut_off = 0
        for lines, prefixes in _windows(flags):
            lines = [prepare(line) for line in lines]
            prefixes = prefixes and [prepare(prefix) for prefix in prefixes]
            found = translator.search(lines, prefixes=prefixes, first_line=done + 1)
            for index, hypotheses in enumerate(found, done):
                print(*_formatted(flags.format, index, hypotheses), sep="\n", file=output)
            output.flush()
            if links:
                _write_links(runtime.align(lines, found, config.join_subwords), flags.format, links)
            if flags.attention_plot and 0 <= (row := flags.plot_line - 1 - done) < len(lines):
                alignment = runtime.align([lines[row]], [found[row][:1]])[0][0]
                plots.save(plots.attention_figure(*alignment[:3]), flags.attention_plot)
            done += len(lines)
            cut_off += sum(not hypotheses[0].finished for hypotheses in found)
            if bar is not None:
                bar.update(len(lines))
        if flags.attention_plot and flags.plot_line > done:
            raise InputError(f"--plot_line={flags.plot_line}, but the input has {done} lines.")
    if cut_off:
        log.warning(
            "%d translation(s) reached the length limit; --format=jsonl marks them.", cut_off
        )


def _windows(flags: Flags) -> Iterator[tuple[list[str], list[str] | None]]:
    """Yields the lines that have arrived, and their prefixes. A pipe is so answered at once."""
    prefixes = (
        read_lines(flags.prefixes, flags.encoding, on_bad_bytes="warn") if flags.prefixes else None
    )
    count = 0
    for available in read_available(flags.input, flags.encoding, on_bad_bytes="warn"):
        for start in range(0, len(available), _WINDOW):
            lines = available[start : start + _WINDOW]
            starts = None if prefixes is None else list(itertools.islice(prefixes, len(lines)))
            if starts is not None and len(starts) < len(lines):
                raise InputError(
                    f"{flags.prefixes} has {count + len(starts)} lines, fewer than the input."
                )
            count += len(lines)
            yield lines, starts
    if prefixes is not None and any(map(normalise, prefixes)):
        raise InputError(f"{flags.prefixes} has more lines than the input's {count}.")


def _formatted(format: str, index: int, hypotheses: Sequence["Hypothesis"]) -> list[str]:
    if format == "text":
        return [hypotheses[0].text]
    if format == "jsonl":
        rows = [dataclasses.asdict(hypothesis) for hypothesis in hypotheses]
        return [json.dumps({"hypotheses": rows}, ensure_ascii=False)]
    return [
        str(nbest.Entry(index, each.text, nbest.features(each.log_prob, each.finished), each.score))
        for each in hypotheses
    ]


def _write_links(alignments: Sequence[Sequence["Alignment"]], format: str, stream: Any) -> None:
    for group in alignments:
        for alignment in group if format == "nbest" else group[:1]:
            print(pharaoh(alignment.links), file=stream)
    stream.flush()
