"""Hides a line's tags, invisible characters and protected spans from the model."""

import bisect
import unicodedata
from collections.abc import Iterator

import regex

from keras_deepnmt.text.markup import ENTITY, Kind, Mark, find_tags, unescape
from keras_deepnmt.text.patterns import BREAK, NAME, NOISE, SILENT, compiled, rewritten
from keras_deepnmt.text.spans import SpanFinder

# Bounded, since sorting a run of combining marks takes quadratic time.
_CHARACTER = regex.compile(r"(?s).[\p{M}\u1160-\u11ff]{0,30}")
_MAYBE_NOISY = regex.compile(r"[&\p{C}\p{Default_Ignorable_Code_Point}]")


class MaskedLine:
    """The text of a line, without its tags and invisible characters, and with a mask for each span.

    Tags are set aside in the `input_type` "text" too, but only in "markup" do entities stand for
    characters. Nothing is set aside in a "segment".

    Attributes:
        text: in NFC, with one of `patterns.MASKS` for each span and each block's tag.
        starts, ends: for each character of `text`, its position in the line.
        marks: what was set aside, in order.
        problem: what is malformed in the markup, or "".
    """

    def __init__(self, line: str, input_type: str, spans: SpanFinder) -> None:
        self.line, self.input_type, self._spans = line, input_type, spans
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.marks: list[Mark] = []
        self._parts: list[str] = []
        self._invisible: set[int] = set()
        tags, problem = ([], "") if input_type == "segment" else find_tags(line)
        done = 0
        for tag in _with_footnotes_whole(tags, line):
            self._read(done, tag.start)
            self._read_tag(tag)
            done = tag.end
        self._read(done, len(line))
        self.text = "".join(self._parts)
        self.problem = problem if input_type == "markup" else ""

    def extent(self, first: int, last: int) -> tuple[int, int, list[Mark]]:
        """Returns where `text[first:last]` starts and ends in the line, and the marks there.

        A tag at its edge belongs to it only if the tag's partner does.
        """
        start, end = self.starts[first], self.ends[last - 1]
        low, high = (
            bisect.bisect_left(self.marks, at, key=lambda mark: mark.start) for at in (start, end)
        )

        def paired(mark: Mark) -> bool:
            return mark.partner is not None and start <= mark.partner.start < end

        while low and (mark := self.marks[low - 1]).end == start and paired(mark):
            start, low = mark.start, low - 1
        while high < len(self.marks) and (mark := self.marks[high]).start == end and paired(mark):
            end, high = mark.end, high + 1
        return start, end, self.marks[low:high]

    def place(self, mark: Mark) -> int:
        """Returns how many characters of `text` come before a mark."""
        return bisect.bisect_left(self.starts, mark.start)

    def visible(self, start: int, end: int) -> str:
        """Returns a part of the line as it was written, without its invisible characters."""
        return "".join(self.line[at] for at in range(start, end) if at not in self._invisible)

    def _read(self, start: int, end: int) -> None:
        """Appends a part of the line that lies between tags."""
        parts: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        for part, first, last in self._decoded(start, end):
            parts.append(part)
            in_step = len(part) == last - first
            starts += range(first, last) if in_step else [first] * len(part)
            ends += range(first + 1, last + 1) if in_step else [last] * len(part)
        text, done = "".join(parts), 0
        spans = () if self.input_type == "segment" else self._spans.find(text)
        for first, last, mask in [*spans, (len(text), len(text), "")]:
            self._parts.append(text[done:first])
            self.starts += starts[done:first]
            self.ends += ends[done:first]
            if mask:
                self._set_aside(Mark(Kind.KEPT, starts[first], ends[last - 1]), mask)
            done = last

    def _decoded(self, start: int, end: int) -> Iterator[tuple[str, int, int]]:
        """Yields the characters that a reader sees there, in runs, each with its place."""
        run, done = self.line[start:end], start
        if self.input_type != "segment" and _MAYBE_NOISY.search(run):
            entity = f"|(?P<entity>{ENTITY})" if self.input_type == "markup" else ""
            for match in compiled(NOISE[0] + entity).finditer(run):
                first, last = start + match.start() + len(match[1] or ""), start + match.end()
                yield from self._composed(done, first)
                done = last
                if match.lastgroup == "entity":
                    yield rewritten(unescape(match[0]), [NOISE]), first, last
                else:
                    self._invisible.update(range(first, last))
        yield from self._composed(done, end)

    def _composed(self, start: int, end: int) -> Iterator[tuple[str, int, int]]:
        text = self.line[start:end]
        if unicodedata.is_normalized("NFC", text):
            yield text, start, end
            return
        for match in _CHARACTER.finditer(text):
            yield unicodedata.normalize("NFC", match[0]), start + match.start(), start + match.end()

    def _read_tag(self, tag: Mark) -> None:
        if tag.is_block:
            self._set_aside(tag, BREAK)
        elif tag.kind is Kind.KEPT:
            self._set_aside(tag, SILENT if tag.name == "sup" else NAME)
        elif tag.kind is Kind.OPEN and not tag.partner and self.input_type == "text":
            self._set_aside(Mark(Kind.KEPT, tag.start, tag.end), NAME)  # Press <Enter>.
        else:  # An image may be all that stands between two words.
            separates = tag.kind is Kind.EMPTY and tag.name not in ("", "wbr")
            self._set_aside(tag, " " * (separates and self.line[tag.end : tag.end + 1].isalnum()))

    def _set_aside(self, mark: Mark, shown: str) -> None:
        self.marks.append(mark)
        self._parts.append(shown)
        self.starts += [mark.start] * len(shown)
        self.ends += [mark.end] * len(shown)


def _with_footnotes_whole(tags: list[Mark], line: str) -> Iterator[Mark]:
    """Makes one mark of each superscript that follows punctuation or another footnote."""
    done = -1
    for tag in tags:
        if tag.start < done:
            continue
        follows = tag.start == done or line[tag.start - 1 : tag.start] in tuple('.,;:!?"”。')
        if tag.name == "sup" and tag.kind is Kind.OPEN and tag.partner and follows:
            done = tag.partner.end
            yield Mark(Kind.KEPT, tag.start, done, tag.name)
        else:
            yield tag
