"""Text in, text out: the Python API for using a model."""

import copy
import functools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keras_deepnmt.base.errors import InputError, string_list
from keras_deepnmt.base.files import PathLike, atomic_file
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import updated
from keras_deepnmt.documents.document import Document, document_type
from keras_deepnmt.formats.languages import match
from keras_deepnmt.inference.passage import Passage, translate_passages
from keras_deepnmt.inference.runtime import Alignment, Hypothesis, Runtime, language_tags
from keras_deepnmt.inference.translation import INPUT_TYPES, Translation
from keras_deepnmt.storage.exports import find_litert
from keras_deepnmt.storage.fetching import all_opened
from keras_deepnmt.text.glossary import Glossary
from keras_deepnmt.text.rules import TextRules
from keras_deepnmt.vocab.dictionary import DictionaryVocabulary

if TYPE_CHECKING:
    from keras_deepnmt.model.model import TranslationModel

log = logging.getLogger(__name__)


class Translator:
    """Translates and scores with a model or an ensemble. Get one from `load` or `from_model`.

        translator = Translator.load("model")
        translator.translate(["A dog runs. It is wet."], beam_size=12)
        translator.translate(["A <b>dog</b> runs."], input_type="markup")

    A line's result does not depend on the others that come with it. A translator can be copied and
    pickled, with its weights. Only that of a LiteRT export works in a forked process.

    Attributes:
        defaults: how it searches unless a call says otherwise.
        preprocess: what is done to a source segment just before the model reads it, such as the
            subword segmentation that an imported model needs. By default, nothing.
        runtime: the engine that runs the model. It is private to this package.
    """

    def __init__(self, runtime: Runtime, defaults: SearchConfig) -> None:
        self._tags = language_tags(runtime.tags)
        self._asked = next(iter(self._tags)) if len(self._tags) == 1 else ""
        self.runtime = runtime.with_tag(self._tags[self._asked]) if self._asked else runtime
        self.defaults = defaults
        self.preprocess: Callable[[str], str] = str

    @classmethod
    def load(
        cls, path: PathLike | Sequence[PathLike], *, target_lang: str | None = None, **options: Any
    ) -> "Translator":
        """Opens a model folder, a checkpoint in one, or an export; several make an ensemble.

        An export may also be a zip file of one, its `model.tflite`, or "hf://user/name".
        `options` are fields of `SearchConfig`, which become the translator's defaults.
        `target_lang` is for a model with several target languages, or with both directions.
        """
        runtime: Runtime
        with all_opened(path) as paths:
            if folder := find_litert(paths):  # Only the engine that is needed is imported.
                from keras_deepnmt.inference.litert_runtime import LiteRTRuntime

                runtime = lite = LiteRTRuntime(folder)
                defaults = lite.defaults
            else:
                from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
                from keras_deepnmt.model.loading import load_models

                models, defaults = load_models(paths)
                runtime = TensorFlowRuntime(models, shortlist=True)
        return cls(runtime, updated(defaults, options)).to(target_lang)

    @classmethod
    def from_model(
        cls, model: "TranslationModel", *, target_lang: str | None = None, **options: Any
    ) -> "Translator":
        """Translates with the weights that `model` has at each call, so it follows `fit`.

        The other arguments are those of `load`.
        """
        from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
        from keras_deepnmt.model.model import TranslationModel

        if not isinstance(model, TranslationModel):
            raise TypeError("`model` must be a TranslationModel. For a path, use Translator.load.")
        return cls(TensorFlowRuntime([model]), updated(SearchConfig(), options)).to(target_lang)

    @property
    def languages(self) -> tuple[str, str] | None:
        """The codes of the source and the target language, if the model records them."""
        known = self.runtime.languages
        return (known[0], self._asked or known[1]) if known else None

    @property
    def source_lang(self) -> str | None:
        """The code of the language that it reads, if that is known."""
        return self.languages[0] if self.languages else None

    @property
    def target_lang(self) -> str | None:
        """The code of the language that it writes, if that is known."""
        return self._asked or (self.languages[1] if self.languages else None)

    @property
    def target_languages(self) -> list[str]:
        """The languages that `to` can choose, if the model was trained with tags such as <2fr>."""
        return [language for language in self._tags if language]

    def to(self, target_lang: str | None) -> "Translator":
        """Returns a translator into that language, which shares this one's model.

        A language that the model does not write is refused. One of its own varieties, such as
        "de-AT" for "de", is what documents then state, as is any if the model records none.
        """
        if not target_lang:
            return self
        tag = target_tag(self._tags, self.runtime.languages, target_lang)
        chosen = copy.copy(self)
        chosen._asked = target_lang
        if self.target_languages:
            chosen.runtime = self.runtime.with_tag(tag)
            if chosen.runtime.profile is not self.runtime.profile:  # It reads another language.
                vars(chosen).pop("_rules", None)
        return chosen

    @property
    def default_input_type(self) -> str:
        """The default `input_type`: "text", or "segment" if the model reads pre-split pieces."""
        pre_split = isinstance(self.runtime.source, DictionaryVocabulary) and self.preprocess is str
        return "segment" if pre_split else "text"

    def translate(
        self, sentences: Iterable[str], config: SearchConfig | None = None, **options: Any
    ) -> list[str]:
        """Returns the best translation of each line. It takes `translate_detailed`'s arguments."""
        return [each.text for each in self.translate_detailed(sentences, config, **options)]

    def translate_detailed(
        self,
        sentences: Iterable[str],
        config: SearchConfig | None = None,
        *,
        input_type: str | None = None,
        glossary: Glossary | Mapping[str, str] | None = None,
        prefixes: Iterable[str] | None = None,
        first_line: int = 1,
        **options: Any,
    ) -> list[Translation]:
        """Returns each line's translation, with its sentences, their places and confidence.

        Args:
            sentences: the lines to translate.
            config: how to search; by default `defaults`.
            input_type: what a line is. "text" may have paragraphs, capitals, URLs and
                placeholders, and "markup" also tags. A "segment" goes to the model as it is. By
                default it is `default_input_type`, or "segment" if there are `prefixes`.
            glossary: source terms, each with the target term that it must come out as.
            prefixes: for each segment, text that its translations must start with.
            first_line: the number of the first line, for messages and to seed sampling.
            **options: fields of `config` to change.
        """
        lines = string_list(sentences, "sentences")
        config = updated(config or self.defaults, options)
        if input_type is None:
            input_type = self.default_input_type if prefixes is None else "segment"
        if input_type not in INPUT_TYPES:
            raise InputError(f"`input_type` must be one of {INPUT_TYPES}, not {input_type!r:.40}.")
        if input_type == "segment" and glossary is None:
            found = self.search(lines, config, prefixes=prefixes, first_line=first_line)
            return list(map(Translation.of_segment, lines, found))
        if prefixes is not None:
            raise InputError("Prefixes are for segments, without a glossary.")
        if glossary is not None:
            terms = glossary if isinstance(glossary, Glossary) else Glossary(glossary)
            glossary = terms.for_languages(self.languages)
        passages = [
            Passage(line, self._rules, input_type, glossary, self.target_lang) for line in lines
        ]
        for number, passage in enumerate(passages, first_line):
            if passage.problem:
                log.warning("The markup in line %d is malformed: %s.", number, passage.problem)
        segments = [self._read(each.segments) for each in passages]
        return translate_passages(self.runtime, passages, segments, config, first_line)

    def translate_document(
        self, text: str, input_type: str, *, target_lang: str | None = None, **options: Any
    ) -> str:
        """Returns a whole document, such as "html" or "po", with only its prose translated.

        `target_lang` is needed if the document must state its language and the model records none.
        `options` are those of `translate`, such as `glossary` or `beam_size`.
        """
        chosen = self.to(target_lang)
        document = Document(
            text, input_type, source_lang=chosen.source_lang, target_lang=chosen.target_lang
        )
        return document.assemble(chosen.translate(document.lines, input_type="markup", **options))

    def translate_file(
        self,
        path: PathLike,
        output: PathLike,
        input_type: str | None = None,
        *,
        target_lang: str | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> None:
        """Like `translate_document`, from file to file. By default the name gives the type."""
        kind, chosen = input_type or document_type(path), self.to(target_lang)
        if kind is None:
            raise InputError(f"The name of {path} shows no type of document. Pass `input_type`.")
        document = Document.read(
            path,
            kind,
            source_lang=chosen.source_lang,
            target_lang=chosen.target_lang,
            encoding=encoding,
        )
        text = document.assemble(chosen.translate(document.lines, input_type="markup", **options))
        with atomic_file(output, "w") as stream:
            stream.write(text)

    def search(
        self,
        sentences: Iterable[str],
        config: SearchConfig | None = None,
        *,
        prefixes: Iterable[str] | None = None,
        first_line: int = 1,
        **options: Any,
    ) -> list[list[Hypothesis]]:
        """Returns the `n_best` hypotheses of each segment, best first, as the model wrote them.

        The arguments are those of `translate_detailed`.
        """
        lines = string_list(sentences, "sentences")
        if prefixes is not None:
            prefixes = _one_each(lines, string_list(prefixes, "prefixes"), "prefixes")
        config = updated(config or self.defaults, options)
        numbers = range(first_line, first_line + len(lines))
        return self.runtime.search(self._read(lines), config, prefixes, numbers)

    def align(
        self, sentences: Iterable[str], hypotheses: Iterable[Hypothesis] | None = None
    ) -> list[Alignment]:
        """Returns the attention weights and word links of a translation of each segment.

        Args:
            sentences: the segments.
            hypotheses: for each, one that `search` found; by default the best is searched for.
        """
        lines = string_list(sentences, "sentences")
        found = self.search(lines) if hypotheses is None else [[each] for each in hypotheses]
        best = _one_each(lines, [group[:1] for group in found], "hypotheses")
        aligned = self.runtime.align(self._read(lines), best, self.defaults.join_subwords)
        return [each for (each,) in aligned]

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """Returns the natural log-probability of each target, end-of-sentence included."""
        groups = [[target] for target in string_list(targets, "targets")]
        return [sum(log_probs) for (log_probs,) in self.score_tokens(sources, groups)]

    def score_tokens(
        self,
        sources: Iterable[str],
        targets: Sequence[Sequence[str | Sequence[int]]],
        first_line: int = 1,
    ) -> list[list[list[float]]]:
        """Returns the log-probability of each token, of each of several targets for each source.

        A target is raw text, to which end-of-sentence is added, or ids, as in a `Hypothesis`.
        """
        lines = self._read(string_list(sources, "sources"))
        groups = _one_each(lines, targets, "targets")
        if all(isinstance(target, str) for group in targets for target in group):
            texts = [string_list(group, "targets[i]") for group in groups]
            return self.runtime.score_texts(lines, texts, first_line)
        known = range(self.runtime.target.size)
        if not all(index in known for group in targets for ids in group for index in ids):
            raise InputError(f"Targets must all be text, or all be ids from 0 to {known[-1]}.")
        scored = self.runtime.score(lines, groups, first_line)
        return [[each.token_log_probs for each in group] for group in scored]

    def _read(self, lines: Sequence[str]) -> list[str]:
        if not self._asked and "" not in self._tags:
            raise InputError(
                "The model has several target languages."
                f" Set --target_lang to one of {', '.join(self.target_languages)}."
            )
        return list(map(self.preprocess, lines))

    @functools.cached_property
    def _rules(self) -> TextRules:
        return TextRules(self.runtime.profile, self.runtime.source.with_tag(""), self.source_lang)


def target_tag(tags: Mapping[str, str], languages: tuple[str, str] | None, asked: str) -> str:
    """Returns which of a model's `language_tags` makes it write the language `asked`."""
    # Without a tag, the model writes the language that it records.
    written = {tag: code or (languages[1] if languages else "") for code, tag in tags.items()}
    best = max(written, key=lambda tag: (match(asked, written[tag]), tag))
    if any(written.values()) and not match(asked, written[best]):
        listed = ", ".join(filter(None, written.values()))
        raise InputError(f"The model cannot write {asked!r:.20}. It writes {listed}.")
    return best


def _one_each(lines: Sequence[str], values: Sequence[Any], name: str) -> Any:
    if len(values) != len(lines):
        raise InputError(f"There are {len(lines)} sentences, but {len(values)} {name}.")
    return values
