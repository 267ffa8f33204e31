"""What translating a line gives: its text, and each sentence with its place and confidence."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from keras_deepnmt.inference.runtime import Hypothesis

INPUT_TYPES = ("segment", "text", "markup")
DOUBTFUL = 0.5  # A confidence below which a sentence is worth a second look.


@dataclasses.dataclass(frozen=True)
class Sentence:
    """One sentence of a line, translated.

    Attributes:
        start: where it starts in the source line, in characters.
        end: where it ends.
        source: that part of the line.
        text: its translation.
        confidence: from 0 to 1, the geometric mean of the probabilities of the model's tokens.
        finished: False if search reached its length limit first.
        alternatives: the next best translations, with `n_best` above 1.
        segment: the text that the model read.
        score: that of the model's best hypothesis.
        terms: the glossary's target terms that were put into it.
    """

    start: int
    end: int
    source: str
    text: str
    confidence: float
    finished: bool
    alternatives: list[str]
    segment: str
    score: float
    terms: list[str]


@dataclasses.dataclass(frozen=True)
class Translation:
    """A line, translated.

    Attributes:
        text: the whole translation.
        sentences: those that the model translated, in order.
        alternatives: the line with each sentence's second best translation, and so on.
    """

    text: str
    sentences: list[Sentence]
    alternatives: list[str]

    @property
    def score(self) -> float:
        """The mean of the sentences' scores, or 0 if there are none."""
        return sum(each.score for each in self.sentences) / max(len(self.sentences), 1)

    @classmethod
    def of_segment(cls, line: str, hypotheses: Sequence[Hypothesis]) -> "Translation":
        """Returns the translation of a line that the model read whole and as it is."""
        texts = [each.text for each in hypotheses]
        whole = sentence(0, len(line), line, texts, hypotheses[0], line, [])
        return cls(texts[0], [whole] if line.strip() else [], texts[1:])


def sentence(
    start: int, end: int, source: str, texts: list[str], best: Hypothesis, segment: str, terms: Any
) -> Sentence:
    """Returns a `Sentence` with the translations `texts`, of which the first is from `best`."""
    marks = confidence(best), best.finished
    return Sentence(start, end, source, texts[0], *marks, texts[1:], segment, best.score, terms)


def confidence(hypothesis: Hypothesis) -> float:
    """Returns the geometric mean of the probabilities of a hypothesis's tokens."""
    return math.exp(hypothesis.log_prob / max(len(hypothesis.ids), 1))
