"""Finds a table's header, and the two columns that hold its pairs."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.formats.languages import best_labels, is_code
from keras_deepnmt.formats.pairs import MisreadError, Pair, Reason, Row

HEAD = 100  # The number of rows in which the header and the usual width are looked for.


class Layout(NamedTuple):
    """Where the pairs of a table are.

    Attributes:
        source, target: the two columns, from 0.
        header: the number of the header's row, or 0.
        fewest, most: how many cells a row may have.
    """

    source: int
    target: int
    header: int
    fewest: int
    most: int

    @classmethod
    def without_header(cls, source: int, target: int, head: Iterable[Row]) -> "Layout":
        """Returns a layout that requires as many cells as most rows of `head` have."""
        needed = max(source, target) + 1
        rows = [row for row in head if row.has_text]
        fewest = statistics.mode([row.filled for row in rows] or [0])
        most = statistics.mode([len(row.cells) for row in rows] or [0])
        return cls(source, target, 0, max(needed, min(fewest, most)), max(needed, most))

    def pairs(self, place: str, rows: Iterable[Row]) -> Iterator[Pair]:
        """Yields a pair for each row but the header. `place` goes before a row's number."""
        needed = max(self.source, self.target) + 1
        for row in rows:
            if row.number == self.header:
                continue
            cells, fault = row.cells + [""] * (needed - len(row.cells)), Reason.NONE
            source, target = cells[self.source], cells[self.target]
            if row.number < self.header:
                source, target, fault = " ".join(cells), "", Reason.ABOVE_THE_HEADER
            elif row.misquoted:
                source, target, fault = row.misquoted, "", Reason.BAD_SYNTAX
            elif self.source in row.without_value or self.target in row.without_value:
                fault = Reason.FORMULA_WITHOUT_VALUE
            elif (len(row.cells) < self.fewest and row.has_text) or (
                len(row.cells) > self.most and row.filled > needed  # A stray delimiter shifts text.
            ):
                fault = Reason.ODD_COLUMNS
            yield Pair(f"{place} {row.number}", source, target, fault)


class ColumnFinder(NamedTuple):
    """Finds the `columns` that the user named or numbered, or else those of the `languages`."""

    languages: tuple[str, str] | None = None
    columns: Sequence[str] = ()

    @property
    def numbers(self) -> list[int]:
        numbered = all(re.fullmatch("[1-9][0-9]{0,4}", column) for column in self.columns)
        return [int(column) - 1 for column in self.columns] if numbered else []

    def header(self, head: Sequence[Row]) -> Row | None:
        """Returns the first row that names both columns and is not one of the pairs."""
        for index, row in enumerate(head):
            sources, targets = self._places(row.cells)
            # Beside numbered columns, others may give the two languages in every row.
            if not (sources and targets and {*sources, *targets} & {*(self.numbers or sources)}):
                continue
            both = self.numbers or [sources[0], targets[0]]
            if self.columns:
                is_label = not self.numbers
            else:  # Unlike a code, a language's name is a word that gets translated.
                is_label = all(is_code(row.cells[place]) for place in both)
            if is_label or not any({*both} <= above.texts.keys() for above in head[:index]):
                return row
        return None

    def layout(self, title: str, head: Sequence[Row]) -> Layout | None:
        """Returns the layout of the table that starts with `head`, if it has the columns."""
        header = self.header(head)
        if self.numbers:
            source, target = self.numbers
            if all(len(row.cells) <= max(source, target) for row in head):
                return None
            if header is None:
                return Layout.without_header(source, target, head)
        elif header is None:
            return None
        else:
            (source, *others), (*more, target) = self._places(header.cells)
            if others or more or source == target:
                raise InputError(
                    f"{title}: more than one column could be meant among {_listed(header)}."
                    f" Choose two, as in --columns={source + 1},{target + 1}."
                )
        return Layout(source, target, header.number, 0, len(header.cells))

    def missing(self, title: str, head: Sequence[Row]) -> MisreadError:
        """Returns the error for a table that has no layout."""
        sought = " and ".join(self.columns or self.languages or ["two languages"])
        return MisreadError(
            f"{title}: found no columns for {sought} among {_listed(first_full(head))}. Name the"
            " source's and the target's column by header or by number, as in --columns=1,2."
        )

    def _places(self, cells: list[str]) -> tuple[list[int], list[int]]:
        if self.columns and not self.numbers:
            names = [cell.strip().casefold() for cell in cells]
            source, target = (
                [place for place, name in enumerate(names) if name == column.strip().casefold()]
                for column in self.columns
            )
            return source, target
        return best_labels(tuple(cells), self.languages) if self.languages else ([], [])


def first_full(head: Sequence[Row]) -> Row:
    """Returns the first row with text in two cells, which skips a title, or else the first row."""
    return next((row for row in head if len(row.texts) > 1), head[0])


def _listed(row: Row) -> str:
    return ", ".join([f"{place + 1} {text[:30]!r}" for place, text in row.texts.items()][:30])
