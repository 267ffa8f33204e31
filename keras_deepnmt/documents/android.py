"""Android's string resources: strings, plurals and arrays."""

import re
from typing import Any

from keras_deepnmt.documents.context import Context, spliced
from keras_deepnmt.documents.parts import Escape, Part, escape_like, message_parts, unwrap, written
from keras_deepnmt.documents.xml_text import XmlText
from keras_deepnmt.formats.xml_files import local_name
from keras_deepnmt.text.markup import Kind

_STRINGS = "(string|plurals/item|string-array/item)[not(ancestor-or-self::*/@translatable='false')]"
_REFERENCE = re.compile(r"\s*[@?][\w:./+*-]+\s*")
_CDATA = re.compile(r"\s*<!\[CDATA\[(?:(?!]]>).)*+]]>\s*", re.S)
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)", re.S)
_PIECE = re.compile(rf'{_ESCAPE.pattern}|"|[^"\\]++', re.S)
_ESCAPES = {"\\": r"\\", '"': r"\"", "'": r"\'", "\n": r"\n", "\t": r"\t"}
# Spaces that Android drops outside of quotation marks.
_LOOSE_SPACE = re.compile(r"^ | $|(?<= ) ")


def translate(text: str, context: Context) -> str:
    """Returns the resources with their strings translated."""
    xml = XmlText(text, context, "resources", "Android's resources")
    edits = []
    for element in xml.root.xpath(_STRINGS):
        if not _REFERENCE.fullmatch(xml.content(element)):
            place = xml.places[element]
            edits.append((place.inner_start, place.inner_end, _translated(xml, element, context)))
    return spliced(xml.text, edits)


def _translated(xml: XmlText, element: Any, context: Context) -> str:
    """Returns the new content of one string's element."""
    source, plain = xml.content(element), "".join(element.itertext())
    is_cdata = bool(_CDATA.fullmatch(source))
    escape, escape_entities = _escape(source, is_cdata), escape_like(plain)
    parts = _parts(xml, element, escape)
    result = context.translate(parts, lambda text: escape(escape_entities(text)))
    if result is parts:
        return source
    new = re.sub(r"^(?=[@?])", r"\\", written(result))
    is_quoted = plain.lstrip().startswith('"') and not len(element)
    new = f'"{new}"' if is_quoted else _LOOSE_SPACE.sub(r"\\u0020", new)
    return f"<![CDATA[{new}]]>" if is_cdata else new


def _parts(xml: XmlText, element: Any, escape: Escape) -> list[Part]:
    """Reads one string. Its quotation marks keep the spaces between them, and are not shown."""
    nodes = list(xml.flattened(element, _code))
    nodes[0] = nodes[0].lstrip(" \t\n")
    nodes[-1] = nodes[-1].rstrip(" \t\n")
    parts, is_quoted = [], False
    for node in nodes:
        if isinstance(node, Part):
            parts.append(node)
            continue
        text = ""
        for piece in _PIECE.findall(node):
            if piece == '"':
                is_quoted = not is_quoted
            elif piece[0] == "\\":
                text += _character(piece)
            else:
                text += piece if is_quoted else unwrap(piece)
        parts += message_parts(text, escape)
    return parts


def _code(node: Any) -> tuple[Kind, str]:
    name = local_name(node)
    return (Kind.KEPT, "") if name == "g" else (Kind.TEXT, name)  # <xliff:g> is a placeholder.


def _character(escape: str) -> str:
    code = escape[1:]
    return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t"}.get(code, code)


def _escape(source: str, is_cdata: bool) -> Escape:
    """Returns a function that escapes text for Android and then for XML, as `source` does."""
    spellings = {_character(escape): escape for escape in _ESCAPE.findall(source)}
    kept = {c: escape for c, escape in spellings.items() if not c.isalnum() and c != " "}
    table = str.maketrans(_ESCAPES | kept)
    for_xml = str if is_cdata else escape_like(source, "&<")
    return lambda text: for_xml(text.translate(table)).replace("]]>", r"]]\u003e")
