"""The options of search."""

import dataclasses

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_BEAM_SIZE, MAX_TARGET_TOKENS
from keras_deepnmt.config.options import SEED_RANGE, Options, option

_THRESHOLD, NO_THRESHOLD = 2.0, 1e30  # From 1.5 down, it starts to cost BLEU.


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchConfig(Options):
    """How translations are searched for and ranked.

    >>> SearchConfig(beam_size=12, length_penalty=0.6).n_best
    1
    """

    beam_size: int | None = option(
        None,
        "Hypotheses kept per sentence; by default 5, or --n_best if that is more.",
        minimum=1,
        maximum=MAX_BEAM_SIZE,
        topic="Search",
    )
    n_best: int = option(1, "Hypotheses returned per sentence.", minimum=1, maximum=MAX_BEAM_SIZE)
    length_penalty: float = option(
        1.0, "Rank by log-probability divided by length to this power.", minimum=0, maximum=10
    )
    min_length: int = option(
        1, "Fewest tokens before end-of-sentence.", minimum=0, maximum=MAX_TARGET_TOKENS
    )
    max_length: int | None = option(
        None,
        "Most steps of search; by default 10, plus a multiple of the source's tokens that suits"
        " the model's corpus.",
        minimum=1,
        maximum=MAX_TARGET_TOKENS,
    )
    loop_penalty: float = option(
        2.0,
        "Log-probability that a phrase loses for coming twice running, unless the source has a"
        " repeat. Each token of a third time loses ten times as much. 0 allows loops.",
        minimum=0,
        maximum=100,
    )
    exact: bool = option(
        False,
        "Follow every hypothesis of the beam, however far behind it is, over the whole vocabulary.",
    )
    suppress_unk: bool = option(False, "Never write the unknown word of a Nematus model.")
    sample: bool = option(False, "Draw --n_best random translations in place of beam search.")
    temperature: float = option(1.0, "Divides the logits when sampling.", minimum=1e-3)
    top_k: int = option(
        0, "Sample among this many likeliest tokens; 0 takes all.", minimum=0, maximum=2**31 - 1
    )
    seed: int = option(1, "Seeds sampling.", **SEED_RANGE)
    batch_size: int = option(32, "Sentences translated at once.", minimum=1, maximum=4096)
    join_subwords: bool = option(True, "Undo @@ joins in the output of a Nematus model.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_length is not None and self.min_length > self.max_length:
            raise InputError(
                f"--min_length={self.min_length} exceeds --max_length={self.max_length}."
            )
        if self.n_best > self.width:
            raise InputError(f"--n_best={self.n_best} exceeds --beam_size={self.beam_size}.")
        if not self.sample and (self.top_k or self.temperature != 1):
            raise InputError("--temperature and --top_k apply only with --sample.")

    @property
    def width(self) -> int:
        """How many hypotheses are followed per sentence."""
        return self.n_best if self.sample else self.beam_size or max(5, self.n_best)

    @property
    def threshold(self) -> float:
        """The log-probability by which a hypothesis may trail the best. A list needs them all."""
        return NO_THRESHOLD if self.exact or self.sample or self.n_best > 1 else _THRESHOLD
