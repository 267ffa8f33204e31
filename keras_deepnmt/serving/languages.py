"""Languages as clients name them: which model a code stands for, and what a text is written in."""

import functools
import re
import threading
from collections.abc import Collection
from typing import Any, NamedTuple

import babel
from babel.core import get_global
from py3langid.langid import MODEL_FILE, LanguageIdentifier

# LibreTranslate's own codes, and one that its clients use where Unicode's CLDR has no alias.
_ALIASES = {"zt": "zh_Hant", "pb": "pt_BR", "no": "nb"}
_SAMPLE = 5000  # The characters that are read to detect a language.
_RULED_OUT = 100  # A language is ruled out if another is this many times as likely.
_detector_lock = threading.Lock()


class Detection(NamedTuple):
    """What a text says about one language.

    Attributes:
        known: whether the detector knows the language at all.
        probability: among all the languages that it knows.
        likeliest: whether no other is as likely.
        ruled_out: whether it is known, and another is far more likely.
    """

    code: str
    known: bool
    probability: float
    likeliest: bool
    ruled_out: bool


def language_name(code: str) -> str:
    """Returns a language's name in English, or its code if that is not known."""
    try:
        return babel.Locale.parse(code.replace("-", "_")).get_display_name("en") or code
    except (ValueError, babel.UnknownLocaleError):
        return code


def match(asked: str, served: str) -> int:
    """Rates how well a model's language code matches a client's. 0 is no match.

    >>> [match("zh-CN", code) for code in ("zh_cn", "zh-Hans", "zh-SG", "zh-Hant", "ja")]
    [4, 3, 2, 0, 0]
    """
    wanted, found = _subtags(asked), _subtags(served)
    (language, script, region), (other, its_script, its_region) = _full(wanted), _full(found)
    if language != other or (script != its_script and len(wanted) > 1):
        return 0
    if script != its_script:
        return 1
    return 4 if wanted == found else 3 if region == its_region or len(found) == 1 else 2


def detect(text: str, codes: Collection[str]) -> list[Detection]:
    """Returns what `text` says about each of the languages `codes`, the likeliest first."""
    with _detector_lock:
        ranked = _detector().rank(text[:_SAMPLE].encode(errors="replace"))
    known = {_subtags(code)[0]: float(p) for code, p in reversed(ranked)}
    best, second = float(ranked[0][1]), float(ranked[1][1])
    found = []
    for code in codes:
        p = known.get(_subtags(code)[0])
        ruled_out = p is not None and _RULED_OUT * p < best
        found.append(Detection(code, p is not None, p or 0, p == best > second, ruled_out))
    return sorted(found, key=lambda each: -each.probability)


@functools.cache
def _detector() -> Any:
    """The detector takes 100 MB, so it is loaded on first use."""
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _subtags(code: str) -> list[str]:
    first, *rest = re.split("[-_]", code[:40].lower())
    first = _ALIASES.get(first) or get_global("language_aliases").get(first, first)
    return [*first.split("_"), *(x.title() if len(x) == 4 else x.upper() for x in rest)]


def _full(subtags: list[str]) -> tuple[str, str, str]:
    """Returns a tag's language, script and region, as it names them or as CLDR implies them."""
    language, *rest = subtags
    likely = get_global("likely_subtags")
    usual = likely.get("_".join(subtags[:2])) or likely.get(language, "__")
    _, script, region = usual.split("_")
    script = next((x for x in rest if len(x) == 4), script)
    return language, script, next((x for x in rest if len(x) < 4), region)
