"""Reads pairs from CSV, tab-separated text and Excel workbooks. Every cell is text."""

import csv
import itertools
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.formats import workbooks
from keras_deepnmt.formats.columns import HEAD, ColumnFinder, first_full
from keras_deepnmt.formats.lines import read_lines
from keras_deepnmt.formats.opening import display_name
from keras_deepnmt.formats.pairs import Pair, Row, refuse_if_malformed

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_ADVICE = 'In CSV, a cell with a delimiter or a quotation mark is written as "a big, ""red"" dog".'
_CELL = r'(?:"(?:[^"\t]|"")*+"|"(?:[^"\n]|"")*+"|[^"\t\n]*+)'
_QUOTED_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*")

log = logging.getLogger(__name__)


def read_table(
    path: PathLike,
    languages: tuple[str, str] | None = None,
    columns: Sequence[str] = (),
    encoding: str | None = None,
) -> Iterator[Pair]:
    """Yields a pair, in NFC, for each row that has text, but the header.

    Args:
        path: a file that can be read twice. Of a workbook, each sheet with the columns is read.
        languages: the source and the target language, which the header names.
        columns: otherwise the two columns, by their headers or by their numbers from 1.
        encoding: of a file that is text.
    """
    if columns and (len(columns) != 2 or columns[0] == columns[1]):
        raise InputError("--columns takes two different columns: the source's, then the target's.")
    finder, is_workbook = ColumnFinder(languages, columns), workbooks.is_workbook(path)
    read, skipped = False, []
    for title, head, rest in _sheets(path, encoding, finder):
        if not (layout := finder.layout(title, head)):
            skipped.append((title, head))
            continue
        read, rows = True, itertools.chain(head, rest)
        if is_workbook:  # Its cells stay in their columns, whatever they hold.
            yield from layout._replace(fewest=0, most=sys.maxsize).pairs(f"{title}, row", rows)
        else:
            yield from refuse_if_malformed(layout.pairs(f"{title}, line", rows), _ADVICE)
    if not read and skipped:
        raise finder.missing(*skipped[0])
    if not read:
        raise InputError(f"{display_name(path)} is empty.")
    for title, _ in skipped:
        log.warning("%s lacks the two columns, and is left out.", title)


def first_cells(path: PathLike, encoding: str | None = None) -> dict[int, str]:
    """Returns the texts of a table's first row below any title, by their columns from 0."""
    return next(
        (first_full(head).texts for _, head, _ in _sheets(path, encoding, ColumnFinder())), {}
    )


def plain_rows(path: PathLike, encoding: str | None) -> Iterator[Row]:
    """Yields each line split at its tabs. Quotation marks are text."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        yield Row(number, line.split("\t"))


def spreadsheet_text(cell: str) -> str:
    """Returns a cell that a spreadsheet takes as text, and not as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def _sheets(
    path: PathLike, encoding: str | None, finder: ColumnFinder
) -> Iterator[tuple[str, list[Row], Iterator[Row]]]:
    """Yields the title of each sheet that has text, its first rows with text, and the others."""
    if workbooks.is_workbook(path):
        sheets = workbooks.sheets(path)
    else:
        delimiter = _delimiter(path, encoding, finder)
        if delimiter == "\t" and not _is_quoted(read_lines(path, encoding)):
            rows = plain_rows(path, encoding)
        else:
            rows = _quoted_rows(read_lines(path, encoding), delimiter)
        sheets = iter([(display_name(path), rows)])
    for title, rows in sheets:
        rest = (row for row in rows if row.has_text)
        if head := list(itertools.islice(rest, HEAD)):
            yield title, head, rest


def _delimiter(path: PathLike, encoding: str | None, finder: ColumnFinder) -> str:
    """Returns the delimiter that shows the header, or failing that, splits the most rows."""
    lines = list(itertools.islice(filter(str.strip, read_lines(path, encoding)), HEAD))

    def score(delimiter: str) -> tuple[bool, int]:
        starts = (line[:4096].replace("\r", " ") for line in lines)
        head = [Row(0, next(csv.reader([start], delimiter=delimiter))) for start in starts]
        split = sum(len(row.cells) > 1 for row in head)
        # A delimiter that splits only a few rows is punctuation in a single column.
        return finder.header(head) is not None, split if 2 * split >= len(head) else 0

    return max("\t;,", key=score)


def _quoted_rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    """Yields CSV rows. A stray quotation mark affects only its line: the next starts a new row."""
    number = 1
    taken: list[str] = []  # The lines of the row that is being read.
    again: list[str] = []  # Lines to read again after a malformed row, in reverse order.

    def feed() -> Iterator[str]:
        while (line := again.pop() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line.replace("\r", " ") + "\n"

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=True, strict=True
            ):
                yield Row(number, cells)
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield Row(number, taken[0].split(delimiter), misquoted=taken[0])
            number += 1
            again += taken[:0:-1]
            taken.clear()


def _is_quoted(lines: Iterable[str]) -> bool:
    """Says whether all quotation marks are as a spreadsheet puts them; if not, they are text."""
    row = ""
    for line in lines:
        row += line
        if row.count('"') % 2 and len(row) < csv.field_size_limit():
            row += "\n"
        elif '"' in row and not _QUOTED_ROW.fullmatch(row):
            return False
        else:
            row = ""
    return not row
