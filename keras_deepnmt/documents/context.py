"""What the code for a format uses to translate its prose, and to put the results into the text.

The translator never sees a format's own syntax. Each inline code becomes a numbered tag in a line
of markup, and is written back exactly as it was in the source.
"""

import dataclasses
import html
import re
from collections.abc import Callable, Iterable, Sequence

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.documents.parts import (
    Escape,
    Part,
    escape_like,
    message_parts,
    partners,
    prose_extent,
    text_parts,
    visible,
    written,
)
from keras_deepnmt.formats.languages import language_of
from keras_deepnmt.text.markup import Kind

Edit = tuple[int, int, str]  # Where some text starts and ends, and what replaces it.

_TAG = re.compile(r'<var>(\d+)</var>|<\w+ id="(\d+)"/?>|</\w+>')
_FILE_NAME = re.compile(r"[\w./-]+\.[a-z][a-z0-9]{1,3}", re.A)


@dataclasses.dataclass(frozen=True)
class Context:
    """A document's name, its target language, and a function that translates a line of markup.

    What a format asks to have translated must not depend on earlier translations.
    """

    name: str
    target_lang: str | None
    translate_line: Callable[[str], str]

    def translate(self, parts: Sequence[Part], escape: Escape = str) -> Sequence[Part]:
        """Returns the translation of `parts`, or `parts` itself if nothing changes."""
        if not any(map(str.isalpha, visible(parts))):
            return parts
        start, end = prose_extent(parts)
        prose = parts[start:end]
        pairs = partners(prose)
        line = "".join(_markup(part, index, index in pairs) for index, part in enumerate(prose))
        translation = self.translate_line(line)
        pieces = _TAG.split(translation)
        if translation == line or not "".join(pieces[::3]).strip():
            return parts
        result = list(parts[:start])
        opened: list[int] = []
        for text, word, code in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
            result += text_parts(html.unescape(text), escape)
            index = int(word or code) if word or code else pairs[opened.pop()]
            if pairs.get(index, index) > index:
                opened.append(index)
            result.append(prose[index])
        return [*result, *text_parts(html.unescape(pieces[-1]), escape), *parts[end:]]

    def translate_message(self, message: str) -> str:
        """Returns the translation of a user interface's string, unless it is a file name."""
        if _FILE_NAME.fullmatch(message):
            return message
        return written(self.translate(message_parts(message), escape_like(message)))

    def error(self, line: int, cause: str) -> InputError:
        """Returns the error for a problem in a line of the document."""
        return InputError(f"{self.name}, line {line}: {cause}.")

    def language(self, declared: str | None = None) -> str:
        """Returns the target language's tag, for a document that must state it.

        Args:
            declared: the target language that a bilingual file names already.
        """
        if declared and self.target_lang and are_different(declared, self.target_lang):
            raise InputError(
                f"{self.name} is to be translated into {declared:.40},"
                f" but the model translates into {self.target_lang}."
            )
        tag = declared or self.target_lang
        if not tag:
            raise InputError(
                f"{self.name} must state its new language, which the model does not record."
                " Name it, as in --target_lang=de."
            )
        return re.sub(r"[\W_]", "-", tag.partition("@")[0])


def are_different(first: str, second: str) -> bool:
    """Says whether two tags name known and different languages, whatever their regions."""
    languages = {(language_of(tag) or "").partition("-")[0] for tag in (first, second)}
    return len(languages - {""}) == 2


def line_starts(text: str) -> list[int]:
    """Returns where each line starts, and then where the text ends."""
    return [0, *(match.end() for match in re.finditer("\n", text)), len(text)]


def spliced(text: str, edits: Iterable[Edit]) -> str:
    """Returns `text` after edits that do not overlap."""
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def _markup(part: Part, index: int, is_paired: bool) -> str:
    if part.kind is Kind.TEXT:
        return html.escape(part.text, quote=False)
    if part.kind is Kind.KEPT:
        return f"<var>{index}</var>"
    name = part.text if re.fullmatch("[a-z][a-z0-9]*", part.text) else "span"
    if not is_paired:
        return f'<{name} id="{index}"/>'
    return f'<{name} id="{index}">' if part.kind is Kind.OPEN else f"</{name}>"
