"""One sentence as a model reads it, and the way back from what the model writes."""

import functools
import html
import itertools
from collections.abc import Iterator, Sequence

import regex

from keras_deepnmt.text.real.capitals import in_capitals, is_title, normal_case
from keras_deepnmt.text.real.glossary import Glossary
from keras_deepnmt.text.real.markup import Kind
from keras_deepnmt.text.real.placing import AlignedText, Role, Span, has_numbers
from keras_deepnmt.text.real.view import OBJECT, View
from keras_deepnmt.text.real.weaving import weave
from keras_deepnmt.text.real.words import ALPHANUMERIC, NUMBER
from keras_deepnmt.text.vocabulary import Vocabulary

# Words that many languages share. A model attends sharply to one that it knows, and drops others.
_STAND_INS = ("Tom", "DJ", "Taxi", "Sam", "Obama", "Japan", "Paris", "Google")
_FIGURE = regex.compile(rf"(?P<number>{NUMBER})|(?!{OBJECT})[\p{{S}}&%§]")
_ALPHANUMERIC = regex.compile(ALPHANUMERIC)


class Segment:
    """The sentence `view.text[first:last]`, in normal case and with a word for each kept span.

    Attributes:
        text: what the model reads.
        start: where the sentence starts in the line.
        end: where it ends.
    """

    def __init__(
        self, view: View, first: int, last: int, vocabulary: Vocabulary, glossary: Glossary | None
    ) -> None:
        self._view, self.first, self.last = view, first, last
        self.start, self.end, marks = view.extent(first, last)
        text, is_real = view.text[first:last], view.input_type != "segment"
        self._shouted = is_real and in_capitals(text)
        terms = glossary.find(text, any_case=self._shouted) if glossary else []
        spans = [Span(Role.TERM, *term) for term in terms]
        if is_real:
            spans += _figures(text, spans, vocabulary)
        if self._shouted or (is_real and is_title(text)):
            text = normal_case(text, vocabulary)

        places = {mark: min(max(view.place(mark) - first, 0), len(text)) for mark in marks}
        kept = [at for mark, at in places.items() if mark.kind is Kind.KEPT]
        shown = _with_stand_ins(text, kept, vocabulary)
        spans = [Span(Role.STAND_IN, at, at + 1, shown[at].strip()) for at in kept] + spans
        moved = [0, *itertools.accumulate(map(len, shown))]
        self.text = "".join(shown)
        self._spans = [s._replace(start=moved[s.start], end=moved[s.end]) for s in spans]
        self._places = {
            mark: range(moved[at], moved[at + (mark.kind is Kind.KEPT)])
            for mark, at in places.items()
        }

    def needs_alignment(self, translation: str) -> bool:
        """Says whether `finish` must know where the model looked as it wrote `translation`."""
        if self._places or any(span.role is not Role.NUMBER for span in self._spans):
            return True
        return bool(self._spans) and not has_numbers(translation, [s.text for s in self._spans])

    def finish(self, translation: str | AlignedText) -> str:
        """Returns the model's translation with the sentence's terms, numbers, marks and case."""
        if isinstance(translation, str):
            return self._written(translation)
        translation.settle(self._spans)
        return weave(translation, self._view.line, self._places, self._written)

    def _written(self, text: str) -> str:
        text = text.upper() if self._shouted else text
        return html.escape(text, quote=False) if self._view.input_type == "markup" else text


def _figures(text: str, terms: Sequence[Span], vocabulary: Vocabulary) -> Iterator[Span]:
    """Yields the numbers outside `terms`, and the symbols that the model has no piece for."""
    for match in _FIGURE.finditer(text):
        if any(term.start < match.end() and match.start() < term.end for term in terms):
            continue
        if match["number"]:
            yield Span(Role.NUMBER, *match.span(), match[0])
        elif vocabulary.pieces(vocabulary.encode(match[0]))[-1].lstrip("▁") != match[0]:
            yield Span(Role.SYMBOL, *match.span(), match[0])


def _with_stand_ins(text: str, places: Sequence[int], vocabulary: Vocabulary) -> list[str]:
    """Returns the characters of `text`, with a word that it lacks at each of `places`."""
    shown = list(text)
    known = _by_familiarity(vocabulary) if places else ()
    words = [word for word in known if word not in text][:3] or known[:1]
    for at, word in zip(places, itertools.cycle(words)):
        shown[at] = word
        if at and _ALPHANUMERIC.match(shown[at - 1][-1]):
            shown[at - 1] += " "
        if _ALPHANUMERIC.match(text[at + 1 : at + 2]):
            shown[at] += " "
    return shown


@functools.lru_cache(maxsize=8)
def _by_familiarity(vocabulary: Vocabulary) -> Sequence[str]:
    def strangeness(word: str) -> tuple[bool, int]:
        ids = vocabulary.encode(word)
        return vocabulary.unknown in ids, len(ids)

    return sorted(_STAND_INS, key=strangeness)
