"""Real text above any runtime: a line becomes segments, and their hypotheses become the line."""

from collections.abc import Mapping, Sequence

from keras_deepnmt.inference.runtime import Alignment, Hypothesis
from keras_deepnmt.inference.translation import Sentence, Translation, confidence
from keras_deepnmt.text.glossary import Glossary
from keras_deepnmt.text.sentences import split_sentences
from keras_deepnmt.text.vocabulary import Vocabulary


class Passage:
    """One line on its way through a model. No step runs the model, so callers batch as they like.

    Attributes:
        segments: what the model must translate.
        problem: what is wrong with the line's markup, or "".
    """

    def __init__(
        self,
        line: str,
        source: Vocabulary,
        target: Vocabulary,
        input_type: str = "text",
        glossary: Glossary | None = None,
    ) -> None:
        self._line, self._places, start = line, [], 0
        for part in [line] if input_type == "segment" else split_sentences(line):
            if part.strip():
                self._places.append((start, start + len(part.rstrip())))
            start += len(part)
        self.segments = [line[start:end] for start, end in self._places]
        self.problem = ""

    def to_align(self, found: Sequence[Sequence[Hypothesis]]) -> list[int]:
        """Returns the indices of the segments whose hypotheses `assemble` needs aligned."""
        return []

    def assemble(
        self, found: Sequence[Sequence[Hypothesis]], alignments: Mapping[int, Sequence[Alignment]]
    ) -> Translation:
        """Returns the line, given each segment's hypotheses and the alignments asked for."""
        sentences, text, done = [], "", 0
        for (start, end), (best, *others) in zip(self._places, found, strict=True):
            rest = [each.text for each in others]
            source = self._line[start:end]
            sentences.append(
                Sentence(start, end, source, best.text, confidence(best), best.finished, rest)
            )
            text, done = text + self._line[done:start] + best.text, end
        return Translation(text + self._line[done:], sentences, [])
