"""The one scorer. Its BLEU and chrF are those of the `sacrebleu` command on the same text."""

import dataclasses
import logging
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import regex
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.config.options import declared_options

if TYPE_CHECKING:
    from keras_deepnmt.inference.translator import Translator

_LETTER = regex.compile(r"[\p{L}\p{M}]")
_HAN = regex.compile(r"\p{Han}")
# The other scripts that put no spaces between words. Line breaking calls the South-East Asian SA.
_UNSPACED = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=SA}]")


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """How well a test set was translated.

    Attributes:
        bleu: corpus-level BLEU, from 0 to 100.
        chrf: corpus-level chrF, from 0 to 100.
        bleu_signature: sacreBLEU's record of the settings, its tokeniser among them.
        chrf_signature: the same for chrF.
        unfinished: how many translations were cut off at the length limit.
        seconds: the time that translating took.
        translations: the best translation of each source.
        references: what they were scored against.
    """

    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str
    unfinished: int
    seconds: float
    translations: list[str] = dataclasses.field(repr=False)
    references: list[str] = dataclasses.field(repr=False)


def evaluate(
    translator: "Translator",
    sources: Iterable[str],
    references: Iterable[str],
    *,
    bleu_tokenize: str = "auto",
    **options: Any,
) -> Evaluation:
    """Translates `sources`, and scores the result against one reference each.

        evaluate(Translator.load("model"), sources, references, beam_size=12).bleu

    Args:
        translator: the model.
        sources: the text to translate.
        references: its translation, which is scored as it is given.
        bleu_tokenize: sacreBLEU's tokeniser; by default the one that suits the references' script.
        **options: further arguments of `Translator.translate`.
    """
    sources, references = checked_pairs(sources, references)
    tokeniser = choose_tokeniser(references, bleu_tokenize)
    start = time.perf_counter()
    found = translator.translate_detailed(sources, **options)
    seconds = time.perf_counter() - start
    texts = [each.text for each in found]
    join = options.get(
        "join_subwords", (options.get("config") or translator.defaults).join_subwords
    )
    # Where a model's `@@` joins are undone, so are those of its references.
    against = [translator.runtime.target.joined(references) if join else references]
    bleu, chrf = _bleu(tokeniser), CHRF()
    return Evaluation(
        bleu.corpus_score(texts, against).score,
        chrf.corpus_score(texts, against).score,
        str(bleu.get_signature()),
        str(chrf.get_signature()),
        sum(not all(sentence.finished for sentence in each.sentences) for each in found),
        seconds,
        texts,
        against[0],
    )


def checked_pairs(sources: Iterable[str], targets: Iterable[str]) -> tuple[list[str], list[str]]:
    """Returns the two sides of a corpus as lists, which are equally long and not empty."""
    first, second = list(sources), list(targets)
    whole = isinstance(sources, str) or isinstance(targets, str)
    if whole or not all(isinstance(line, str) for line in first + second):
        raise TypeError("Sources and their translations must be two lists of strings.")
    if len(first) != len(second) or not first:
        raise InputError(f"There are {len(first)} sources and {len(second)} translations of them.")
    return first, second


def choose_tokeniser(references: Sequence[str], asked: str = "auto") -> str:
    """Returns the tokeniser that was `asked` for, or one that finds words in the references.

    >>> [choose_tokeniser([text]) for text in ("Ein Hund.", "一只狗。", "犬が走る。", "สุนัขวิ่ง")]
    ['13a', 'zh', 'char', 'char']
    """
    if declared_options(TrainingConfig)["bleu_tokenize"].convert(asked) != "auto":
        return asked
    text = "".join(references)
    letters, han, others = (len(each.findall(text)) for each in (_LETTER, _HAN, _UNSPACED))
    # Such text quotes names and terms in Latin letters, which take several times the room.
    if han + others <= letters / 4:
        return "13a"
    return "zh" if others < han / 20 else "char"


def p_value(baseline: list[str], system: list[str], references: list[str], signature: str) -> float:
    """Returns the paired bootstrap's p for the difference in the BLEU that has `signature`."""
    if baseline == system:  # sacreBLEU's test would call no difference at all significant.
        return 1.0
    logging.getLogger("sacrebleu").setLevel(logging.WARNING)
    tokeniser = dict(part.split(":", 1) for part in signature.split("|"))["tok"]
    systems: list[tuple[str, Sequence[str]]] = [("baseline", baseline), ("system", system)]
    results: Any = PairedTest(systems, {"BLEU": _bleu(tokeniser)}, [references], "bs")()[1]
    return float(results["BLEU"][1].p_value)


def _bleu(tokeniser: str) -> BLEU:
    """`force` silences a warning about text that looks tokenised."""
    return BLEU(tokenize=tokeniser, force=True)
