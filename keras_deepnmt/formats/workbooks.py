"""Reads the cells of an Excel workbook (.xlsx) as text."""

import contextlib
import datetime
import functools
import logging
import re
import tempfile
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.formats.opening import display_name
from keras_deepnmt.formats.pairs import Row

_ESCAPE = re.compile("_x(00[0-9A-F]{2})_")  # How the format writes control characters.
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")  # Strict Open XML's namespaces.

log = logging.getLogger(__name__)


def is_workbook(path: PathLike) -> bool:
    """Says, by its content, whether a file is a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False  # The reader of text will name the cause.


def sheets(path: PathLike) -> Iterator[tuple[str, Iterator[Row]]]:
    """Yields each visible sheet's name for messages, and its rows."""
    import openpyxl  # It is slow to import, and most glossaries are text.

    with _workbook_errors(path), _transitional(path) as stream:

        @functools.cache
        def book(results: bool) -> Any:
            """openpyxl gives either the formulas or their saved results."""
            with warnings.catch_warnings(action="ignore"):
                return openpyxl.load_workbook(stream, True, data_only=results, keep_links=False)

        for sheet in book(False).worksheets:
            title = f"{display_name(path)}, sheet {sheet.title}"
            if sheet.sheet_state == "visible":
                yield title, _rows(path, book, sheet.title)
            else:
                log.warning("%s is hidden, and is left out.", title)


@contextlib.contextmanager
def _transitional(path: PathLike) -> Iterator[IO[bytes]]:
    """Opens the file, or for Strict Open XML a copy in the namespaces that openpyxl knows."""
    with open(path, "rb") as stream, zipfile.ZipFile(stream) as archive:
        if not _STRICT.search(archive.read("xl/workbook.xml")):
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            with zipfile.ZipFile(copy, "w") as new:
                usual = rb"http://schemas.openxmlformats.org/\1/2006/"
                for name in archive.namelist():
                    new.writestr(name, _STRICT.sub(usual, archive.read(name)))
            yield copy


def _rows(path: PathLike, book: Callable[[bool], Any], title: str) -> Iterator[Row]:
    def numbered(results: bool) -> Iterator[tuple[int, Any]]:
        sheet = book(results)[title]
        sheet.reset_dimensions()  # Some programs state too small a size, where reading would stop.
        yield from enumerate(sheet.iter_rows(), 1)

    results = numbered(True)  # Read only as far as there are formulas.
    with _workbook_errors(path):
        for number, cells in numbered(False):
            if any(cell.data_type == "f" for cell in cells):
                saved = next(row for index, row in results if index == number)
                cells = [
                    cell if result.value is None and result.data_type == "n" else result
                    for cell, result in zip(cells, saved, strict=True)
                ]
            lacking = [place for place, cell in enumerate(cells) if cell.data_type in ("f", "e")]
            yield Row(number, list(map(_text, cells)), without_value=lacking)


def _text(cell: Any) -> str:
    value = getattr(cell.value, "text", cell.value)  # An array formula is an object.
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):  # The format 000 shows 7 as 007.
        padded = re.fullmatch("0+", cell.number_format)
        return f"{value:.15g}".zfill(len(padded[0]) if padded else 0)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", _ESCAPE.sub(lambda m: chr(int(m[1], 16)), str(value)))


@contextlib.contextmanager
def _workbook_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever zip, XML or its own code raises.
        raise InputError(f"{display_name(path)} is a damaged workbook ({error}).") from None
