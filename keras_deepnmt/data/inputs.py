"""Pairs from the files that people have: translation memories, tables and aligned text."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config.preparing import PreparingConfig
from keras_deepnmt.formats.lines import decode
from keras_deepnmt.formats.memories import read_memory
from keras_deepnmt.formats.opening import display_name, read_blocks, rereadable
from keras_deepnmt.formats.pairs import MALFORMED, MisreadError, Pair, refuse_if_malformed
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.formats.po import read_po
from keras_deepnmt.formats.tables import plain_rows, read_table
from keras_deepnmt.formats.workbooks import is_workbook
from keras_deepnmt.formats.xml_files import root_name

_XML = re.compile(r"\s*<(\?xml|!DOCTYPE|!--|tmx|xliff)")
_PO = re.compile(r'(\s*+#.*+)*+\s*+(msgid|msgctxt)\s+"')
_ADVICE = "Check the encoding that it declares, or export it again."

log = logging.getLogger(__name__)


def read_pairs(config: PreparingConfig) -> Iterator[Pair]:
    """Yields the pairs of `--input`, and then those of `--source` and `--target`."""
    only_memories = True
    for path in config.input:
        with rereadable(path) as file:
            only_memories &= bool(_memory_reader(file))
            yield from _pairs(file, config)
    if only_memories and config.columns:
        log.warning("--columns has no effect on translation memories.")
    if only_memories and config.encoding and not (config.source or config.exclude):
        log.warning("--encoding has no effect on translation memories, which declare their own.")
    for source, target in zip(config.source, config.target, strict=True):
        name = display_name(source)
        for number, pair in enumerate(ParallelText(source, target, config.encoding), 1):
            yield Pair(f"{name}, line {number}", *pair)


def read_test_set(path: str, config: PreparingConfig) -> Iterator[str]:
    """Yields the sentences of a file of `--exclude`: pairs as in `--input`, or plain text."""
    with rereadable(path) as file:
        is_text = not (is_workbook(file) or _memory_reader(file))
        if is_text:
            yield from (cell for row in plain_rows(file, config.encoding) for cell in row.cells)
        try:
            pairs = list(_pairs(file, config))
        except MisreadError:
            if is_text and ".csv" not in Path(path.lower()).suffixes:
                return
            raise
    if malformed := [pair.place for pair in pairs if pair.fault in MALFORMED]:
        log.warning("%s is malformed, so its sentences may not be excluded.", malformed[0])
    yield from (text for pair in pairs for text in (pair.source, pair.target))


def _pairs(path: PathLike, config: PreparingConfig) -> Iterator[Pair]:
    if read := _memory_reader(path):
        return refuse_if_malformed(read(path, config.languages), _ADVICE)
    return read_table(path, config.languages, config.columns, config.encoding)


def _memory_reader(path: PathLike) -> Callable[[PathLike, tuple[str, str]], Iterator[Pair]] | None:
    """Returns the reader of TMX, XLIFF or PO, if that is how the file starts."""
    if is_workbook(path):
        return None
    text = decode(read_blocks(path), display_name(path), "UTF-8")
    start = next(text, "").replace("\0", "")  # NUL is in UTF-16 without a mark.
    if not _XML.match(start):
        return read_po if _PO.match(start) else None
    if (root := root_name(path)) not in ("tmx", "xliff", ""):  # A reader says why there is none.
        raise InputError(f"{display_name(path)} is XML, but <{root}> and not TMX or XLIFF.")
    return read_memory
