"""Text and inline codes: the form in which every format hands over a piece of prose."""

import collections
import html
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import regex

from keras_deepnmt.text.markup import ATTRIBUTE, ENTITY, VOID, Kind, tag_name, unescape
from keras_deepnmt.text.patterns import UNSPACED

Escape = Callable[[str], str]

_SPACE = " \t\n\f"
_UNSPACED_BREAK = regex.compile(rf"(?<=[{UNSPACED}])[ \t]*+\n[ \t]*+(?=[{UNSPACED}])")
# The translator knows the placeholders of printf and ICU. These belong to i18next, whose tags may
# be numbers, and to browser extensions. Surrogates are what is left of an escaped emoji.
_MESSAGE_CODE = re.compile(
    r"(?P<tag></?\w[\w:.-]*+(?:\s[^<>]*+)?/?>)|\$t\([^()]*+\)|\$\w++\$|(?P<emoji>[\ud800-\udfff]++)"
)


class Part(NamedTuple):
    """Some text, or an inline code.

    Attributes:
        source: how the document writes it.
        text: the text as a reader sees it. For a code, the name that pairs it with its partner; an
            HTML name such as "br" or "sup" means to the translator what it does in HTML.
    """

    kind: Kind
    source: str
    text: str = ""


def written(parts: Iterable[Part]) -> str:
    """Returns the parts as the document writes them."""
    return "".join(part.source for part in parts)


def visible(parts: Iterable[Part]) -> str:
    """Returns the text of the parts as a reader sees it."""
    return "".join(part.text for part in parts if part.kind is Kind.TEXT)


def join_lines(text: str) -> str:
    """Puts a space for each line break, or nothing in a script that is written without spaces."""
    return _UNSPACED_BREAK.sub("", text).replace("\n", " ")


def unwrap(text: str) -> str:
    """Returns text on one line, with single spaces, as a browser shows it."""
    return re.sub(f"[{_SPACE}]+", " ", join_lines(text))


def wrapped_parts(source: str, decode: Callable[[str], str] = str) -> list[Part]:
    """Returns the parts of text in which a line break is only a space."""
    start = len(source) - len(source.lstrip(_SPACE))
    end = max(start, len(source.rstrip(_SPACE)))
    pieces = source[:start], source[start:end], source[end:]
    return [Part(Kind.TEXT, piece, unwrap(decode(piece))) for piece in pieces if piece]


def text_parts(text: str, escape: Escape = str) -> list[Part]:
    """Returns the part for text that is written with `escape`, or none for no text."""
    return [Part(Kind.TEXT, escape(text), text)] if text else []


def tag_part(tag: str) -> Part:
    """Returns the inline code that an HTML tag or comment is."""
    name = tag_name(tag).lower()
    if tag.startswith("</"):
        return Part(Kind.CLOSE, tag, name)
    is_empty = tag.endswith("/>") or VOID.fullmatch(name) or name.startswith(("!", "?"))
    return Part(Kind.EMPTY if is_empty else Kind.OPEN, tag, name)


def message_parts(message: str, escape: Escape = str) -> list[Part]:
    """Returns the parts of a user interface's string, which its file writes with `escape`."""
    parts, done = [], 0
    for match in _MESSAGE_CODE.finditer(message):
        text = message[done : match.start()]
        code = Part(Kind.EMPTY, match[0], "img") if match["emoji"] else Part(Kind.KEPT, match[0])
        parts += [Part(Kind.TEXT, text), tag_part(match[0]) if match["tag"] else code]
        done = match.end()
    parts.append(Part(Kind.TEXT, message[done:]))
    pairs = partners(parts)
    for index, (kind, source, name) in enumerate(parts):
        if kind is Kind.TEXT:
            name = unescape(source)
        elif index not in pairs and kind is not Kind.CLOSE and not VOID.fullmatch(name):
            kind = Kind.KEPT  # As in "Press <Enter>".
        parts[index] = Part(kind, escape(source), name)
    return parts


def partners(parts: Sequence[Part]) -> dict[int, int]:
    """Maps the index of each properly nested code to that of its partner, both ways."""
    found: dict[int, int] = {}
    opened: list[int] = []
    counts: collections.Counter[str] = collections.Counter()
    for index, (kind, _, name) in enumerate(parts):
        if kind is Kind.OPEN:
            opened.append(index)
            counts[name] += 1
        while kind is Kind.CLOSE and counts[name]:
            first = opened.pop()
            counts[parts[first].text] -= 1
            if parts[first].text == name:
                found[first], found[index] = index, first
                break
    return found


def prose_extent(parts: Sequence[Part]) -> tuple[int, int]:
    """Returns where the prose starts and ends, without the spaces and codes around all of it."""
    pairs, start, end = partners(parts), 0, len(parts)

    def is_frame(index: int) -> bool:
        kind, _, text = parts[index]
        if kind is Kind.TEXT:
            return not text.strip()
        return kind is not Kind.KEPT and abs(pairs.get(index, index) - index) <= 1

    while start < end:
        if is_frame(start):
            start += 1
        elif is_frame(end - 1):
            end -= 1
        elif pairs.get(start) == end - 1:
            start, end = start + 1, end - 1
        else:
            break
    return start, end


def escape_like(source: str, always: str = "") -> Escape:
    """Returns a function that escapes the characters that `source` does, and those in `always`."""
    spellings = {character: html.escape(character) for character in always}
    spellings |= {unescape(entity): entity for entity in re.findall(ENTITY, source)}
    table = {
        ord(c): x for c, x in spellings.items() if len(c) == 1 and not c.isalnum() and c != " "
    }
    return lambda text: text.translate(table)


def with_attributes(tag: str, values: Mapping[str, str]) -> str:
    """Returns a start tag with some attributes set or added. The values are escaped already."""
    missing = {name.lower(): name for name in values}

    def replaced(match: regex.Match[str]) -> str:
        name = missing.pop(match[1].lower(), None)
        return match[0] if name is None else f'{match[1]}="{values[name]}"'

    start = len(tag_name(tag)) + 1
    tag = tag[:start] + ATTRIBUTE.sub(replaced, tag[start:])
    end = len(tag.removesuffix(">").removesuffix("/").rstrip())
    return tag[:end] + "".join(f' {x}="{values[x]}"' for x in missing.values()) + tag[end:]
