"""The inside of a Markdown paragraph: emphasis, links, code and escapes."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from keras_deepnmt.documents import html
from keras_deepnmt.documents.context import Context
from keras_deepnmt.documents.parts import Escape, Part, join_lines, tag_part, written
from keras_deepnmt.text.markup import Kind

Rule = Callable[[StateInline, bool], bool]

_ATTRIBUTES = r"\{[:#.][^{}]*+\}"
# What other dialects add: templates, attributes, footnotes, wiki links and formulas.
_EXTENSION = re.compile(
    rf"(?P<point>{_ATTRIBUTES}|\[\^[^\s\[\]]++\])|{html.TEMPLATE}|\[\[[^\[\]]++\]\]"
    r"|\$\$[^$]++\$\$|\$(?![\s{])[^$]++(?<!\s)\$(?![\w{])"
)
_OWN_ATTRIBUTES = re.compile(f"(?:{_ATTRIBUTES})?")
_TEMPLATE_TARGET = re.compile(rf"(?<=\]\()(?:{html.TEMPLATE})")
_GUARDED_SPACE = "\ufdd0"  # A noncharacter. A link's target may hold no space, but a template may.
_HARD_BREAK = re.compile(r"(  \n|\\\n)")
_EMPHASIS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}


def translate_inline(source: str, references: dict[str, Any], context: Context) -> str:
    """Returns the translation of a paragraph, whose only line breaks are then the hard ones."""
    pieces = _HARD_BREAK.split(source)
    pieces[::2] = map(join_lines, pieces[::2])
    text = _TEMPLATE_TARGET.sub(lambda x: x[0].replace(" ", _GUARDED_SPACE), "".join(pieces))
    tokens = _tokens(text, references)
    parts = list(html.translate_tags(list(_parts(tokens, context)), context))
    result = context.translate(parts, _escape(tokens))
    new = written(result)
    if new == text:
        return source
    if _count_emphases(_tokens(new, references)) != _count_emphases(tokens):
        new = "".join(map(_as_html, result))  # Markdown sees no emphasis in _a_b or **"a"**b.
    return new.replace(_GUARDED_SPACE, " ")


def _extension(state: StateInline, silent: bool) -> bool:
    if not (match := _EXTENSION.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("point" if match["point"] else "template", "", 0).meta["source"] = match[0]
    state.pos = match.end()
    return True


def _keeping_source(rule: Rule) -> Rule:
    """Wraps a parser's rule so that its token also records its source text."""

    def keeping(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) > count:
            token, label = state.tokens[-1], ""
            if token.type in ("link_close", "image") and token.markup != "autolink":
                start += token.type == "image"
                end = state.md.helpers.parseLinkLabel(state, start)
                start, label = end, state.src[start : end + 1]
            source = state.src[start : state.pos]
            # The text of [this] or [this][] is also the name of its target.
            source = "]" + label if source in ("]", "][]") else source
            own = _OWN_ATTRIBUTES.match(state.src, state.pos, state.posMax)
            token.meta["source"] = source + (own[0] if own else "")
            state.pos = own.end() if own else state.pos
        return True

    return keeping


_INLINE = MarkdownIt("commonmark").enable("strikethrough").disable("text_join")
_INLINE.inline.ruler.before("link", "extension", _extension)
_INLINE.inline.ruler.at("backticks", _keeping_source(rules_inline.backtick))
_INLINE.inline.ruler.at("link", _keeping_source(rules_inline.link))
_INLINE.inline.ruler.at("image", _keeping_source(rules_inline.image))
_INLINE.inline.ruler.at("autolink", _keeping_source(rules_inline.autolink))
_INLINE.inline.ruler.at("newline", _keeping_source(rules_inline.newline))


def _tokens(text: str, references: dict[str, Any]) -> list[Token]:
    return _INLINE.parseInline(text, references)[0].children or []


def _parts(tokens: Sequence[Token], context: Context) -> Iterator[Part]:
    stream = iter(tokens)
    for token in stream:
        source = token.meta.get("source", "")
        match token.type:
            case "text":
                yield Part(Kind.TEXT, token.content, token.content)
            case "text_special":
                yield Part(Kind.TEXT, token.markup, token.content)
            case "hardbreak" | "softbreak":
                yield Part(Kind.EMPTY, "  \n" if source else "\\\n", "br")
            case "html_inline":
                yield tag_part(token.content)
            case "link_open" if token.markup == "autolink":
                next(stream)
                yield Part(Kind.KEPT, next(stream).meta["source"])
            case "link_open":
                yield Part(Kind.OPEN, "[", "a")
            case "link_close":
                yield Part(Kind.CLOSE, source, "a")
            case "image":
                words = token.children or []
                alt = written(context.translate(list(_parts(words, context)), _escape(words)))
                yield Part(Kind.EMPTY, f"![{alt}{source}", "img")
            case "point":
                yield Part(Kind.EMPTY, source)
            case "template":
                yield html.template_part(source)
            case "code_inline":
                yield Part(Kind.KEPT, source)
            case _:
                kind = Kind.OPEN if token.nesting > 0 else Kind.CLOSE
                yield Part(kind, token.markup, _EMPHASIS[token.markup])


def _escape(tokens: Sequence[Token]) -> Escape:
    """Escapes what the source did, and any special character that the source does not have."""
    bare = {character for token in tokens if token.type == "text" for character in token.content}
    spellings = {special: "\\" + special for special in r"\`*_[]<~" if special not in bare}
    spellings |= {x.content: x.markup for x in tokens if x.type == "text_special"}
    table = {ord(c): new for c, new in spellings.items() if len(c) == 1 and c not in ". -"}
    return lambda text: text.translate(table)


def _count_emphases(tokens: Sequence[Token]) -> int:
    return sum(token.nesting > 0 and token.markup in _EMPHASIS for token in tokens)


def _as_html(part: Part) -> str:
    if part.kind is Kind.TEXT or part.source not in _EMPHASIS:
        return part.source
    return f"<{part.text}>" if part.kind is Kind.OPEN else f"</{part.text}>"
