"""Real text above any runtime: a line becomes segments, and their hypotheses become the line."""

from collections.abc import Mapping, Sequence

from keras_deepnmt.inference.runtime import Alignment, Hypothesis
from keras_deepnmt.inference.translation import Sentence, Translation, confidence
from keras_deepnmt.text.aligned_text import Attention
from keras_deepnmt.text.glossary import Glossary
from keras_deepnmt.text.masking import MaskedLine
from keras_deepnmt.text.patterns import ending
from keras_deepnmt.text.rules import TextRules
from keras_deepnmt.text.segment import Segment
from keras_deepnmt.text.sentences import UNSPACED_END

Found = Sequence[Sequence[Hypothesis]]  # For each segment, best first.


class Passage:
    """One line on its way through a model. No step runs the model, so lines can share batches.

    Search for `segments`, align the hypotheses of those that `to_align` names, and `assemble`.

    Attributes:
        segments: what the model must translate.
        problem: what is wrong with the line's markup, or "".
    """

    def __init__(
        self, line: str, rules: TextRules, input_type: str, glossary: Glossary | None = None
    ) -> None:
        self._line = masked = MaskedLine(line, input_type, rules.spans)
        whole = [(0, len(masked.text))] if line.strip() else []
        places = whole if input_type == "segment" else rules.sentences.places(masked.text)
        self._segments = [Segment(masked, *place, rules, glossary) for place in places]
        self.segments = [segment.text for segment in self._segments]
        if input_type == "segment":  # One for each line, so that an error can name its line.
            self.segments = self.segments or [""]
        self.problem = masked.problem

    def to_align(self, found: Found) -> list[int]:
        """Returns the indices of the segments whose hypotheses `assemble` needs aligned."""
        return [
            index
            for index, (segment, hypotheses) in enumerate(zip(self._segments, found, strict=False))
            if any(segment.needs_attention(each.text) for each in hypotheses)
        ]

    def assemble(self, found: Found, alignments: Mapping[int, Sequence[Alignment]]) -> Translation:
        """Returns the line, given each segment's hypotheses and the alignments asked for."""
        sentences, choices = [], []
        for index, (segment, hypotheses) in enumerate(zip(self._segments, found, strict=False)):
            looks = [Attention(*each[:3]) for each in alignments.get(index, ())]
            texts = [
                segment.finish(each.text, looks[rank] if looks else None)
                for rank, each in enumerate(hypotheses)
            ]
            best = hypotheses[0]
            sentence = Sentence(
                segment.start,
                segment.end,
                self._line.line[segment.start : segment.end],
                texts[0],
                confidence(best),
                best.finished,
                alternatives=texts[1:],
                segment=segment.text,
                score=best.score,
                terms=[term.text for term in segment.terms],
            )
            sentences.append(sentence)
            choices.append(texts)
        lines = [
            self._joined([texts[min(rank, len(texts) - 1)] for texts in choices])
            for rank in range(max(map(len, choices), default=1))
        ]
        return Translation(lines[0], sentences, lines[1:])

    def _joined(self, texts: Sequence[str]) -> str:
        """Puts translations in the places of the segments. What lies between them stays."""
        line, parts, done = self._line, [], 0
        firsts = {segment.first for segment in self._segments}
        for segment, text in zip(self._segments, texts, strict=True):
            parts += [line.visible(done, segment.start), text]
            done = segment.end
            if segment.last in firsts and not ending(UNSPACED_END, text):
                parts.append(" ")
        return "".join([*parts, line.visible(done, len(line.line))])
