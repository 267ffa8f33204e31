"""Sentence pairs, from two aligned files or from one with a tab on each line."""

import dataclasses
import itertools
from collections.abc import Iterator

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.formats.lines import read_lines
from keras_deepnmt.formats.opening import STANDARD_STREAM, display_name, is_regular
from keras_deepnmt.formats.tables import HEAD, Layout, plain_rows


@dataclasses.dataclass(frozen=True)
class ParallelText:
    """A source and a target file, or with no `target`, a tab-separated file.

    If it is `swapped`, each pair is read with its target first.
    """

    source: PathLike
    target: PathLike | None = None
    encoding: str | None = None
    swapped: bool = False

    @property
    def files(self) -> list[PathLike]:
        return [self.source] if self.target is None else [self.source, self.target]

    def __str__(self) -> str:
        return " and ".join(map(display_name, self.files)) + ", swapped" * self.swapped

    def __iter__(self) -> Iterator[tuple[str, str]]:
        if self.files.count(STANDARD_STREAM) > 1:
            raise InputError("Only one of two parallel files can be standard input.")
        if self.swapped:
            return ((second, first) for first, second in dataclasses.replace(self, swapped=False))
        if self.target is None:
            return self._columns()
        return self._aligned(*(read_lines(path, self.encoding) for path in self.files))

    def check(self) -> None:
        """Finds faults in the files before any work is done, unless one can be read only once."""
        if all(map(is_regular, self.files)):
            for _ in self:
                pass

    def read(self) -> tuple[list[str], list[str]]:
        """Returns all sources and all targets, without the blank pairs at the end."""
        pairs = list(self)
        while pairs and not "".join(pairs[-1]).strip():
            pairs.pop()
        if not pairs:
            raise InputError(f"There are no sentences in {self}.")
        return [source for source, _ in pairs], [target for _, target in pairs]

    def _aligned(self, sources: Iterator[str], targets: Iterator[str]) -> Iterator[tuple[str, str]]:
        counts, unmatched = [0, 0], False
        for source, target in itertools.zip_longest(sources, targets):
            counts[0] += source is not None
            counts[1] += target is not None
            if source is not None and target is not None:
                yield source, target
            elif (source or target or "").strip():  # Blank lines at the end of one side are fine.
                unmatched = True
        if unmatched:
            first, second = map(display_name, self.files)
            raise InputError(
                f"Parallel files must be equally long, but {first} has {counts[0]} lines"
                f" and {second} has {counts[1]}."
            )

    def _columns(self) -> Iterator[tuple[str, str]]:
        """Takes the first two columns. A line unlike the others may have a stray tab in those."""
        rows = plain_rows(self.source, self.encoding)
        head = list(itertools.islice(rows, HEAD))
        layout = Layout.without_header(0, 1, head)
        for pair in layout.pairs(f"{self}, line", itertools.chain(head, rows)):
            if pair.fault:
                raise InputError(
                    f"{pair.place}: expected {layout.most} columns with tabs between them, the"
                    " source and the target first. Fix the line, or let `deepnmt prepare"
                    " --columns=1,2` set such lines aside."
                )
            yield pair.source, pair.target
