"""Translate a file or a pipe, line by line or as a whole document."""

import contextlib
import dataclasses
import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.cli.common import (
    TextFlags,
    flag_group,
    load_translator,
    output_stream,
    preprocessor,
)
from keras_deepnmt.cli.documents import check_line_breaks, write_translation
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import option, pick
from keras_deepnmt.documents.document import DOCUMENT_TYPES, Document, document_type
from keras_deepnmt.formats import nbest
from keras_deepnmt.formats.lines import read_available, read_lines
from keras_deepnmt.formats.opening import STANDARD_STREAM, display_name
from keras_deepnmt.inference.translation import INPUT_TYPES, Translation
from keras_deepnmt.text.alignment import pharaoh
from keras_deepnmt.text.glossary import Glossary
from keras_deepnmt.vocab.normalise import normalise

if TYPE_CHECKING:
    from keras_deepnmt.inference.runtime import Hypothesis
    from keras_deepnmt.inference.translator import Translator

log = logging.getLogger(__name__)

_WINDOW = 2048  # The most lines that are sorted by length together.


@flag_group
class Flags(TextFlags):
    input: str = option(STANDARD_STREAM, "The text to translate; - is standard input.", path=True)
    output: str = option(
        STANDARD_STREAM, "Where the translations go; - is standard output.", path=True, output=True
    )
    input_type: str | None = option(
        None,
        "What a line is: text, with paragraphs, capitals, URLs and placeholders; markup, which is"
        " text with inline HTML or XML; or a segment, which the model reads as it is. Or else the"
        " format of a whole document. By default the file's name decides, and lines are text.",
        choices=(*INPUT_TYPES, *DOCUMENT_TYPES),
    )
    glossary: str | None = option(
        None,
        "A table of terms and what they must come out as, under a header such as en,de.",
        path=True,
    )
    glossary_columns: tuple[str, ...] = option(
        (), "The glossary's source and target column, by header or by number from 1."
    )
    glossary_encoding: str | None = option(
        None, "Encoding of the glossary, unless it is UTF-8 or has a byte order mark."
    )
    format: str = option(
        "text",
        "The best translation alone, JSON Lines, or an n-best list in Moses's format.",
        choices=("text", "jsonl", "nbest"),
    )
    prefixes: str | None = option(
        None, "A file with the start of each line's translation.", path=True
    )
    alignments: str | None = option(
        None,
        "Write word alignments here, in Pharaoh format: a line for each translation shown.",
        path=True,
        output=True,
    )
    attention_plot: str | None = option(
        None,
        "Draw the attention of line --plot_line into this .png, .svg or .pdf file.",
        path=True,
        output=True,
    )
    plot_line: int = option(1, "The line to draw.", minimum=1)

    @property
    def segment_flags(self) -> list[str]:
        """The given flags that make sense only for segments, and so imply them."""
        given = {
            "--format=nbest": self.format == "nbest",
            "--prefixes": self.prefixes,
            "--alignments": self.alignments,
            "--attention_plot": self.attention_plot,
        }
        return [flag for flag, value in given.items() if value]

    @property
    def kind(self) -> str | None:
        """The input type, as given or implied. None leaves it to the translator."""
        return self.input_type or ("segment" if self.segment_flags else document_type(self.input))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.glossary_columns or self.glossary_encoding) and not self.glossary:
            raise InputError("--glossary_columns and --glossary_encoding need --glossary.")
        if self.segment_flags and (self.kind != "segment" or self.glossary):
            flag = self.segment_flags[0]
            raise InputError(f"{flag} is for --input_type=segment, without --glossary.")
        if self.kind in DOCUMENT_TYPES and self.format != "text":
            raise InputError(f"--format={self.format} is for lines, and not for a whole document.")


OPTIONS = (Flags, SearchConfig)


def run(values: Mapping[str, Any]) -> None:
    flags = pick(Flags, values)
    if flags.format == "text" and values.get("n_best", 1) > 1:
        raise InputError("--n_best needs --format=nbest or --format=jsonl.")
    translator = load_translator(flags, values)
    translator.preprocess = preprocessor(flags, translator.runtime)
    glossary = None
    if flags.glossary:
        table = flags.glossary, flags.glossary_columns, flags.glossary_encoding
        glossary = Glossary.load(*table, translator.languages)
    if flags.kind in DOCUMENT_TYPES:
        document = Document.read(
            flags.input, flags.kind, target_lang=translator.target_lang, encoding=flags.encoding
        )
        with output_stream(flags.output) as output:
            has_terms = write_translation(document, translator, glossary, output)
    else:
        has_terms = _translate_lines(flags, translator, glossary)
    if glossary and not has_terms:
        log.warning("No term of %s is in the input.", flags.glossary)


def _translate_lines(flags: Flags, translator: "Translator", glossary: Glossary | None) -> bool:
    """Writes the translations, and says whether any holds a term of the glossary."""
    input_type = flags.kind or translator.default_input_type
    prepare_target = preprocessor(flags, translator.runtime, side="target")
    if flags.attention_plot:
        from keras_deepnmt.evaluation import plots

        plots.figure_format(flags.attention_plot)

    with contextlib.ExitStack() as stack:
        output = stack.enter_context(output_stream(flags.output))
        links = stack.enter_context(output_stream(flags.alignments)) if flags.alignments else None
        to_file = flags.output != STANDARD_STREAM
        bar = stack.enter_context(progress_bar("Translating", unit=" lines")) if to_file else None
        done, cut_off, has_terms = 0, 0, False
        for lines, prefixes in _windows(flags):
            if not done and input_type != "segment":
                check_line_breaks(lines, display_name(flags.input), flags.input_type)
            if input_type == "segment" and not glossary:
                prefixes = prefixes and list(map(prepare_target, prefixes))
                found = translator.search(lines, prefixes=prefixes, first_line=done + 1)
                translations = list(map(Translation.of_segment, lines, found))
                _write_attention(flags, translator, lines, found, done, links)
            else:
                found = [[] for _ in lines]
                translations = translator.translate_detailed(
                    lines, input_type=input_type, glossary=glossary, first_line=done + 1
                )
            for index, each in enumerate(zip(translations, found, strict=True), done):
                print(_formatted(flags.format, index, *each), file=output)
            output.flush()
            done += len(lines)
            cut_off += sum(not all(s.finished for s in each.sentences) for each in translations)
            has_terms |= any(s.terms for each in translations for s in each.sentences)
            if bar is not None:
                bar.update(len(lines))
        if flags.attention_plot and flags.plot_line > done:
            raise InputError(f"--plot_line={flags.plot_line}, but the input has {done} lines.")
    if cut_off:
        log.warning(
            "%d translation(s) reached the length limit; --format=jsonl marks them.", cut_off
        )
    return has_terms


def _windows(flags: Flags) -> Iterator[tuple[list[str], list[str] | None]]:
    """Yields the lines that have arrived, and their prefixes. A pipe is so answered at once."""
    prefixes = read_lines(flags.prefixes, flags.encoding) if flags.prefixes else None
    count = 0
    for available in read_available(flags.input, flags.encoding):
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


def _formatted(
    format: str, index: int, translation: Translation, hypotheses: Sequence["Hypothesis"]
) -> str:
    if format == "text":
        return translation.text
    if format == "jsonl":
        own = {"hypotheses": list(map(dataclasses.asdict, hypotheses))} if hypotheses else {}
        return json.dumps(own | dataclasses.asdict(translation), ensure_ascii=False)
    return "\n".join(
        str(nbest.Entry(index, each.text, nbest.features(each.log_prob, each.finished), each.score))
        for each in hypotheses
    )


def _write_attention(
    flags: Flags,
    translator: "Translator",
    lines: Sequence[str],
    found: Sequence[Sequence["Hypothesis"]],
    done: int,
    links: IO[str] | None,
) -> None:
    """Writes the word links of a window that follows `done` lines, and any plot of one of them."""
    if links:
        shown = [group if flags.format == "nbest" else group[:1] for group in found]
        sources = [line for line, group in zip(lines, shown, strict=True) for _ in group]
        for alignment in translator.align(sources, itertools.chain(*shown)):
            print(pharaoh(alignment.links), file=links)
        links.flush()
    if flags.attention_plot and 0 <= (row := flags.plot_line - 1 - done) < len(lines):
        from keras_deepnmt.evaluation import plots

        (alignment,) = translator.align([lines[row]], found[row][:1])
        plots.save(plots.attention_figure(*alignment[:3]), flags.attention_plot)
