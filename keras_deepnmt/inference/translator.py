"""Text in, text out: the Python API for using a model."""

from collections.abc import Iterable, Sequence
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike
from keras_deepnmt.config import SearchConfig
from keras_deepnmt.config.options import updated
from keras_deepnmt.inference.loading import open_runtime
from keras_deepnmt.inference.runtime import Hypothesis, Runtime


class Translator:
    """Translates and scores with a model or an ensemble. Get one from `Translator.load`.

        translator = Translator.load("model")
        translator.translate(["A dog runs."], beam_size=12)

    A sentence's result does not depend on the others that come with it.
    """

    def __init__(self, runtime: Runtime, defaults: SearchConfig) -> None:
        self._runtime = runtime
        self._defaults = defaults

    @classmethod
    def load(cls, path: PathLike | Sequence[PathLike]) -> "Translator":
        """Opens a model folder, a checkpoint in one, or an export; several make an ensemble."""
        return cls(*open_runtime(path))

    def translate(
        self,
        sentences: Iterable[str],
        config: SearchConfig | None = None,
        *,
        prefixes: Iterable[str] | None = None,
        **options: Any,
    ) -> list[str]:
        """Returns the best translation of each sentence. The arguments are those of `search`."""
        found = self.search(sentences, config, prefixes=prefixes, **options)
        return [hypotheses[0].text for hypotheses in found]

    def search(
        self,
        sentences: Iterable[str],
        config: SearchConfig | None = None,
        *,
        prefixes: Iterable[str] | None = None,
        **options: Any,
    ) -> list[list[Hypothesis]]:
        """Returns the `n_best` translations of each sentence, best first.

        Args:
            sentences: raw text.
            config: how to search; by default as an export was made to, or as `SearchConfig()`.
            prefixes: for each sentence, text that its translations must start with.
            **options: fields of `config` to change.
        """
        lines = _strings(sentences, "sentences")
        starts = None if prefixes is None else _strings(prefixes, "prefixes", len(lines))
        return self._runtime.search(lines, updated(config or self._defaults, options), starts)

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """Returns the natural log-probability of each target, end-of-sentence included."""
        lines = _strings(sources, "sources")
        groups = [[target] for target in _strings(targets, "targets", len(lines))]
        return [sum(log_probs) for (log_probs,) in self._runtime.score_texts(lines, groups)]


def _strings(values: Iterable[str], name: str, count: int | None = None) -> list[str]:
    strings = list(values)
    if isinstance(values, str) or not all(isinstance(value, str) for value in strings):
        raise TypeError(f"`{name}` must be a list of strings.")
    if count is not None and len(strings) != count:
        raise InputError(f"There are {count} sentences, but {len(strings)} {name}.")
    return strings
