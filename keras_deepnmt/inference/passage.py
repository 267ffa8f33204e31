"""Real text above any runtime: a line becomes segments, and their hypotheses become the line."""

import itertools
import math
from collections.abc import Sequence

from keras_deepnmt.config import SearchConfig
from keras_deepnmt.inference.runtime import Alignment, Hypothesis, Runtime
from keras_deepnmt.inference.translation import UNTRANSLATED, Sentence, Translation, confidence
from keras_deepnmt.text.aligned_text import Attention
from keras_deepnmt.text.glossary import Glossary
from keras_deepnmt.text.masking import MaskedLine
from keras_deepnmt.text.patterns import ending
from keras_deepnmt.text.rules import TextRules, base_language
from keras_deepnmt.text.segment import Segment
from keras_deepnmt.text.sentences import UNSPACED_END, WIDE_END

Found = Sequence[Sequence[Hypothesis]]  # For each segment, best first.


class Passage:
    """One line on its way through a model. No step runs the model, so lines can share batches.

    Attributes:
        parts: the sentences that the model can read.
        segments: what the model must translate for them.
        problem: what is wrong with the line's markup, or "".
    """

    def __init__(
        self,
        line: str,
        rules: TextRules,
        input_type: str,
        glossary: Glossary | None = None,
        target_lang: str | None = None,
    ) -> None:
        self._line = masked = MaskedLine(line, input_type, rules.spans)
        self.problem, is_segment = masked.problem, input_type == "segment"
        entire = [(0, len(masked.text))] if line.strip() else []
        places = entire if is_segment else rules.sentences.places(masked.text)
        parts = [Segment(masked, x, rules, glossary, base_language(target_lang)) for x in places]
        self.parts = [part for part in parts if part.letters or is_segment]
        self._foreign = [part for part in parts if part.foreign and not part.letters]
        # With one segment for each line, an error can name its line.
        self.segments = [part.text for part in self.parts] or [""] * is_segment

    def assemble(self, found: Found, alignments: Sequence[Sequence[Alignment]]) -> Translation:
        """Returns the line, given each segment's hypotheses and, if needed, their alignments."""
        sentences = list(map(self._translated, self.parts, found, alignments))
        choices = [[each.text, *each.alternatives] for each in sentences]
        lines = [
            self._joined([texts[min(rank, len(texts) - 1)] for texts in choices])
            for rank in range(max(map(len, choices), default=1))
        ]
        sentences += map(self._copied, self._foreign)
        return Translation(lines[0], sorted(sentences, key=lambda each: each.start), lines[1:])

    def _translated(
        self, part: Segment, hypotheses: Sequence[Hypothesis], aligned: Sequence[Alignment]
    ) -> Sentence:
        attention, best = (Attention(*each[:3]) for each in aligned), hypotheses[0]
        texts = [part.finish(x.text, next(attention, None)) for x in hypotheses]
        share = part.letters / (part.letters + part.foreign) if part.foreign else 1
        place = part.start, part.end, self._line.line[part.start : part.end]
        return Sentence(
            *place,
            text=texts[0],
            confidence=share * confidence(best),
            finished=best.finished,
            alternatives=texts[1:],
            segment=part.text,
            score=best.score + math.log(share),
            terms=[term.text for term in part.terms],
        )

    def _copied(self, part: Segment) -> Sentence:
        place = part.start, part.end, self._line.line[part.start : part.end]
        text = self._line.copied(part.start, part.end)
        return Sentence(*place, text, 0.0, True, [], "", UNTRANSLATED, [])

    def _joined(self, texts: Sequence[str]) -> str:
        """Puts translations in the places of the segments. What lies between them stays."""
        line, parts, done = self._line, [""], 0
        for index, (part, text) in enumerate(zip(self.parts, texts, strict=True)):
            between = line.copied(done, part.start)
            gap = line.text[self.parts[index - 1].last : part.first] if index else None
            if gap == "" and not ending(UNSPACED_END, parts[-1]):
                between = f" {between}"
            elif gap and not gap.strip(" ") and ending(WIDE_END, parts[-1]):
                space = line.starts[part.first - len(gap)]
                between = line.copied(done, space) + line.copied(space, part.start).lstrip(" ")
            parts += [between, text]
            done = part.end
        return "".join([*parts, line.copied(done, len(line.line))])


def translate_passages(
    runtime: Runtime,
    passages: Sequence[Passage],
    segments: Sequence[Sequence[str]],
    config: SearchConfig,
    first_line: int,
) -> list[Translation]:
    """Searches for each passage's `segments` in shared batches, and aligns those that need it."""
    numbers = [number for number, own in enumerate(segments, first_line) for _ in own]
    results = iter(runtime.search([*itertools.chain(*segments)], config, None, numbers))
    found = [[next(results) for _ in own] for own in segments]
    places = [
        (line, index)
        for line, passage in enumerate(passages)
        for index, part in enumerate(passage.parts)
        if any(part.needs_attention(each.text) for each in found[line][index])
    ]
    aligned = runtime.align([segments[n][i] for n, i in places], [found[n][i] for n, i in places])
    by_place = dict(zip(places, aligned, strict=True))
    alignments = [
        [by_place.get((n, i), ()) for i in range(len(own))] for n, own in enumerate(found)
    ]
    return list(map(Passage.assemble, passages, found, alignments))
