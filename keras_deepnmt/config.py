"""The options of a model, of training, of search and of the server. No TensorFlow here."""

import dataclasses
import re
from typing import Any

from keras_deepnmt.errors import InputError
from keras_deepnmt.options import Options, option

MAX_BEAM_SIZE = 100
MAX_SOURCE_TOKENS = 512
MAX_TARGET_TOKENS = 1024
MAX_LINE_BYTES = 16_384
BLEU_TOKENIZERS = ("13a", "intl", "char", "zh", "none")

_DEPTH: dict[str, Any] = {"minimum": 1, "maximum": 64}
_WIDTH: dict[str, Any] = {"minimum": 1, "maximum": 16_384}
_RATE: dict[str, Any] = {"minimum": 0, "below": 1}
_SEED: dict[str, Any] = {"minimum": 0, "maximum": 2**31 - 1}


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig(Options):
    """The corpus, the vocabulary and the course of a training run."""

    train_source: tuple[str, ...] = option((), "Source side of each corpus, plain or gzipped.")
    train_target: tuple[str, ...] = option((), "Target side of each corpus.")
    train_tsv: tuple[str, ...] = option((), "Corpora with source, a tab and target on each line.")
    train_weights: tuple[float, ...] = option(
        (),
        "Each corpus's share of the pairs drawn (file pairs first, then tab-separated files);"
        " by default its size.",
        minimum=1e-9,
    )
    valid_source: str | None = option(None, "Source side of the validation set.")
    valid_target: str | None = option(None, "Target side of the validation set.")
    valid_tsv: str | None = option(None, "The validation set as one tab-separated file.")
    encoding: str | None = option(None, "Encoding of the corpora, if not UTF-8 or UTF-16.")
    max_train_length: int = option(
        100,
        "Drop training pairs with more tokens than this on a side.",
        minimum=1,
        maximum=MAX_SOURCE_TOKENS,
    )

    vocab_size: int = option(
        8000, "Pieces in a learnt vocabulary, 256 bytes included.", minimum=270, maximum=1_000_000
    )
    vocab_type: str = option("bpe", "SentencePiece algorithm.", choices=("bpe", "unigram"))
    joint_vocab: bool = option(True, "Learn one vocabulary for both languages.")
    source_vocab: str | None = option(
        None, "An existing source vocabulary: a SentencePiece model or a Nematus dictionary."
    )
    target_vocab: str | None = option(None, "An existing target vocabulary.")
    init_from: str | None = option(
        None, "Start from this model's weights, architecture and vocabularies."
    )

    seed: int = option(1, "Seeds initial weights, shuffling and dropout.", **_SEED)
    initializer: str = option(
        "glorot",
        "Deviation of the initial matrices that are not square: scaled to their size, or the"
        " original's 0.01, with which narrow models start slowly.",
        choices=("glorot", "original"),
    )
    unigram_bias: bool = option(
        False, "Start a new model's output bias at the log-frequencies of the target's tokens."
    )
    batch_size: int | None = option(
        None,
        "Sentences per update, over all devices; 64 unless --batch_tokens is set.",
        minimum=1,
        maximum=1_000_000,
        excludes="batch_tokens",
    )
    batch_tokens: int | None = option(
        None,
        "Tokens per update, over all devices, counting the longer side with its padding.",
        minimum=1,
        maximum=100_000_000,
        excludes="batch_size",
    )
    accumulation_steps: int = option(
        1, "Compute each update in this many parts, to save memory.", minimum=1, maximum=4096
    )
    max_steps: int | None = option(None, "Stop after this many updates.", minimum=1)
    max_epochs: int | None = option(None, "Stop after this many passes over the data.", minimum=1)
    max_minutes: float | None = option(None, "Stop after this much training time.", minimum=1e-6)

    learning_rate: float = option(5e-4, "Adam's peak learning rate.", minimum=0)
    embedding_rate_factor: float = option(
        1.0,
        "The embedding and output tables learn at this many times the rate.",
        minimum=0,
    )
    warmup_steps: int = option(0, "Updates over which the rate rises from zero.", minimum=0)
    schedule: str = option(
        "constant",
        "How the rate falls after warm-up. linear and cosine reach zero at the nearest limit.",
        choices=("constant", "inverse_sqrt", "linear", "cosine"),
    )
    adam_beta2: float = option(0.999, "Decay of Adam's second moment.", **_RATE)
    clip_norm: float = option(1.0, "Clip the gradient to this global norm; 0 does not.", minimum=0)
    weight_decay: float = option(
        0.0, "Decoupled weight decay of the matrices, per unit of learning rate.", minimum=0
    )
    average_decay: float = option(
        0.999, "Decay per update of the weights' moving average; 0 keeps none.", **_RATE
    )
    dropout_embedding: float = option(0.1, "Dropout on embedding features.", **_RATE)
    dropout_hidden: float = option(0.1, "Dropout on the inputs of all other products.", **_RATE)
    dropout_source: float = option(0.0, "Dropout of whole source tokens.", **_RATE)
    dropout_target: float = option(0.0, "Dropout of whole target tokens.", **_RATE)
    label_smoothing: float = option(0.1, "Probability spread over the vocabulary.", **_RATE)

    valid_steps: int = option(1000, "Updates between validations.", minimum=1)
    valid_beam_size: int = option(
        1, "Beam size for validation BLEU.", minimum=1, maximum=MAX_BEAM_SIZE
    )
    bleu_tokenize: str = option(
        "13a", "sacreBLEU's tokeniser for validation.", choices=BLEU_TOKENIZERS
    )
    best_metric: str = option(
        "bleu",
        "Decides which weights are best, and when to stop early.",
        choices=("bleu", "chrf", "cross_entropy"),
        synonyms={"ce": "cross_entropy", "loss": "cross_entropy"},
    )
    patience: int = option(
        10, "Stop after this many validations without a new best; 0 never does.", minimum=0
    )
    checkpoint_steps: int = option(1000, "Updates between checkpoints.", minimum=1)
    keep_checkpoints: int = option(5, "How many of the newest checkpoints to keep.", minimum=2)
    log_steps: int = option(50, "Updates between points on the training curves.", minimum=1)
    max_bad_steps: int = option(20, "Stop after this many non-finite updates in a row.", minimum=1)

    jit_compile: bool = option(False, "Compile the step with XLA, once per bucket of lengths.")
    precision: str = option(
        "float32", "Number type of the matrix products.", choices=("float32", "bfloat16")
    )
    profile_steps: tuple[int, ...] = option(
        (), "Write a profiler trace of updates FIRST,LAST, or of the N after the first.", minimum=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size and self.batch_tokens:
            raise InputError("Set --batch_size or --batch_tokens, not both.")
        if not self.batch_tokens:
            self._resolve("batch_size", self.batch_size or 64)
        self._check_files()
        if self.schedule in ("linear", "cosine") and not (
            self.max_steps or self.max_epochs or self.max_minutes
        ):
            raise InputError(
                f"--schedule={self.schedule} needs --max_steps, --max_epochs or --max_minutes."
            )
        if self.schedule == "inverse_sqrt" and not self.warmup_steps:
            raise InputError("--schedule=inverse_sqrt needs --warmup_steps.")
        if len(self.profile_steps) > 2 or list(self.profile_steps) != sorted(self.profile_steps):
            raise InputError("--profile_steps takes N, or FIRST,LAST in rising order.")

    def _check_files(self) -> None:
        if len(self.train_source) != len(self.train_target):
            raise InputError(
                f"--train_source names {len(self.train_source)} file(s),"
                f" but --train_target names {len(self.train_target)}."
            )
        corpora = len(self.train_source) + len(self.train_tsv)
        if self.train_weights and len(self.train_weights) != corpora:
            raise InputError(
                f"--train_weights has {len(self.train_weights)} value(s) for {corpora} corpora."
            )
        for first, second in (("valid_source", "valid_target"), ("source_vocab", "target_vocab")):
            if (getattr(self, first) is None) != (getattr(self, second) is None):
                raise InputError(f"--{first} and --{second} go together.")
        if self.valid_source and self.valid_tsv:
            raise InputError("Give --valid_tsv or --valid_source and --valid_target, not both.")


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
        "Most steps of search; by default 3 per source token, plus 10.",
        minimum=1,
        maximum=MAX_TARGET_TOKENS,
    )
    sample: bool = option(False, "Draw --n_best random translations in place of beam search.")
    temperature: float = option(1.0, "Divides the logits when sampling.", minimum=1e-3)
    top_k: int = option(
        0, "Sample among this many likeliest tokens; 0 takes all.", minimum=0, maximum=2**31 - 1
    )
    seed: int = option(1, "Seeds sampling.", **_SEED)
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServerConfig(Options):
    """Where the local server listens, and its limits."""

    host: str = option("127.0.0.1", "The address to listen on. There is no authentication.")
    port: int = option(8501, "The port; 0 takes a free one.", minimum=0, maximum=65_535)
    model_name: str = option("deepnmt", "The model's name in /v1/models/NAME.")
    max_body_bytes: int = option(4 * 2**20, "Refuse a larger request with 413.", minimum=1)
    max_batch_rows: int = option(32, "Merge requests up to this many rows.", minimum=1)
    max_queued_rows: int = option(
        1024, "Refuse requests with 503 while this many rows wait.", minimum=1
    )
    linger_ms: float = option(
        2.0, "A batch that has room starts once no request has come for this long.", minimum=0
    )
    poll_seconds: float = option(1.0, "How often to look for a new version.", minimum=0.01)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.host:
            raise InputError("--host is empty. For every interface, say --host=0.0.0.0.")
        if not re.fullmatch(r"\w[\w.-]*", self.model_name, re.ASCII):
            raise InputError("--model_name may hold only letters, digits, '_', '.' and '-'.")
