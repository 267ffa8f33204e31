"""The options of a model."""

import dataclasses
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.config.options import Options, option

_DEPTH: dict[str, Any] = {"minimum": 1, "maximum": 64}
_WIDTH: dict[str, Any] = {"minimum": 1, "maximum": 16_384}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelConfig(Options):
    """An architecture and its sizes. The defaults are the paper's shallow baseline, at half width.

    >>> ModelConfig(enc_depth=4, dec_depth=4, dec_high_cell="cgru").dec_high_transition_depth
    2
    """

    enc_depth: int = option(1, "Stacked encoder levels.", **_DEPTH)
    enc_bidirectional_depth: int | None = option(
        None,
        "How many encoder levels are bidirectional: all (the default) gives the alternating"
        " encoder, 1 the biunidirectional one.",
        aliases=("enc_depth_bidirectional",),
        **_DEPTH,
    )
    enc_transition_depth: int = option(
        1,
        "GRU blocks per step in each encoder level.",
        aliases=("enc_recurrence_transition_depth",),
        **_DEPTH,
    )
    dec_depth: int = option(1, "Stacked decoder levels.", **_DEPTH)
    dec_base_transition_depth: int = option(
        2,
        "GRU blocks per step in decoder level 1; attention sits between the first two.",
        aliases=("dec_base_recurrence_transition_depth",),
        minimum=2,
        maximum=64,
    )
    dec_high_transition_depth: int | None = option(
        None,
        "GRU blocks per step in higher decoder levels; by default the cell's minimum.",
        aliases=("dec_high_recurrence_transition_depth",),
        **_DEPTH,
    )
    dec_high_cell: str = option(
        "gru",
        "Cell of the higher decoder levels.",
        choices=("gru", "rgru", "cgru", "crgru"),
        aliases=("decoder_deep",),
        synonyms={"gru_cond": "cgru", "gru_cond_reuse_att": "crgru"},
    )
    dec_high_context: bool = option(
        False,
        "Feed level 1's context to the higher decoder levels; rgru is gru with this.",
        aliases=("dec_deep_context",),
    )
    embedding_size: int = option(256, "Embedding width.", aliases=("dim_word",), **_WIDTH)
    state_size: int = option(512, "GRU state width.", aliases=("dim",), **_WIDTH)
    layer_norm: bool = option(True, "Use layer normalisation.", aliases=("layer_normalisation",))
    tie_embeddings: str = option(
        "decoder",
        "Share the target embedding with the output layer (decoder), with the source embedding"
        " (source_target), or with both (all).",
        choices=("none", "decoder", "source_target", "all"),
    )
    right_to_left: bool = option(False, "Generate the target from its last token to its first.")

    def __post_init__(self) -> None:
        super().__post_init__()
        bidirectional = self.enc_bidirectional_depth or self.enc_depth
        if bidirectional > self.enc_depth:
            raise InputError(
                f"--enc_bidirectional_depth={bidirectional} exceeds --enc_depth={self.enc_depth}."
            )
        cell = self.dec_high_cell
        minimum = 2 if cell in ("cgru", "crgru") else 1
        depth = self.dec_high_transition_depth or minimum
        if depth < minimum or (cell == "crgru" and depth != 2):
            raise InputError(
                f"--dec_high_cell={cell} needs a --dec_high_transition_depth of"
                f" {'exactly' if cell == 'crgru' else 'at least'} 2, not {depth}."
            )
        self._resolve("enc_bidirectional_depth", bidirectional)
        self._resolve("dec_high_transition_depth", depth)
        if cell == "rgru" or (cell == "gru" and self.dec_high_context):
            self._resolve("dec_high_cell", "rgru")
            self._resolve("dec_high_context", True)

    @property
    def shares_embeddings(self) -> bool:
        """Whether source and target have one embedding."""
        return self.tie_embeddings in ("source_target", "all")

    @property
    def ties_output(self) -> bool:
        """Whether the output layer is the target embedding."""
        return self.tie_embeddings in ("decoder", "all")
