"""The words of the synthetic English–German grammar."""

from typing import NamedTuple


class Noun(NamedTuple):
    english: tuple[str, str]  # singular, plural
    german: tuple[str, str]
    gender: str  # "m", "f" or "n"


class Verb(NamedTuple):
    """In the past tense, where English does not show the subject's number and German does."""

    english: str
    german: tuple[str, str]  # singular, plural
    case: str | None  # of its object, if it takes one


NOUNS = (
    Noun(("dog", "dogs"), ("Hund", "Hunde"), "m"),
    Noun(("man", "men"), ("Mann", "Männer"), "m"),
    Noun(("bird", "birds"), ("Vogel", "Vögel"), "m"),
    Noun(("king", "kings"), ("König", "Könige"), "m"),
    Noun(("friend", "friends"), ("Freund", "Freunde"), "m"),
    Noun(("cat", "cats"), ("Katze", "Katzen"), "f"),
    Noun(("woman", "women"), ("Frau", "Frauen"), "f"),
    Noun(("mouse", "mice"), ("Maus", "Mäuse"), "f"),
    Noun(("cow", "cows"), ("Kuh", "Kühe"), "f"),
    Noun(("child", "children"), ("Kind", "Kinder"), "n"),
    Noun(("horse", "horses"), ("Pferd", "Pferde"), "n"),
    Noun(("pig", "pigs"), ("Schwein", "Schweine"), "n"),
)
VERBS = (
    Verb("slept", ("schlief", "schliefen"), None),
    Verb("laughed", ("lachte", "lachten"), None),
    Verb("danced", ("tanzte", "tanzten"), None),
    Verb("saw", ("sah", "sahen"), "accusative"),
    Verb("chased", ("jagte", "jagten"), "accusative"),
    Verb("found", ("fand", "fanden"), "accusative"),
    Verb("loved", ("liebte", "liebten"), "accusative"),
    Verb("helped", ("half", "halfen"), "dative"),
    Verb("followed", ("folgte", "folgten"), "dative"),
)
ADJECTIVES = (
    ("small", "klein"),
    ("big", "groß"),
    ("young", "jung"),
    ("tired", "müd"),
    ("wild", "wild"),
)
PLACES = (("there", "dort"), ("outside", "draußen"))
PREPOSITIONS = (
    ("beside", "neben", "dative"),
    ("behind", "hinter", "dative"),
    ("without", "ohne", "accusative"),
)

# By case, for masculine, feminine, neuter and plural.
COLUMNS = ("m", "f", "n", "plural")
DEFINITE = {
    "nominative": ("der", "die", "das", "die"),
    "accusative": ("den", "die", "das", "die"),
    "dative": ("dem", "der", "dem", "den"),
}
INDEFINITE = {
    "nominative": ("ein", "eine", "ein", "einige"),
    "accusative": ("einen", "eine", "ein", "einige"),
    "dative": ("einem", "einer", "einem", "einigen"),
}
RELATIVE = {**DEFINITE, "dative": ("dem", "der", "dem", "denen")}
ENDINGS_AFTER_DEFINITE = {
    "nominative": ("e", "e", "e", "en"),
    "accusative": ("en", "e", "e", "en"),
    "dative": ("en", "en", "en", "en"),
}
ENDINGS_AFTER_INDEFINITE = {
    "nominative": ("er", "e", "es", "e"),
    "accusative": ("en", "e", "es", "e"),
    "dative": ("en", "en", "en", "en"),
}
