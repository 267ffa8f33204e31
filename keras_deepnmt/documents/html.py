"""Web pages, and fragments of them."""

import contextlib
import html
import itertools
import re
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser

from babel import Locale, UnknownLocaleError

from keras_deepnmt.documents.context import Context, are_different, line_starts
from keras_deepnmt.documents.parts import (
    Part,
    escape_like,
    tag_part,
    with_attributes,
    wrapped_parts,
    written,
)
from keras_deepnmt.text.markup import (
    BLOCKS,
    VERBATIM,
    Kind,
    attributes,
    element_ends,
    is_notranslate,
)

TEMPLATE = r"\{\{\{?[^{}]*+\}\}\}?|\{%[^{}]*?%\}"  # As in Jinja, Liquid and Handlebars.
# The elements that are translated separately. Any other is inline, as in a browser.
_BLOCK = re.compile(
    f"(?!br)(?:{BLOCKS}|audio|button|canvas|center|datalist|dialog|fieldset|hgroup|iframe|label"
    "|link|menu|meta|noscript|object|optgroup|select|template|textarea|video)"
)
_VERBATIM = re.compile(f"{VERBATIM}|math|rp|rt|svg|textarea|tt")
_PROSE_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label")
_PROSE_META = re.compile("description|(og|twitter):(title|description)", re.I)
_TEMPLATE = re.compile(f"({TEMPLATE})")


def translate(text: str, context: Context) -> str:
    """Returns a page with its prose translated, and its language set."""
    runs = _runs(list(translate_tags(list(_parts(text, context)), context)))
    return "".join(written(context.translate(x, escape_like(written(x), "&<>"))) for x in runs)


def translate_tags(parts: Sequence[Part], context: Context) -> Iterator[Part]:
    """Translates attributes, and makes one code of each element that is to stay as it is."""
    ends, root_lang, index = element_ends((x.kind, x.text) for x in parts), "", 0
    while index < len(parts):
        kind, source, name = parts[index]
        start, index = index, index + 1
        if kind not in (Kind.OPEN, Kind.EMPTY) or not (name[:1].isalpha() and source[0] == "<"):
            yield parts[start]
            continue
        lang = attributes(source).get("lang", "")
        is_root = name in ("html", "body")
        root_lang = lang if is_root and lang else root_lang
        is_foreign = lang and are_different(lang, root_lang)
        is_kept = not is_root and (is_foreign or is_notranslate(source))
        if not is_kept:
            sets_lang = name == "html" or bool(lang and root_lang)
            source = _translated_tag(source, name, sets_lang, context)
        if kind is Kind.OPEN and (is_kept or _VERBATIM.fullmatch(name)):
            # An element that is never closed ends at the next block.
            blocks = (at for at in range(index, len(parts)) if _is_block(parts[at]))
            index = ends[start] + 1 if start in ends else next(blocks, len(parts))
            kind = Kind.EMPTY if name in ("rp", "rt", "svg") else Kind.KEPT
            source += written(parts[start + 1 : index])
        yield Part(kind, source, name)


class _Tokeniser(HTMLParser):
    """Notes where each tag and each stretch of text starts, as (line, column, is it text)."""

    def __init__(self) -> None:
        super().__init__()
        self.starts = [(1, 0, True)]

    def handle_data(self, data: str) -> None:
        if not self.starts[-1][2]:
            self.starts.append((*self.getpos(), True))

    def _handle_tag(self, *_: object, **__: object) -> None:
        self.starts.append((*self.getpos(), False))

    handle_starttag = handle_startendtag = handle_endtag = _handle_tag
    handle_comment = handle_decl = handle_pi = unknown_decl = _handle_tag


def _parts(text: str, context: Context) -> Iterator[Part]:
    """Cuts a page into tags and text, which together are the page as it is written."""
    tokeniser, lines = _Tokeniser(), line_starts(text)
    # A last tag takes the place of `close`, which needs quadratic time for tags that never end.
    with contextlib.suppress(AssertionError):  # Raised for a declaration such as <![x.
        tokeniser.feed(text + "<end>")
    starts = [(lines[line - 1] + column, is_text) for line, column, is_text in tokeniser.starts]
    if starts[-1] != (len(text), False):
        line, column = tokeniser.getpos()
        line = tokeniser.starts[-1][0] if lines[line - 1] + column > len(text) else line
        raise context.error(line, "a tag, comment or script starts here and never ends")
    for (start, is_text), (end, _) in itertools.pairwise(starts):
        if not is_text:
            yield tag_part(text[start:end])
            continue
        for index, piece in enumerate(_TEMPLATE.split(text[start:end])):
            yield from [template_part(piece)] if index % 2 else wrapped_parts(piece, html.unescape)


def template_part(source: str) -> Part:
    """Returns the code for a template's expression, which is a word, or for its statement."""
    return Part(Kind.EMPTY, source, "br") if source.startswith("{%") else Part(Kind.KEPT, source)


def _translated_tag(tag: str, name: str, sets_lang: bool, context: Context) -> str:
    values, changes = attributes(tag), {}
    prose = list(_PROSE_ATTRIBUTES)
    if name == "meta" and _PROSE_META.fullmatch(values.get("name") or values.get("property", "")):
        prose.append("content")
    if name == "input" and values.get("type", "").lower() in ("submit", "reset", "button"):
        prose.append("value")
    if name in ("option", "optgroup", "track"):
        prose.append("label")
    for key in filter(values.get, prose):
        parts = wrapped_parts(values[key], html.unescape)
        result = context.translate(parts, escape_like(values[key], '&<>"'))
        if result is not parts:
            changes[key] = written(result)
    if sets_lang:
        changes |= {key: context.language() for key in ("lang", "xml:lang") if key in values}
        changes["lang"] = context.language()
        if (direction := _direction(changes["lang"])) != values.get("dir", "ltr").lower() != "auto":
            changes["dir"] = direction
    if name == "meta" and values.get("charset", "utf-8").lower() != "utf-8":
        changes["charset"] = "utf-8"
    if name == "meta" and values.get("http-equiv", "").lower() == "content-type":
        tag = re.sub(r"(?i)(?<=charset=)(?!utf-8)[\w-]+", "utf-8", tag)
    return with_attributes(tag, changes) if changes else tag


def _direction(language: str) -> str:
    try:
        return Locale.parse(language, sep="-").text_direction
    except (UnknownLocaleError, ValueError):
        return "ltr"


def _is_block(part: Part) -> bool:
    return part.kind is not Kind.TEXT and bool(_BLOCK.fullmatch(part.text))


def _runs(parts: Sequence[Part]) -> Iterator[Sequence[Part]]:
    """Splits a page into the pieces that are translated separately."""
    cuts = {0, len(parts)}
    cuts.update(cut for at, part in enumerate(parts) if _is_block(part) for cut in (at, at + 1))
    words = [at for at, part in enumerate(parts) if _has_words(part)]
    for before, after in itertools.pairwise(words):
        cuts.update(_cuts_between(parts, before, after))
    return (parts[start:end] for start, end in itertools.pairwise(sorted(cuts)))


def _has_words(part: Part) -> bool:
    is_text = part.kind is Kind.TEXT
    return part.kind is Kind.KEPT or (is_text and bool(re.search(r"[^\s|/·•»›>–—-]", part.text)))


def _cuts_between(parts: Sequence[Part], before: int, after: int) -> list[int]:
    """Separates adjacent items: two links, or <span>One</span><span>Two</span>."""
    between = range(before + 1, after)
    closed = {parts[at].text: at + 1 for at in between if parts[at].kind is Kind.CLOSE}
    opened = {parts[at].text: at for at in between if parts[at].kind is Kind.OPEN}
    if "a" in closed and "a" in opened:
        return [closed["a"], opened["a"]]
    touch = all(parts[at].kind is not Kind.TEXT for at in between)
    if closed and opened and touch and parts[after].text[:1].isupper():
        return [min(opened.values())]
    return []
