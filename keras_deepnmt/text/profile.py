"""Statistics of a model's training text, from which the rules of text processing are made."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import regex

from keras_deepnmt.text.patterns import NUMBER, QUOTES, SCRIPTS, SYMBOL, UNSPACED, number_key
from keras_deepnmt.vocab.vocabulary import Vocabulary

Pair = tuple[str, str]

SHORT_WORD = 4  # The most letters of an abbreviation that the corpus need not have shown.
SAMPLE_PAIRS = 40_000  # Enough to learn from. With half as many, a small corpus shows no names.
_PARENT_PAIRS = 20_000  # A parent's corpus is gone, and is taken to have had at least this many.
_STARTERS, _STAND_INS = 300, 6
_SHARED_NAMES = ("John", "Paris", "Taxi", "DJ", "Tom", "Google")

_WORD = regex.compile(rf"(?:[^\P{{L}}{UNSPACED}]\p{{M}}*)+")
_WORD_AND_STOP = regex.compile(rf"({_WORD.pattern})(\.(?= +[\p{{L}}\d])|\.(?=\W*$))?")
_MEASURE = regex.compile(rf"({NUMBER}) ?({_WORD.pattern})?")
_SYMBOL = regex.compile(SYMBOL)
_SCRIPT = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in SCRIPTS))


@dataclasses.dataclass(frozen=True)
class CorpusProfile:
    """Facts about the source side of a training corpus, which are stored with its model.

    >>> profile = CorpusProfile.learn([("I see Dr. Lee run.", "Ich sehe Dr. Lee rennen.")] * 5)
    >>> profile.scripts, profile.abbreviations, profile.short_words
    (('Latin',), ('Dr',), ('Lee', 'run', 'see'))

    Attributes:
        scripts: the names of its scripts, and the single letters of any that `SCRIPTS` lacks.
        cased_scripts: those that are normally in lower case. Cherokee, for one, is not.
        has_capitals: False if the text was lower-cased.
        capital_letters: the letters that are capitals when they are words, as English's "I".
        symbols: the symbols and quotation marks that are common in it.
        has_entities: whether it writes `&apos;` and `&quot;`, as Moses's tokeniser does.
        has_stops: whether most of its lines end in punctuation, which those of Thai do not.
        has_dialogue: whether its lines often start with a quotation mark.
        abbreviations: the words whose full stop is mostly inside a line.
        short_words: the words of up to `SHORT_WORD` letters that are not abbreviations.
        starters: the commonest first words of a line, other than names.
        names: words that are translated in one way only, each with that translation.
        digits: the most digits of the numbers that translations often copy.
        units: the words after which translations mostly have another number, as after "miles".
        longest: a number of characters that hardly any line exceeds.
    """

    scripts: tuple[str, ...]
    cased_scripts: tuple[str, ...]
    has_capitals: bool
    capital_letters: str = "I"
    symbols: str = ""
    has_entities: bool = False
    has_stops: bool = True
    has_dialogue: bool = False
    abbreviations: tuple[str, ...] = ()
    short_words: tuple[str, ...] = ()
    starters: tuple[str, ...] = ()
    names: tuple[Pair, ...] = (("John", "John"),)
    digits: int = 4
    longest: int = 500
    units: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls, pairs: Iterable[Pair], parent: "CorpusProfile | None" = None, new_target: bool = False
    ) -> "CorpusProfile":
        """Analyses raw sentence pairs.

        Args:
            pairs: a uniform sample of the corpus, of which the first `SAMPLE_PAIRS` are read.
            parent: the profile of the model that is fine-tuned, if its source language stays. All
                of it is kept. A few lines do not teach a model a script or a symbol, so the corpus
                adds only what would be common in the parent's too.
            new_target: whether the target language changes, and with it what is copied.
        """
        sample = list(itertools.islice(pairs, SAMPLE_PAIRS))
        sources = [source for source, _ in sample]
        weight = max(1, _PARENT_PAIRS / max(len(sample), 1)) if parent else 1
        lines = max(len(sample), 1) * weight
        words = [_WORD.findall(source) for source in sources]
        inner = Counter(word for line in words for word in line[1:])
        first = Counter(line[0] for line in words if line)
        symbols = Counter(symbol for line in sources for symbol in set(_SYMBOL.findall(line)))
        lengths = sorted(map(len, sources), reverse=True)[int(lines) // 1000 :] or [0]
        scripts, cased_scripts, has_capitals = _writing("".join(sources), weight)
        letters = sorted(w for w in inner if len(w) == 1 and _script(w) in cased_scripts)
        seen = [word for word, count in first.most_common() if count > 2 or weight == 1]
        starters = [word for word in seen if inner[word.lower()] >= inner[word]]

        def share(pattern: str) -> float:
            return sum(map(bool, map(regex.compile(pattern).search, sources))) / lines

        own = cls(
            scripts,
            cased_scripts,
            has_capitals,
            capital_letters="".join(w for w in letters if inner[w] > 4 + inner[w.lower()]),
            symbols="".join(sorted(x for x in symbols if symbols[x] > lines / 1000)),
            has_entities=share("&apos;|&quot;") > 0.001,
            has_stops=share(r"(?r)\p{P}\s*\Z") > 0.5,
            has_dialogue=share(f"^[{QUOTES}]") > 0.02,
            **_words_before_stops(sources),
            starters=tuple(starters[:_STARTERS]),
            names=_names(words, [_WORD.findall(target) for _, target in sample]) or cls.names,
            **_numbers(sample),
            longest=max(150, lengths[0] * 5 // 4),
        )
        if not parent:
            return own
        if new_target:
            parent = dataclasses.replace(parent, names=own.names, digits=own.digits, units=())
        # Where the two disagree, the parent is right.
        own = dataclasses.replace(
            own,
            cased_scripts=tuple(x for x in cased_scripts if x not in parent.scripts),
            has_capitals=has_capitals and weight == 1,
            abbreviations=tuple(x for x in own.abbreviations if x not in parent.short_words),
            short_words=tuple(x for x in own.short_words if x not in parent.abbreviations),
            names=(),
        )
        return cls(*map(_union, dataclasses.astuple(parent), dataclasses.astuple(own)))

    @classmethod
    def infer(cls, vocabulary: Vocabulary) -> "CorpusProfile":
        """Guesses from the source vocabulary, for a model that was stored without a profile."""
        special = {vocabulary.eos, *vocabulary.unknown_ids(), *vocabulary.forbidden()}
        ids = sorted(set(range(vocabulary.size)) - special)
        pieces = [piece for piece in vocabulary.pieces(ids) if not piece.startswith("<0x")]
        starts = [piece for piece in pieces if piece.startswith("▁")] or pieces
        words = dict.fromkeys(word for piece in starts if (word := piece.lstrip("▁")).isalpha())
        scripts, cased_scripts, has_capitals = _writing("".join(pieces))

        def strangeness(word: str) -> tuple[bool, bool]:
            spelling = vocabulary.encode(word)
            return vocabulary.unknown in spelling, len(spelling) > 1

        names = sorted((x if has_capitals else x.lower() for x in _SHARED_NAMES), key=strangeness)
        return cls(
            scripts,
            cased_scripts,
            has_capitals,
            # A vocabulary that both sides share cannot say whose its curly quotation marks are.
            symbols="".join(sorted(set(_SYMBOL.findall("".join(pieces))) - set("▁“”„«»"))),
            has_entities=any(piece.strip("▁&;") in ("apos", "quot") for piece in pieces),
            short_words=tuple(w for w in words if 1 < len(w) <= SHORT_WORD and not w.istitle()),
            starters=tuple(w for w in words if w.istitle() and w.lower() in words),
            names=tuple((name, name) for name in names),
        )

    def to_json(self) -> dict[str, Any]:
        """Returns what `from_json` reads."""
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "CorpusProfile":
        """Reverses `to_json`. Damaged content raises a `TypeError` or a `ValueError`."""
        profile = cls(**{name: _tuples(value) for name, value in dict(content).items()})
        for name, usual in vars(cls((), (), True)).items():
            if type(getattr(profile, name)) is not type(usual):
                raise TypeError(f"`{name}` has the wrong type.")
        scripts = (*profile.scripts, *profile.cased_scripts)
        words = (*profile.abbreviations, *profile.short_words, *profile.starters, *profile.units)
        stand_ins = (*(word for read, written in profile.names for word in (read, written)),)
        if not (
            all(name in SCRIPTS or (len(name) == 1 and name.isalpha()) for name in scripts)
            and all(map(_WORD.fullmatch, (*words, *stand_ins, *profile.capital_letters)))
            and profile.names
            and 1 <= profile.digits <= 9
        ):
            raise ValueError("the profile has an entry that no corpus gives.")
        return profile


def _union(old: Any, new: Any) -> Any:
    if isinstance(old, int):
        return max(old, new)
    both = dict.fromkeys(old + new)
    return "".join(both) if isinstance(old, str) else tuple(both)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value


def _script(letter: str) -> str:
    return match.lastgroup if (match := _SCRIPT.match(letter)) else letter


def _writing(text: str, weight: float = 1) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """Returns `scripts`, `cased_scripts` and `has_capitals`, for a corpus of `weight` texts."""
    letters, lower, upper = (Counter[str]() for _ in range(3))
    for letter, count in Counter(text).items():
        if letter.isalpha():
            script = _script(letter)
            letters[script] += count
            lower[script] += count * letter.islower()
            upper[script] += count * letter.isupper()
    rare = letters.total() * weight / 5000
    scripts = sorted(name for name in letters if letters[name] > rare or name not in SCRIPTS)
    cased = [name for name in scripts if lower[name] > upper[name]]
    has_capitals = not cased or sum(upper[name] for name in scripts) > rare
    return tuple(scripts), tuple(cased), has_capitals


def _words_before_stops(sources: Sequence[str]) -> dict[str, Any]:
    """Returns the `abbreviations` and the `short_words`."""
    bare, inside, last = (Counter[str]() for _ in range(3))
    for line in sources:
        for word, stop in (found := _WORD_AND_STOP.findall(line)):
            is_last = word == found[-1][0] and not line.rstrip(". ")[-1:].isdigit()
            (bare if not stop else last if is_last else inside)[word] += len(word) > 1
    abbreviations = {
        word for word in inside if inside[word] > max(len(word) // 3, 1, bare[word] + last[word])
    }
    complete = {word for word in bare + last if last[word] + bare[word] > 4 * (1 + inside[word])}
    return {
        "abbreviations": tuple(sorted(abbreviations)),
        "short_words": tuple(sorted(w for w in complete - abbreviations if len(w) <= SHORT_WORD)),
    }


def _copied(pairs: Iterable[Sequence[Sequence[str]]]) -> Counter[str]:
    """Counts the words that are on both sides of four in five of the pairs that have them."""
    sides = [(set(read), set(written)) for read, written in pairs if read or written]
    seen = Counter(itertools.chain(*(read | written for read, written in sides)))
    copied = Counter(itertools.chain(*(sorted(read & written) for read, written in sides)))
    return Counter({each: count for each, count in copied.items() if count >= 0.8 * seen[each]})


def _numbers(pairs: Sequence[Pair]) -> dict[str, Any]:
    """Returns the `digits` and the `units`."""
    found = [[*map(_MEASURE.findall, pair)] for pair in pairs if any(map(str.isdigit, pair[0]))]
    keys = [[[number_key(number) for number, _ in side] for side in pair] for pair in found]
    digits = Counter(sum(map(str.isdigit, number)) for number in _copied(keys).elements())
    votes = Counter(
        (unit, number_key(number) not in written and bool({*written} - {*read}))
        for (measures, _), (read, written) in zip(found, keys, strict=True)
        for number, unit in measures
    )
    return {
        "digits": max([2, *(count for count in range(7) if digits[count] >= 100)]),
        "units": tuple({x: 0 for x, _ in votes if x and votes[x, True] > max(2, votes[x, False])}),
    }


def _names(sources: Sequence[list[str]], targets: Sequence[list[str]]) -> tuple[Pair, ...]:
    """Returns words that are copied, capitalised ones first, or else names that are transcribed."""
    copied = _copied(zip(sources, targets, strict=True))
    words = [word for word, count in copied.most_common() if count >= 5 and 3 <= len(word) <= 7]
    # A model copies a word best if it has met it in many places: not "London", always after "in".
    neighbours = itertools.chain(*(itertools.pairwise(["", *line]) for line in sources))
    places = Counter(word for _, word in {x for x in neighbours if x[1] in copied})
    names = [(word, word) for word in sorted(words, key=lambda x: (x.islower(), -places[x]))]
    if len(names) < 3:
        names += _transcribed([*map(set, sources)], [set(line[1:]) for line in targets])
    return tuple(names[:_STAND_INS])


def _transcribed(sources: Sequence[set[str]], targets: Sequence[set[str]]) -> list[Pair]:
    """Returns the capitalised target words that come with one source word, and only with it."""
    read, written = (Counter(itertools.chain(*map(sorted, side))) for side in (sources, targets))
    names = []
    common = [word for word, count in written.most_common() if word.istitle() and count > 9]
    for name in common[:50]:
        lines = (source for source, target in zip(sources, targets, strict=True) if name in target)
        for word, count in Counter(itertools.chain(*map(sorted, lines))).most_common(1):
            if len(word) <= 7 and count >= 0.8 * max(read[word], written[name]):
                names.append((word, name))
    return names
