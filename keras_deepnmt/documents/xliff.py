"""XLIFF 1.2 and 2.0. Empty targets are filled, and marked as needing review."""

import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape

from keras_deepnmt.documents.context import Context, Edit, spliced
from keras_deepnmt.documents.parts import (
    Part,
    escape_like,
    message_parts,
    unwrap,
    with_attributes,
    written,
)
from keras_deepnmt.documents.xml_text import XmlText
from keras_deepnmt.formats.memories import XLIFF_SEGMENTS
from keras_deepnmt.formats.xml_files import inherited, local_name
from keras_deepnmt.text.markup import Kind, tag_name

_REVIEW_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_REVIEW_2 = {"state": "initial", "subState": "deepnmt:needs-review"}
_UNTRANSLATED = ("new", "needs-translation", "initial")
_HALVES = {
    **dict.fromkeys(["bpt", "bx", "sc", "sm"], Kind.OPEN),
    **dict.fromkeys(["ept", "ex", "ec", "em"], Kind.CLOSE),
}
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?")


def translate(text: str, context: Context) -> str:
    """Returns the file with a target for each source."""
    xml = XmlText(text, context, "xliff", "XLIFF")
    is_2 = xml.root.get("version", "").startswith("2")
    attribute = "trgLang" if is_2 else "target-language"
    edits: list[Edit] = []
    for part in [xml.root] if is_2 else xml.root.iterfind("{*}file"):
        declared = part.get(attribute)
        if declared or context.target_lang or is_2:
            language = context.language(declared)
            edits += [] if declared else [_marked(xml, part, {attribute: language})]
        for unit in part.iter(*XLIFF_SEGMENTS):
            source, target = unit.find("{*}source"), unit.find("{*}target")
            is_locked = source is None or inherited(unit, "translate") == "no"
            if not is_locked and _is_empty(xml, source, target):
                edits += _filled(xml, source, target, is_2, context)
    return spliced(xml.text, edits)


def _is_empty(xml: XmlText, source: Any, target: Any) -> bool:
    """Says whether a target is missing, is empty, or is a copy that waits for its translation."""
    if target is None:
        return True
    state = target.get("state") or target.getparent().get("state")
    if state in _UNTRANSLATED and xml.content(target) == xml.content(source):
        return True
    return not "".join(target.itertext()).strip() and all(local_name(x) == "mrk" for x in target)


def _filled(xml: XmlText, source: Any, target: Any, is_2: bool, context: Context) -> Iterator[Edit]:
    unit = source.getparent()
    segmented = unit.find("{*}seg-source")
    original = source if segmented is None else segmented
    is_exact = inherited(source, "{http://www.w3.org/XML/1998/namespace}space") == "preserve"
    parts: list[Part] = []
    for node in xml.flattened(original, _code):
        is_text = isinstance(node, str)
        parts += message_parts(node if is_exact else unwrap(node), escape) if is_text else [node]
    if not written(parts).strip():
        return
    inner = escape_like("".join(original.itertext()))
    content = written(context.translate(parts, lambda text: escape(inner(text))))

    name = tag_name(xml.start_tag(source)).removesuffix("source") + "target"
    tag = f"<{name}>" if target is None else xml.start_tag(target).replace("/>", ">")
    element = f"{tag if is_2 else with_attributes(tag, _REVIEW_1)}{content}</{name}>"
    if is_2:
        yield _marked(xml, unit, _REVIEW_2)
    elif unit.get("approved") == "yes":
        yield _marked(xml, unit, {"approved": "no"})
    if target is None:
        indent = "" if (unit.text or "").strip() else unit.text or ""
        yield xml.places[original].end, xml.places[original].end, indent + element
    else:
        yield xml.places[target].start, xml.places[target].end, element


def _marked(xml: XmlText, element: Any, values: dict[str, str]) -> Edit:
    place = xml.places[element]
    return place.start, place.inner_start, with_attributes(xml.start_tag(element), values)


def _code(node: Any) -> tuple[Kind, str]:
    """Returns the kind of an inline element, and the name that pairs it with its partner."""
    name = local_name(node)
    if name in _HALVES:
        return _HALVES[name], f"#{node.get('rid') or node.get('startRef') or node.get('id')}"
    if name == "x" and (angular := _ANGULAR_TAG.fullmatch(node.get("id", ""))):
        return Kind.OPEN if angular[1] == "START" else Kind.CLOSE, angular[2]
    if node.get("ctype") == "lb" or node.get("subType") == "xlf:lb":
        return Kind.EMPTY, "br"
    is_protected = node.get("mtype") == "protected" or node.get("translate") == "no"
    if name in ("g", "pc", "mrk") and not is_protected:
        return Kind.TEXT, "p" if node.get("mtype") == "seg" else "span"
    return Kind.EMPTY if name == "it" else Kind.KEPT, ""
