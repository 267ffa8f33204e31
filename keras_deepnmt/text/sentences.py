"""Where sentences end.

The rule is a few patterns, in the syntax that the `regex` module and TensorFlow's RE2 share, so
that `graph_sentences` applies the very same ones. Text is cut after every `END`; a cut is undone
where one of `EXCEPTIONS` holds; and what is still too long is cut again by each of `SHORTENERS`.
"""

import itertools
from collections.abc import Iterator

import regex

# No vocabulary makes more tokens of a text than it has bytes, plus one, so search cuts nothing.
MAX_SENTENCE_BYTES = 500

LINE_BREAKS = "\n\v\f\r\x1c-\x1e\x85\u2028\u2029"
_BLANKS = "\t \u1680\u2000-\u200a\u205f\u3000"  # No-break spaces end no sentence.
SPACE = f"[{_BLANKS}{LINE_BREAKS}\xa0\u202f]"
_BLANK = f"[{_BLANKS}]"
_CLOSER = "[\"'’”“‘»«›)\\]」』）】》]"
_OPENER = "[\"'‘“„«‹(\\[]"
_WORD_START = r"(?:^|[^\p{L}\p{M}\p{N}'’])"

END = (
    f"[.!?…؟۔։።।॥။។](?:[ \xa0\u202f]»|{_CLOSER}{{0,4}}){_BLANK}{SPACE}*"
    f"|[。！？｡]+[’”)」』）】》]*{SPACE}*"
    f"|[{LINE_BREAKS}]{SPACE}*"
)

_TITLES = (
    "mr|mrs|ms|messrs|dr|prof|st|mt|ft|rev|gen|gov|sen|rep|lt|col|sgt|capt|cmdr|vs|cf|approx"
    "|hr|bzw|ca|vgl|ggf|evtl|inkl|sog|bspw|mio|mrd|mme|mlle|sra|srta|dott|ing|mgr|např|tzv|ул|им"
)
_BEFORE_NUMBERS = (
    "no|nos|nr|fig|figs|vol|pp|art|ch|sec|eq|ver|tel|abs|abb|kap"
    "|jan|feb|mar|apr|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez"
)
_BEFORE_ORDINALS = "am|im|vom|zum|zur|beim|der|die|das|den|dem|des|ihre[mnrs]?|seine[mnrs]?"
_MONTHS = "Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
_STOP = rf"\.{_BLANK}+"

# Pairs of how the text before a cut ends and how the text after it starts.
EXCEPTIONS = (
    (
        f"[^{LINE_BREAKS}{_BLANKS}。！？｡]{_BLANK}+",
        rf"{_OPENER}?\p{{Ll}}|[,;:.»]",
    ),  # "Stop!" he said.
    (rf"{_WORD_START}(?i:{_TITLES}){_STOP}", ""),
    (rf"(?:^|[ .(\xa0])\p{{L}}{_STOP}", ""),  # J. Smith, U.S. Army, z. B. Hunde
    (rf"{_WORD_START}(?i:{_BEFORE_NUMBERS}){_STOP}", "[0-9]"),
    (rf"{_WORD_START}(?i:{_BEFORE_ORDINALS}) [0-9]{{1,3}}{_STOP}", ""),  # im 19. Jahrhundert
    (rf"{_WORD_START}[0-9]{{1,2}}{_STOP}", f"(?:{_MONTHS})"),
    ("[。！？｡][’”)」』）】》]+", r"[\p{Hiragana}、。，]"),  # 「行こう。」と言った。
)

SHORTENERS = (
    f"(?s:.{{60,}}?)(?:[,;:–—،]{SPACE}+|[、，；：]|$)",  # At the end of a clause.
    f"(?s:.{{1,120}}$|.{{1,120}}{SPACE}|.{{120}})",  # Failing that, at a space or anywhere.
)

_END = regex.compile(END)
_EXCEPTIONS = [
    (regex.compile(before, regex.REVERSE), regex.compile(after)) for before, after in EXCEPTIONS
]
_SHORTENERS = [regex.compile(pattern) for pattern in SHORTENERS]


def split_sentences(text: str) -> list[str]:
    """Cuts `text` into sentences, each with the space after it, so that they add up to `text`.

    >>> split_sentences("Dr. Lee paid 3.50. Was it enough?")
    ['Dr. Lee paid 3.50. ', 'Was it enough?']
    """
    sentences = _whole_sentences(text)
    for pattern in _SHORTENERS:
        sentences = [
            part
            for each in sentences
            for part in (_cut(each, pattern) if _too_long(each) else [each])
        ]
    return sentences


def count_sentences(text: str) -> int:
    """Returns how many sentences `text` holds, however long they are."""
    return sum(not each.isspace() for each in _whole_sentences(text))


def _whole_sentences(text: str) -> list[str]:
    parts = list(_cut(text, _END))
    groups = [parts[:1]]
    for before, after in itertools.pairwise(parts):
        if any(ending.match(before) and start.match(after) for ending, start in _EXCEPTIONS):
            groups[-1].append(after)
        else:
            groups.append([after])
    return ["".join(group) for group in groups if group]


def _too_long(sentence: str) -> bool:
    return len(sentence.encode(errors="replace")) > MAX_SENTENCE_BYTES


def _cut(text: str, pattern: regex.Pattern[str]) -> Iterator[str]:
    """Yields the parts of `text` that end where a match does, and the rest."""
    ends = [0, *(match.end() for match in pattern.finditer(text)), len(text)]
    return (text[start:end] for start, end in itertools.pairwise(ends) if start < end)
