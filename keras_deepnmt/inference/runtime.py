"""What `Translator` needs of the engine that runs a model: segments in, hypotheses out."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_deepnmt.config import SearchConfig
from keras_deepnmt.text.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    """One translation.

    Attributes:
        text: the translation, on one line.
        ids: its tokens in reading order, then end-of-sentence if it is `finished`.
        log_prob: the natural log-probability of `ids`.
        score: `log_prob` divided by the number of ids to the power of the length penalty.
        finished: False if search reached its length limit first.
    """

    text: str
    ids: list[int]
    log_prob: float
    score: float
    finished: bool


class Scored(NamedTuple):
    """A target's forced scores."""

    token_log_probs: list[float]
    attention: np.ndarray | None  # [target, source], both with end-of-sentence


class Alignment(NamedTuple):
    """How a translation attends to its source."""

    source_pieces: list[str]
    target_pieces: list[str]
    attention: np.ndarray  # [target pieces, source pieces]
    links: list[tuple[int, int]]  # (source word, target word)


class Runtime(abc.ABC):
    """Runs a model on any number of lines. `first_line` numbers warnings and seeds sampling."""

    source: Vocabulary
    target: Vocabulary

    @abc.abstractmethod
    def search(
        self,
        lines: Sequence[str],
        config: SearchConfig,
        prefixes: Sequence[str] | None = None,
        first_line: int = 1,
    ) -> list[list[Hypothesis]]:
        """Returns the `n_best` hypotheses of each line, best first."""

    @abc.abstractmethod
    def target_ids(self, lines: Sequence[str], numbers: Sequence[int] = ()) -> list[list[int]]:
        """Tokenises raw targets, and adds end-of-sentence. `numbers` are the lines' in warnings."""

    @abc.abstractmethod
    def score(
        self,
        lines: Sequence[str],
        targets: Sequence[Sequence[Sequence[int]]],
        first_line: int = 1,
        attention: bool = False,
    ) -> list[list[Scored]]:
        """Scores several targets, given as ids, for each line. A line is encoded once."""

    @abc.abstractmethod
    def score_texts(
        self, lines: Sequence[str], targets: Sequence[Sequence[str]], first_line: int = 1
    ) -> list[list[list[float]]]:
        """Returns the token log-probabilities of several raw targets for each line.

        Targets of one line with the same ids are scored once, so they tie exactly.
        """

    @abc.abstractmethod
    def align(
        self, lines: Sequence[str], found: Sequence[Sequence[Hypothesis]], join: bool = True
    ) -> list[list[Alignment]]:
        """Returns the alignment of each hypothesis that `search` found for each line."""
