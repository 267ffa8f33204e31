"""The command that translates lines, a document, or a folder of documents."""

import contextlib
import dataclasses
import functools
import itertools
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.base.scheduling import in_own_batches, scheduled_by
from keras_deepnmt.cli.common import (
    GlossaryFlags,
    TextFlags,
    Values,
    command,
    flag_group,
    load_translator,
    output_stream,
    preprocessor,
)
from keras_deepnmt.cli.outputs import refuse_replacing
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import option, pick
from keras_deepnmt.documents.document import DOCUMENT_TYPES, Document, document_type
from keras_deepnmt.documents.plain_text import looks_wrapped
from keras_deepnmt.formats import nbest
from keras_deepnmt.formats.lines import read_available, read_lines
from keras_deepnmt.formats.opening import STANDARD_STREAM, display_name, is_regular
from keras_deepnmt.inference.alignment import pharaoh
from keras_deepnmt.inference.runtime import Hypothesis
from keras_deepnmt.inference.translation import INPUT_TYPES, Translation
from keras_deepnmt.inference.translator import Translator
from keras_deepnmt.text.glossary import Glossary
from keras_deepnmt.vocab.normalise import normalise

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger(__name__)

_WINDOW = 2048  # The most lines that are sorted by length together.

_FOR_PROGRAMS = {"robots.txt", "ads.txt", "sitemap.xml", "package.json", "requirements.txt"}


@flag_group
class Flags(TextFlags):
    input: str = option(
        STANDARD_STREAM,
        "The text to translate, or a folder of documents; - is standard input.",
        path=True,
    )
    output: str = option(
        STANDARD_STREAM,
        "The file or folder for the translations; - is standard output.",
        path=True,
        output=True,
    )
    input_type: str | None = option(
        None,
        "What a line is: text, with paragraphs, capitals, URLs and placeholders; markup, which is"
        " text with inline HTML or XML; or a segment, which the model reads as it is. Or else the"
        " format of a whole document. By default the file's name decides, and lines are text."
        " In a folder, this is for the .txt files.",
        choices=(*INPUT_TYPES, *DOCUMENT_TYPES),
    )
    glossary: str | None = option(
        None,
        "A table of terms and their translations, under a header such as en,de, or a TMX file.",
        path=True,
    )
    format: str = option(
        "text",
        "The best translation alone, JSON Lines, or an n-best list in Moses's format.",
        choices=("text", "jsonl", "nbest"),
    )
    prefixes: str | None = option(
        None, "A file with a prefix for each line's translation.", path=True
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
    def reads_folder(self) -> bool:
        return self.input != STANDARD_STREAM and os.path.isdir(self.input)

    @property
    def kind(self) -> str | None:
        """The input type, as given or implied. None leaves it to the translator."""
        return self.input_type or ("segment" if self.segment_flags else document_type(self.input))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reads_folder:
            if self.output == STANDARD_STREAM:
                raise InputError(f"--input={self.input} is a folder, so --output must name one.")
            for flag in self.segment_flags or [f"--format={self.format}"] * (self.format != "text"):
                raise InputError(f"{flag} is for one file, but --input={self.input} is a folder.")
            return
        if self.segment_flags and (self.kind != "segment" or self.glossary):
            flag = self.segment_flags[0]
            raise InputError(f"{flag} is for --input_type=segment, without --glossary.")
        if self.kind in DOCUMENT_TYPES and self.format != "text":
            raise InputError(f"--format={self.format} is for lines, and not for a whole document.")


@command(Flags, GlossaryFlags, SearchConfig)
def run_translate(values: Values) -> None:
    """Translate a file or a pipe, line by line or as a document, or a folder of documents."""
    flags, terms = pick(Flags, values), pick(GlossaryFlags, values)
    if flags.format == "text" and values.get("n_best", 1) > 1:
        raise InputError("--n_best needs --format=nbest or --format=jsonl.")
    if terms != GlossaryFlags() and not flags.glossary:
        raise InputError("--glossary_columns and --glossary_encoding need --glossary.")
    if flags.reads_folder:  # Before the model is loaded, so that a mistake shows at once.
        documents = _find_documents(Path(flags.input), Path(flags.output))
    translator = load_translator(flags, values)
    translator.preprocess = preprocessor(flags, translator.runtime)
    glossary = terms.read(flags.glossary, translator.languages) if flags.glossary else None
    if flags.reads_folder:
        used: list[bool] = []

        def translate(source: Path, target: Path) -> None:
            kind = document_type(source) or flags.input_type
            own = dataclasses.replace(flags, input=str(source), output=str(target), input_type=kind)
            used.append(_translate(own, translator, glossary))

        _translate_each(documents, translate)
    else:
        used = [_translate(flags, translator, glossary)]
    if glossary and not any(used):
        log.warning("No term of %s is in the input.", flags.glossary)


def _translate(flags: Flags, translator: Translator, glossary: Glossary | None) -> bool:
    """Translates one input, and returns whether it has a term of the glossary."""
    cut_off, has_terms = 0, False
    with contextlib.ExitStack() as stack:
        output, links = (
            stack.enter_context(output_stream(x)) for x in (flags.output, flags.alignments)
        )
        if flags.kind in DOCUMENT_TYPES:
            translations = _write_document(flags, translator, glossary, output)
        else:
            bar = stack.enter_context(_line_bar(flags))
            translations = _write_lines(flags, translator, glossary, output, links, bar)
        for sentence in (sentence for each in translations for sentence in each.sentences):
            cut_off += not sentence.finished
            has_terms |= bool(sentence.terms)
    if cut_off:
        hint = "" if flags.kind in DOCUMENT_TYPES else " --format=jsonl marks them."
        message = "%s: %d sentence(s) reached the length limit, and are cut off.%s"
        log.warning(message, display_name(flags.input), cut_off, hint)
    return has_terms


def _write_document(
    flags: Flags, translator: Translator, glossary: Glossary | None, output: IO[str]
) -> Iterable[Translation]:
    """Writes a document's translation once it is complete, and returns its pieces."""
    languages = {"source_lang": translator.source_lang, "target_lang": translator.target_lang}
    document = Document.read(flags.input, str(flags.kind), encoding=flags.encoding, **languages)
    lines, count = document.lines, len(document.lines)
    with progress_bar("Translating", total=count, unit=" pieces") as bar, _advancing(bar, count):
        found = translator.translate_detailed(lines, input_type="markup", glossary=glossary)
    output.write(document.assemble(each.text for each in found))
    return found


def _write_lines(
    flags: Flags,
    translator: Translator,
    glossary: Glossary | None,
    output: IO[str],
    links: IO[str],
    bar: "tqdm",
) -> Iterator[Translation]:
    """Writes the translations as the lines arrive, and yields each."""
    input_type, done = flags.kind or translator.default_input_type, 0
    prepare_target = preprocessor(flags, translator.runtime, side="target")
    if flags.attention_plot:
        from keras_deepnmt.evaluation import plots

        plots.figure_format(flags.attention_plot)
    for lines, prefixes in _windows(flags):
        if not done and input_type != "segment" and looks_wrapped(lines):
            _report_wrapped(flags)
        with _advancing(bar, len(lines)):
            if input_type == "segment" and not glossary:
                prefixes = prefixes and list(map(prepare_target, prefixes))
                found = translator.search(lines, prefixes=prefixes, first_line=done + 1)
                translations = list(map(Translation.of_segment, lines, found))
            else:
                found = [[] for _ in lines]
                translations = translator.translate_detailed(
                    lines, input_type=input_type, glossary=glossary, first_line=done + 1
                )
        if flags.alignments:
            shown = [group if flags.format == "nbest" else group[:1] for group in found]
            sources = [line for line, group in zip(lines, shown, strict=True) for _ in group]
            for alignment in translator.align(sources, itertools.chain(*shown)):
                print(pharaoh(alignment.links), file=links)
            links.flush()
        if flags.attention_plot and 0 <= (row := flags.plot_line - 1 - done) < len(lines):
            (alignment,) = translator.align([lines[row]], found[row][:1])
            plots.save(plots.attention_figure(*alignment[:3]), flags.attention_plot)
        for index, each in enumerate(zip(translations, found, strict=True), done):
            print(_formatted(flags.format, index, *each), file=output)
        output.flush()
        done += len(lines)
        yield from translations
    if flags.attention_plot and flags.plot_line > done:
        raise InputError(f"--plot_line={flags.plot_line}, but the input has {done} lines.")


def _line_bar(flags: Flags) -> "tqdm":
    """Returns a bar, which is hidden if the translations themselves show the progress."""
    is_file = is_regular(flags.input)
    hidden = flags.output == STANDARD_STREAM and (sys.stdout.isatty() or not is_file)
    bar = progress_bar("Translating", hidden, unit=" lines", smoothing=0)
    if is_file and not bar.disable:
        bar.total = sum(1 for _ in read_lines(flags.input, flags.encoding))
    return bar


@contextlib.contextmanager
def _advancing(bar: "tqdm", count: int) -> Iterator[None]:
    """Moves `bar` on by `count`, a little after each batch that the model runs meanwhile."""
    start = bar.n

    def report(share: float) -> None:
        bar.update(max(0, start + int(share * count) - bar.n))

    with scheduled_by(functools.partial(in_own_batches, report=report)):
        yield
    report(1)


def _report_wrapped(flags: Flags) -> None:
    """Stops at hard-wrapped text, or only warns if its input type was given."""
    name = display_name(flags.input)
    cause = f"{name} seems to be hard-wrapped: its sentences go on from line to line."
    remedy = "--input_type=wrapped translates whole paragraphs"
    if flags.input_type is None:
        raise InputError(f"{cause} {remedy}, and --input_type=text each line alone.")
    log.warning("%s Each line is translated alone; %s.", cause, remedy)


def _windows(flags: Flags) -> Iterator[tuple[list[str], list[str] | None]]:
    """Yields the lines that have arrived, with their prefixes, so a pipe is answered at once."""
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
    format: str, index: int, translation: Translation, hypotheses: Sequence[Hypothesis]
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


def _find_documents(source: Path, target: Path) -> dict[Path, Path]:
    """Maps each document under `source` to its place under `target`, and says what it skips."""
    if target.exists() and not target.is_dir():
        raise InputError(f"--input={source} is a folder, but --output={target} is a file.")
    found = {}
    for path in _entries(source, target):
        if reason := _why_skipped(path):
            log.info("Skipped %s", reason)
        else:
            found[path] = target / path.relative_to(source)
    if not found:
        raise InputError(f"There are no documents to translate in {source}.")
    refuse_replacing(found.keys(), found.values())
    return found


def _translate_each(documents: dict[Path, Path], translate: Callable[[Path, Path], None]) -> None:
    """Goes on after a file that cannot be translated, and raises an error for them at the end."""
    failed = 0
    for source, target in documents.items():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            translate(source, target)
        except (InputError, OSError) as error:
            failed += 1
            log.error("%s", error if str(source) in str(error) else f"{source}: {error}")
    done = f"Translated {len(documents) - failed} of {len(documents)} document(s)."
    if failed:
        raise InputError(f"{done} The errors above name the others.")
    log.info("%s", done)


def _entries(folder: Path, target: Path) -> Iterator[Path]:
    """Yields the files in a tree, and the folders that it does not go into."""
    for path in sorted(folder.iterdir()):
        if not path.is_dir() or _is_closed(path):
            yield path
        elif path.resolve() != target.resolve():  # The translations may be inside the tree.
            yield from _entries(path, target)


def _is_closed(folder: Path) -> bool:
    return folder.name[0] == "." or folder.is_symlink() or not os.access(folder, os.R_OK | os.X_OK)


def _why_skipped(path: Path) -> str | None:
    if path.name.startswith("."):
        return f"{path}: it is hidden."
    if path.is_dir():
        return f"{path}: it is {'a link to a folder' if path.is_symlink() else 'not readable'}."
    if path.name in _FOR_PROGRAMS:
        return f"{path}: it is for programs."
    try:
        is_document = document_type(path) or path.suffix.lower() == ".txt"
    except InputError as error:  # It says how to convert the file.
        return str(error)
    return None if is_document and path.is_file() else f"{path}: it is not a document."
