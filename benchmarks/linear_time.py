"""Checks that handling text and documents takes time linear in their size. No model runs.

An input 8 times as large takes 8 times as long if the work is linear, and 64 if it is quadratic.
"""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

import measuring
from keras_deepnmt import InputError, Vocabulary
from keras_deepnmt.data.tokenisers import Tokeniser
from keras_deepnmt.documents.document import Document
from keras_deepnmt.exporting.paragraphs import Paragraphs
from keras_deepnmt.inference.passage import Passage
from keras_deepnmt.text.rules import TextRules

# A line repeats one of these, each the start of some pattern.
LINES = [
    *"aA.<{}%& \u0301\u200d🐕。1「я",
    *(
        "a. ",
        "A dog runs. ",
        "a@",
        "a.b",
        "a-",
        "{a",
        "%(a",
        "www.",
        "http://(",
        "http://é/",
        "$t(",
    ),
    *("1,", "1 ", "1-", " 000", "+1 ", "&#", "&amp;", "__a", "} a", "{a, select, b ", ":a", "[1"),
    *("<a ", "<a b='", "<b>", "</b>", "<code>", "<!--", "<![CDATA[", '<a b="<a c=\'" d="\' '),
]
CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
XLIFF = '<xliff version="1.2"><file><body>', "</body></file></xliff>"
ANDROID = "<resources>", "</resources>"
# The input type, what repeats (with its number for #), and what comes before and after.
DOCUMENTS = [
    ("html", '<p class="a">A <b>black</b> dog number #\nruns to <a href="b">the sea</a>.</p>\n'),
    ("markdown", "A **black** dog number #\nruns to [the sea](b.md).\n\n"),
    ("srt", CUE + "A <i>black</i> dog number #\nruns\n\n" + CUE + "to the sea.\n\n"),
    ("po", 'msgid "A black dog number # runs to %s."\nmsgstr ""\n\n'),
    (
        "xliff",
        '<trans-unit id="#"><source>Dog # runs to <x id="1"/>.</source></trans-unit>',
        *XLIFF,
    ),
    ("json", '"key#": "A black dog number # runs to {name}.",\n', "{", '"a": ""}'),
    ("android", '<string name="a#">A <b>black</b> dog number # runs.</string>\n', *ANDROID),
    ("wrapped", "A black dog number #\nruns to the sea.\n\n"),
    # Malformed and extreme ones.
    *(("html", x) for x in ["<a ", "<b>a", "a</b>", "<!--", "<code>a", "{{a", "{% a", " ", "<"]),
    *(
        ("html", x)
        for x in ["{{{a}", "{{ '{' ", "{# a", "<% a", "<?php ", "<option>a", "<b dir=rtl>"]
    ),
    *(("html", x, "<a ", ">") for x in ["b=c ", " ", "b='", "/"]),
    *(("markdown", x) for x in ["- a\n", "<div>\n```\n```\n", "|a|b|\n|-|-|\n", "---\na", "> "]),
    *(("markdown", x * 500 + "\n\n") for x in ["[a", "*a ", "`a ``", "![", "$a ", "<a ", "&a"]),
    *(("srt", x) for x in [CUE + "a\n", CUE + "<i>" * 600 + "a\n\n", "\n", " "]),
    *(("json", x, '"', '"') for x in ["<a ", "<a>b", "$t(", "$a ", "\\n", "&a"]),
    *(
        ("json", x, '"', '"')
        for x in ["%s a", "%1", "://%2F", "{a,", "} a", "yy ", "a_", "a.", "'a"]
    ),
    ("json", '"#": "a",', '{"a":' * 99 + "{", '"a": ""' + "}" * 100),
    ("json", '"#_one": "a", "#_other": "b",', "{", '"a": ""}'),
    ("android", "<item>a #</item>", "<resources><array>", "</array><string>a</string></resources>"),
    ("android", '<plurals><item quantity="other">a #</item></plurals><string>a</string>', *ANDROID),
    ("markdown", "> ***\nb\n"),
    *(("html", x) for x in ["<script>", "<![CDATA[a>", "<a b=c", "</"]),
    *(("json", x) for x in ['\\"', "//"]),
    ("markdown", "- " * 50 + "a #\n"),
    ("markdown", ">" * 100 + " a\n" + "b\n" * 1000 + "\n"),
    *(("markdown", x * 500 + "\n\n") for x in ["a <a {{b}}", "a {% ", "[^a]: b\n"]),
    *(("po", x, 'msgid "a"\n', 'msgstr ""') for x in ['"a"\n', "\n", " "]),
    *(("android", x, "<resources><string>", "</string></resources>") for x in ["<b>a</b>", " "]),
    *(("wrapped", x) for x in ["a\n", " ", "> ", "-", "a", "a "]),
]

SIZES = 8000, 64_000


def line(unit: str, size: int) -> str:
    return f"a {unit * (size // len(unit))} a"


def document(case: tuple[str, ...], size: int) -> None:
    input_type, unit, before, after = (*case, "", "")[:4]
    body = "".join(unit.replace("#", str(number)) for number in range(size // len(unit) or 1))
    with contextlib.suppress(InputError):
        parsed = Document(before + body + after, input_type, target_lang="de")
        parsed.assemble(each + "!" for each in parsed.lines)


def worst(name: str, work: Callable[[Any, int], object], cases: Sequence[Any]) -> list[object]:
    """Returns the row of the case whose time grows most, and of the slowest."""

    def seconds(case: Any, size: int) -> float:
        start = time.process_time()
        work(case, size)
        return time.process_time() - start

    times = {x: [min(seconds(x, size) for _ in range(2)) for size in SIZES] for x in cases}
    ratios = {case: large / small for case, (small, large) in times.items()}
    steepest, slowest = max(cases, key=ratios.get), max(cases, key=lambda case: times[case][1])
    return [name, ratios[steepest], f"{steepest!r:.30}", times[slowest][1], f"{slowest!r:.30}"]


def main() -> None:
    measuring.parser(__doc__).parse_args()
    vocabulary = Vocabulary.learn(["A dog runs on the beach."] * 9, size=300)
    rules = TextRules(None, vocabulary)
    paragraphs = Paragraphs(rules, Tokeniser.of(vocabulary))

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
    def graph(text: tf.Tensor) -> object:  # What happens to a sentence is bounded by its length.
        return paragraphs.translate(
            text[None], lambda own, *_: {"translation": own, "score": tf.zeros(tf.shape(own))}
        )

    kinds = [
        ("Lines, in Python", lambda *case: Passage(line(*case), rules, "markup"), LINES),
        ("Lines, in a graph", lambda *case: graph(line(*case)), LINES),
        ("Documents", document, DOCUMENTS),
    ]
    with measuring.workspace():
        head = ["", "Largest ratio", "For", f"Most seconds for {SIZES[1]:,} characters", "For"]
        measuring.print_table(head, (worst(*each) for each in kinds))


if __name__ == "__main__":
    main()
