"""What a run takes from its parent besides weights: its languages, and data so as not to forget."""

import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import py3langid

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.config.defaults import Start
from keras_deepnmt.config.options import pick
from keras_deepnmt.config.run import FLAGS_FILE, read_options
from keras_deepnmt.data import cache
from keras_deepnmt.data.intake import parallel_texts
from keras_deepnmt.data.mixture import Mixture
from keras_deepnmt.data.survey import TextPair, read_pairs
from keras_deepnmt.formats.languages import canonical, match
from keras_deepnmt.formats.opening import is_regular
from keras_deepnmt.model.batch import Pair
from keras_deepnmt.storage.folder import CACHE, CHECKPOINTS
from keras_deepnmt.storage.metadata import Metadata
from keras_deepnmt.text.profile import CorpusProfile

log = logging.getLogger(__name__)

HELD_OUT, PARENT_VALIDATION = "held_out.json", "parent_validation.json"
_MOST_REHEARSED = 100_000
_SAMPLE = 5000  # The characters that tell a language.


@dataclasses.dataclass(frozen=True)
class ParentRun:
    """The data of the run that trained the parent, as its model folder has them."""

    folder: Path
    config: TrainingConfig
    corpora: list[cache.EncodedCorpus]

    @classmethod
    def find(cls, init_from: str | None) -> "ParentRun | None":
        """Returns the run, unless the parent is an export or its folder has lost its cache."""
        path = Path(init_from or "").absolute()
        folder = path.parent if path.suffix == ".npz" else path
        folder = folder.parent if folder.name == CHECKPOINTS else folder
        corpora = (
            cache.current(folder / CACHE) if init_from and (folder / FLAGS_FILE).exists() else []
        )
        if not corpora:
            return None
        return cls(folder, pick(TrainingConfig, read_options(folder / FLAGS_FILE)), corpora)

    def training_pairs(self) -> Iterator[Pair]:
        """Yields a sample of the pairs, with their tags, in the shares that the parent saw."""
        mixture = Mixture.of(self.corpora, self.config, Metadata.read(self.folder))
        count = min(sum(corpus.pairs for corpus in self.corpora), _MOST_REHEARSED)
        epochs = (mixture.read(epoch, 0, count) for epoch in itertools.count())
        return itertools.islice(itertools.chain.from_iterable(epochs), count)

    def validation(self) -> tuple[list[TextPair], str]:
        """Returns the first validation set that is still at hand, and its tag."""
        for text in parallel_texts(self.config, "valid")[:1]:
            if all(map(is_regular, text.files)):
                return list(zip(*text.read(), strict=True)), self.config.tags("valid")[0]
        pairs = read_pairs(self.folder / CACHE / HELD_OUT)
        inherited = read_pairs(self.folder / CACHE / PARENT_VALIDATION)
        tag = Metadata.read(self.folder).origin.get("parent_tag") or ""
        return (pairs, self.config.tags("train")[0]) if pairs else (inherited, tag)


@dataclasses.dataclass(frozen=True)
class Parent:
    """A trained model that a run starts from, in its relation to the new corpus.

    Attributes:
        new_source: whether the corpus's source is in another language than the parent reads.
        validation: the parent's own set and its tag, if the new run has the same task.
    """

    metadata: Metadata
    start: Start
    new_source: bool
    new_target: bool
    validation: tuple[list[TextPair], str]

    @classmethod
    def of(
        cls,
        metadata: Metadata,
        config: TrainingConfig,
        sample: Sequence[TextPair],
        languages: tuple[str, str] | None,
    ) -> "Parent":
        """Compares the parent with a `sample` of the corpus, whose `languages` may be known."""
        run = ParentRun.find(config.init_from)
        pairs, tag = run.validation() if run else ([], "")
        new_source, new_target = _new_languages(metadata, pairs, sample, languages)
        if new_source or new_target or config.new_vocab:
            return cls(metadata, Start.NEW_TASK, new_source, new_target, ([], ""))
        if not run and len(config.tags("train")) == 1:
            log.warning(
                "The parent's corpus is not at hand, so the model will forget some of it. Give"
                " --init_from the model folder that was trained, or mix in some old pairs."
            )
        start = Start.REHEARSED if run else Start.SAME_TASK
        return cls(metadata, start, False, False, (pairs, tag))

    def pass_on(self, child: Metadata, sample: Sequence[TextPair]) -> Metadata:
        """Returns `child` with all that the parent knows of the languages that stay."""
        own, known = self.metadata, None
        # A lexicon of the new corpus alone would lack what the parent can write.
        if not own.lexicon and child.target.digest == own.target.digest:
            child = dataclasses.replace(child, lexicon=b"")
        if not self.new_source:
            known = own.profile or CorpusProfile.infer(own.source)
        if not (self.new_source or self.new_target):
            ratio = max(child.max_length_ratio, own.max_length_ratio)
            languages = child.languages or own.languages
            child = dataclasses.replace(child, max_length_ratio=ratio, languages=languages)
        if own.reverse_profile and child.source.digest == own.source.digest:
            kept = {x: getattr(own, x) for x in ("languages", "profile", "reverse_profile")}
            return dataclasses.replace(child, **kept)
        profile = CorpusProfile.learn(sample, known, self.new_target)
        return dataclasses.replace(child, profile=profile)


def _new_languages(
    parent: Metadata,
    parents_text: Sequence[TextPair],
    sample: Sequence[TextPair],
    stated: tuple[str, str] | None,
) -> list[bool]:
    """Says for the source and for the target whether the corpus has a language new to the parent.

    The `stated` languages decide that, or else the corpus's `sample`. Swapped sides are refused.
    """
    if len(parent.tags) > 1 and any(tag.startswith("<2") for tag in parent.tags):
        return [False, False]  # It has several languages, and adds to what it knows of them.
    known = [canonical(code)[0] for code in parent.languages or ("und", "und")]
    if parents_text:  # The detector lacks most languages, but gives each a label of its own.
        known = [max(scores, key=scores.__getitem__) for scores in _scores(parents_text)]
    sides = _scores(sample)
    differ = list(map(_rules_out, sides, known))
    swapped = all(differ) and not any(map(_rules_out, reversed(sides), known))
    if stated and parent.languages:
        differ = [not match(*codes) for codes in zip(stated, parent.languages, strict=True)]
    if swapped and not (stated and any(differ)):
        raise InputError(
            "The corpus's sides look swapped: its source is in the language that the parent writes,"
            " and its target in the one that the parent reads. Swap them, or to train the other"
            " direction, name it with --source_lang and --target_lang."
        )
    if any(differ) and not stated:
        log.warning(
            "The corpus's %s is in another language than the parent's, so the model records no"
            " languages. Name them with --source_lang and --target_lang.",
            "target" if differ[1] else "source",
        )
    return differ


def _scores(pairs: Sequence[TextPair]) -> list[dict[str, float]]:
    """Returns the log-likelihood of each side's text in each language."""
    sides = ("\n".join(side)[:_SAMPLE] for side in zip(*pairs[:1000], strict=True))
    return [dict(py3langid.rank(text)) for text in sides]


def _rules_out(scores: dict[str, float], language: str) -> bool:
    """A related language scores within a seventh or so, and a few words tell nothing."""
    best = max(scores.values())
    return bool(best - scores.get(language, best) > max(25, -0.15 * best))
