"""CommonMark with tables, and the front matter and directives of site generators."""

import bisect
import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.documents import html
from keras_deepnmt.documents.context import Context, Edit, line_starts, spliced
from keras_deepnmt.documents.markdown_inline import translate_inline

Span = tuple[int, int]

MAX_PARAGRAPH = 50_000  # Characters. The parser's time grows faster than a paragraph does.

_FENCE = re.compile(r"[ \t>]*+(?:```|~~~)")
_RAW_HTML = re.compile(r"<(?:!|\?|pre|script|style|textarea)", re.I)
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?!\n)(?:.*\n)*?(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
# Lines that CommonMark takes for prose, and that other dialects give a meaning.
_DIRECTIVE = re.compile(
    rf"\{{[:#.][^{{}}]*+\}}|{html.TEMPLATE}|(?::::|!!!|\?\?\?|\$\$).*|\[!\w+\]|\[+_?TOC_?\]+"
    r"|</?(?:div|section|details|span markdown)\b[^<>]*+>"
)
# What starts a footnote, a task or a definition.
_MARKER = re.compile(r"\[\^[^\s\[\]]++\]:\s*|\[[ xX]\]\s+|:\s+")
_BLOCK_START = re.compile(r"(?m)^(\d{1,9}(?=[.)](?:\s|$))|(?=[-+*]\s|#+\s|>))")


def _html_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Ends HTML at a code fence, as other dialects do. CommonMark waits for an empty line."""
    fences = state.env["fences"]
    following = bisect.bisect(fences, line)
    if not _RAW_HTML.match(state.src, state.bMarks[line] + state.tShift[line]):
        end = min([end, *fences[following : following + 1]])
    return html_block(state, line, end, silent)


_BLOCKS = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable("inline")
_BLOCKS.block.ruler.at("html_block", _html_block, {"alt": ["paragraph", "reference", "blockquote"]})


def translate(text: str, context: Context) -> str:
    """Returns the text with its prose translated, each paragraph on one line."""
    skipped = match.end() if (match := _FRONT_MATTER.match(text)) else 0
    body = "\n" * text.count("\n", 0, skipped) + text[skipped:]
    fences = [number for number, line in enumerate(body.split("\n")) if _FENCE.match(line)]
    references: dict[str, Any] = {"fences": fences}  # The parser adds the targets of links.
    tokens, lines = _BLOCKS.parse(body, references), line_starts(text)
    edits, done = [], 0
    for index, token in enumerate(tokens):
        if token.type not in ("inline", "html_block") or not token.map:
            continue
        parent = tokens[index - 1].type if token.type == "inline" else ""
        in_cell = parent in ("th_open", "td_open")
        content = token.content.replace("|", r"\|") if in_cell else token.content
        spans = list(_line_spans(text, content, max(done, lines[token.map[0]])))
        if not spans:
            continue
        done = spans[-1][1]
        if not parent and "markdown=" not in content.partition("\n")[0]:
            with contextlib.suppress(InputError):  # A tag may end in a later block.
                new = html.translate(content.strip(), context)
                if new != content.strip():
                    edits.append(_edit(text, spans, new))
            continue
        if len(content) > MAX_PARAGRAPH:
            cause = f"a paragraph has over {MAX_PARAGRAPH:,} characters"
            raise context.error(token.map[0] + 1, cause)
        for run in _runs(text, spans):
            source = "\n".join(text[start:end] for start, end in run).rstrip()
            source = source.replace(r"\|", "|") if in_cell else source
            new = translate_inline(source, references, context)
            if new != source:
                new = new.replace("|", r"\|") if in_cell else new
                new = _BLOCK_START.sub(r"\1\\", new) if parent == "paragraph_open" else new
                edits.append(_edit(text, run, new))
    return spliced(text, edits)


def _line_spans(text: str, content: str, start: int) -> Iterator[Span]:
    """Finds the lines of a block's content, which the parser gives without their indents."""
    for line in filter(None, map(str.lstrip, content.split("\n"))):
        start = text.index(line, start)
        yield start, start + len(line)
        start += len(line)


def _runs(text: str, spans: Sequence[Span]) -> list[list[Span]]:
    """Groups a paragraph's lines between its directives, and leaves out those and formulas."""
    runs: list[list[Span]] = [[]]
    in_formula = False
    for start, end in spans:
        line = text[start:end].rstrip()
        if in_formula or _DIRECTIVE.fullmatch(line):
            in_formula ^= line.count("$$") == 1
            runs.append([])
        elif marker := _MARKER.match(line):
            runs.append([(start + marker.end(), end)])
        else:
            runs[-1].append((start, end))
    return [run for run in runs if run]


def _edit(text: str, spans: Sequence[Span], new: str) -> Edit:
    """Replaces some lines. Any further line is indented to stay in its list item or quotation."""
    start = spans[0][0]
    if "\n" in new:
        indent = re.sub(r"[^>\t]", " ", text[text.rfind("\n", 0, start) + 1 : start])
        new = new.replace("\n", "\n" + indent)
    return start, start + len(text[start : spans[-1][1]].rstrip()), new
