"""From lines to masked sentences and back, in a graph: as in `masking` and `sentences`."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_text as tf_text

from keras_deepnmt.data.tokenisers import Tokeniser
from keras_deepnmt.exporting.chunking import Outputs
from keras_deepnmt.exporting.strings import (
    CUT,
    count,
    ends,
    following,
    holds,
    joined,
    matches,
    previous,
    rewritten,
    split_around,
    starts,
)
from keras_deepnmt.inference.translation import UNTRANSLATED
from keras_deepnmt.text import sentences as rule
from keras_deepnmt.text.patterns import AND, MASKS, NAME, NOISE, RESERVED, SPACES
from keras_deepnmt.text.rules import TextRules
from keras_deepnmt.text.spans import JOINING_SIGN


class Paragraphs(tf.Module):
    """Applies `rules` to whole lines. `tokeniser` is the source's."""

    def __init__(self, rules: TextRules, tokeniser: Tokeniser) -> None:
        super().__init__()
        self.rules, self._tokeniser = rules, tokeniser
        splitter = rules.sentences
        lists = splitter.abbreviations, splitter.short_words, splitter.starters
        words = sorted({CUT}.union(*lists))  # A table cannot be empty.
        bits = [sum(2**n for n, each in enumerate(lists) if word in each) for word in words]
        self._lists = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(words, bits, tf.string, tf.int32), 0
        )

    def translate(self, text: tf.Tensor, translate: Callable[..., Outputs]) -> Outputs:
        """Returns the `translation` of each line, and the mean `score` of its sentences.

        Args:
            text: [batch].
            translate: gives both for masked sentences, given also their spans, which `CUT`
                separates, and the row of `text` that each is from.
        """
        masked, spans = self._masked(text)
        sentences, rows = self._split(masked)
        pieces = tf.reshape(tf.stack(_unframed(sentences, self.rules.sentences), 1), [-1])
        parts, owners, places = split_around(pieces, f"[{''.join(MASKS)}]")
        is_mask = places % 2 == 1
        own_spans = joined(spans, owners[is_mask], tf.size(pieces), CUT)[1::3]
        parts = tf.tensor_scatter_nd_update(parts, tf.where(is_mask), spans)
        copied = joined(parts, owners, tf.size(pieces))
        before, bodies, after = copied[::3], copied[1::3], copied[2::3]

        letters = tf.cast(count(pieces[1::3], r"\p{L}"), tf.float32)
        foreign = tf.cast(
            count(rewritten(own_spans, [(CUT, "")]), self.rules.spans.foreign_letter), tf.float32
        )
        read = letters > 0
        found = translate(pieces[1::3][read], own_spans[read], rows[read])
        bodies = tf.tensor_scatter_nd_update(bodies, tf.where(read), found["translation"])

        gap = previous(after, "") + before
        adjacent = read & (previous(tf.where(read, rows, -1), -1) == rows)
        closed = adjacent & matches(gap, " +") & ends(previous(bodies, ""), rule.WIDE_END)
        opened = adjacent & (gap == "") & ~ends(previous(bodies, ""), rule.UNSPACED_END)
        before = tf.where(closed, "", tf.where(opened, " ", before))
        after = tf.where(following(closed, False), "", after)
        lines = joined(tf.strings.join([before, bodies, after]), rows, tf.size(text))

        scores = found["score"] + tf.math.log((letters / (letters + foreign))[read])
        scores = tf.tensor_scatter_nd_update(0 * letters + UNTRANSLATED, tf.where(read), scores)
        counted = letters + foreign > 0
        has_any = tf.math.unsorted_segment_sum(letters + foreign, rows, tf.size(text)) > 0
        means = tf.math.unsorted_segment_mean(scores[counted], rows[counted], tf.size(text))
        score = tf.where(has_any | ~holds(lines, f"[^{SPACES}]"), means, UNTRANSLATED)
        return {"translation": lines, "score": score}

    def _masked(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the lines with a mask for each span, and all the spans in order."""
        text = rewritten(tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"), [RESERVED])
        text = tf_text.normalize_utf8(text, "NFC")
        parts, rows, places = split_around(text, self.rules.spans.pattern, r"\2\4", r"\1\3\5")
        spans, masks = parts[is_span := places % 2 == 1], NAME
        for pattern, mask in reversed(self.rules.spans.masks):
            masks = tf.where(matches(spans, pattern), mask, masks)
        is_spaced = ends(previous(parts, "")[is_span], " ") & starts(
            following(parts, "")[is_span], " "
        )
        masks = tf.where(is_spaced & matches(spans, JOINING_SIGN), AND, masks)
        parts = tf.tensor_scatter_nd_update(rewritten(parts, [NOISE]), tf.where(is_span), masks)
        return joined(parts, rows, tf.size(text)), spans

    def _split(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns what `SentenceSplitter.split` does, end to end, and the row of each sentence."""
        parts, rows = _cut(text, tf.range(tf.size(text)), rule.END)
        before, splitter = previous(parts, ""), self.rules.sentences
        last, first = _group(before, rule.LAST_WORD, r"\1\2"), _group(parts, rule.FIRST_WORD, r"\1")
        is_abbreviation, is_known, is_starter = (
            self._lists.lookup(word) // 2**n % 2 == 1 for n, word in enumerate([last, last, first])
        )
        continues = is_abbreviation | (matches(last, splitter.short) & ~is_known & ~is_starter)
        for end, start in splitter.exceptions:
            continues |= ends(before, end) & starts(parts, start)
        is_first = tf.cast(~continues | (previous(rows, -1) != rows), tf.int32)
        parts = joined(parts, tf.cumsum(is_first) - 1, tf.reduce_sum(is_first))
        rows = rows[is_first > 0]
        for pattern in rule.SHORTENERS:
            large = tf.where(tf.strings.length(parts) > rule.MAX_SENTENCE_TOKENS, parts, "")
            too_long = self._tokeniser.encode(large).row_lengths() > rule.MAX_SENTENCE_TOKENS
            too_long |= tf.strings.length(parts, "UTF8_CHAR") > splitter.longest
            parts, rows = _cut(parts, rows, pattern, too_long)
        return parts, rows


def _unframed(sentences: tf.Tensor, splitter: rule.SentenceSplitter) -> list[tf.Tensor]:
    """Returns what comes before each sentence's body, the body, and what comes after it."""
    length, bodies = tf.strings.length, sentences
    skipped = 0 * length(sentences)
    for pattern, opening, closing in splitter.frames:
        framed = matches(bodies, pattern)
        rest = tf.where(framed, rewritten(bodies, [(rf"\A(?:{opening})", "")]), bodies)
        skipped += length(bodies) - length(rest)
        bodies = tf.where(framed, rewritten(rest, [(rf"(?:{closing})\z", "")]), rest)
    after = tf.strings.substr(sentences, skipped + length(bodies), length(sentences))
    return [tf.strings.substr(sentences, 0 * skipped, skipped), bodies, after]


def _cut(
    text: tf.Tensor, rows: tf.Tensor, pattern: str, chosen: tf.Tensor | bool = True
) -> tuple[tf.Tensor, tf.Tensor]:
    """Cuts the `chosen` strings after each match. Returns the parts, none empty, and their rows."""
    marked = tf.where(chosen, rewritten(text, [(pattern, rf"\0{CUT}")]), text)
    parts = tf.compat.v1.strings.split(marked, CUT)
    kept = parts.values != ""
    return parts.values[kept], tf.gather(rows, parts.indices[:, 0][kept])


def _group(text: tf.Tensor, pattern: str, groups: str) -> tf.Tensor:
    return tf.where(matches(text, pattern), rewritten(text, [(rf"\A(?:{pattern})\z", groups)]), "")
