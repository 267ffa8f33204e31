"""The rules by which a pair is dropped from a corpus."""

import string
import unicodedata

import numpy as np
import regex

from keras_deepnmt.formats.languages import script_of

_IGNORED = (string.punctuation + string.whitespace).encode()
_IGNORED_BEYOND_ASCII = regex.compile(r"[[\p{P}\p{Z}\p{Cf}\p{Sk}ʼ]--\p{ASCII}]+", regex.V1)
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_FEWEST_WORDS = 3  # A shorter phrase may differ from its translation only in case or punctuation.
# ISO 15924 has codes for mixtures and styles, which are not scripts to Unicode.
_MIXTURES = {"Jpan": "Hani Hira Kana", "Kore": "Hang Hani", "Hans": "Hani", "Hant": "Hani"}
_HAN = regex.compile(r"\p{Han}+")
_NUMBER = regex.compile(r"[^\p{L}\d]*+\d\P{L}*+")

_FEWEST_PAIRS = 20  # Fewer say too little about what ratio is usual.
_PADDING = 5  # Added to both lengths, since the ratios of short pairs vary the most.
_DEVIATIONS = 3
_FACTORS = (1.75, 2.25)  # However even or uneven the corpus is, the limit lies between these.


def sentence_key(text: str) -> bytes:
    """Returns a key that ignores a sentence's case, spaces and punctuation."""
    if not text.isascii():  # NFKC makes full-width letters and ligatures plain.
        text = text.encode().translate(None, _IGNORED).decode()
        bare = text if text.isalnum() else _IGNORED_BEYOND_ASCII.sub("", text)  # The slow part.
        text = unicodedata.normalize("NFKC", bare)
    return text.casefold().encode().translate(None, _IGNORED)


def is_copy(source: str, target: str) -> bool:
    """Says whether a target with the same key as its source is untranslated. "Hotel" is not."""
    return source == target or len(_WORD.findall(source)) >= _FEWEST_WORDS


class Script:
    """The letters of a language. One that Unicode's CLDR does not know may have any."""

    def __init__(self, language: str) -> None:
        self.code = script_of(language)
        names = _MIXTURES.get(self.code, self.code).split() if self.code else []
        own = "".join(rf"\p{{Script={name}}}" for name in names) or r"\p{L}"
        try:
            self._own = regex.compile(f"[{own}]")
        except regex.error:
            self._own = regex.compile(own := r"\p{L}")
        # Names and terms in Latin letters occur in every language.
        self._foreign = regex.compile(rf"[^\P{{L}}\p{{Latin}}\p{{Common}}{own}]")

    def fits(self, text: str) -> bool:
        """Says whether `text` is a number, or has this script and no more of a foreign one."""
        if text.isascii() or not self._foreign.search(text):
            return bool(self._own.search(text) or _NUMBER.fullmatch(text))
        return len(self._own.findall(text)) >= len(self._foreign.findall(text))


def repeats(digests: np.ndarray) -> np.ndarray:
    """Returns for each digest whether it has occurred before."""
    again = np.ones(len(digests), bool)
    again[np.unique(digests, return_index=True)[1]] = False
    return again


def length_of(text: str) -> int:
    """Counts characters, and a Chinese one as three: in Japanese it says more than a kana does."""
    return len(text) if text.isascii() else 3 * len(text) - 2 * len(_HAN.sub("", text))


def odd_lengths(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Returns for each pair whether its lengths are far from the corpus's ratio.

    Medians give the usual ratio and the spread around it, so that the noise hardly moves them.
    """
    if len(source) < _FEWEST_PAIRS:
        return np.zeros(len(source), bool)
    usual = np.median(target / source)
    distance = np.abs(np.log((target / usual + _PADDING) / (source + _PADDING)))
    deviation = 1.4826 * np.median(distance)  # The standard deviation, were the ratios log-normal.
    return distance > np.clip(_DEVIATIONS * deviation, *np.log(_FACTORS))
