"""The options of a training run."""

import dataclasses
import re
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.limits import MAX_BEAM_SIZE, MAX_SOURCE_TOKENS
from keras_deepnmt.config.languages import LanguageOptions
from keras_deepnmt.config.options import AUTO, SEED_RANGE, option

BLEU_TOKENIZERS = ("auto", "13a", "intl", "char", "zh", "none", "ja-mecab", "ko-mecab", "flores200")
CORPUS_OPTIONS = ("train_source", "train_target", "train_tsv")
VALIDATION_FILES = ("valid_source", "valid_target", "valid_tsv")
VOCABULARY_OPTIONS = ("vocab_size", "vocab_type", "joint_vocab")
LIMITS = ("max_steps", "max_epochs", "max_minutes")
BEST_METRICS = {"bleu": "BLEU", "chrf": "chrF", "cross_entropy": "cross-entropy"}

_TAG = re.compile(r"none|<(?!unk>|s>|0x)[\w.-]{1,40}>")
_RATE: dict[str, Any] = {"minimum": 0, "below": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig(LanguageOptions):
    """The corpus, the vocabulary and the course of a training run.

    A new run chooses the options that are None from its corpus and its device, as far as it needs
    them. So it always ends, and validates if the corpus is large enough.
    """

    train_source: tuple[str, ...] = option(
        (),
        "Source side of each corpus: a file, plain or compressed, a pipe, or - for standard input.",
        path=True,
        topic="Corpus",
    )
    train_target: tuple[str, ...] = option((), "Target side of each corpus.", path=True)
    train_tsv: tuple[str, ...] = option(
        (),
        "Corpora with source, a tab and target on each line; further columns are ignored.",
        path=True,
    )
    train_weights: tuple[float, ...] = option(
        (),
        "Each corpus's share of the pairs drawn (file pairs first, then tab-separated files);"
        " by default its size.",
        minimum=1e-9,
    )
    train_tags: tuple[str, ...] = option(
        (),
        "A tag for each corpus, such as <2fr> or <bt>, or none. It is one reserved piece, which is"
        " put before each source.",
    )
    both_directions: bool = option(
        False, "Train one model that also translates from the target language into the source's."
    )
    valid_source: tuple[str, ...] = option(
        (),
        "Source side of each validation set. The first decides which weights are best.",
        path=True,
    )
    valid_target: tuple[str, ...] = option((), "Target side of each validation set.", path=True)
    valid_tsv: tuple[str, ...] = option((), "Validation sets as tab-separated files.", path=True)
    valid_tags: tuple[str, ...] = option((), "The tag of each validation set, or none.")
    valid_pairs: int = option(
        AUTO,
        "Hold this many pairs of the first corpus out of training, and validate on them if there is"
        " no validation set.",
        minimum=0,
    )
    encoding: str | None = option(
        None, "Encoding of the corpora, unless it is UTF-8 or has a byte order mark."
    )
    max_train_length: int = option(
        AUTO,
        "Drop training pairs with more tokens than this on a side.",
        minimum=1,
        maximum=MAX_SOURCE_TOKENS,
    )

    vocab_size: int = option(
        AUTO,
        "Pieces in a learnt vocabulary, 256 bytes included.",
        minimum=270,
        maximum=1_000_000,
        topic="Vocabulary",
    )
    vocab_type: str = option("bpe", "SentencePiece algorithm.", choices=("bpe", "unigram"))
    joint_vocab: bool = option(True, "Learn one vocabulary for both languages.")
    source_vocab: str | None = option(
        None,
        "An existing source vocabulary: a SentencePiece model or a Nematus dictionary.",
        path=True,
    )
    target_vocab: str | None = option(None, "An existing target vocabulary.", path=True)

    init_from: str | None = option(
        None,
        "Start from this model's weights, architecture and vocabularies.",
        path=True,
        topic="Starting weights",
    )
    new_vocab: bool = option(
        False,
        "With --init_from, learn vocabularies from this corpus; pieces that the parent has too keep"
        " their weights.",
    )
    parent_pairs: int = option(
        AUTO,
        "With --init_from, mix this many of the parent's own training pairs into each epoch, so"
        " that the model does not forget them.",
        minimum=0,
    )
    freeze: tuple[str, ...] = option(
        (),
        "Parts whose weights stay as they start: embeddings, source_embedding, target_embedding,"
        " encoder, decoder, attention, readout, output, or a path such as decoder/level_1.",
    )
    seed: int = option(1, "Seeds initial weights, shuffling and dropout.", **SEED_RANGE)
    initializer: str = option(
        "glorot",
        "How weights are initialised: with matrices scaled to their size and deep blocks close to"
        " the identity, or as in Nematus, with which narrow and deep models learn slowly at first.",
        choices=("glorot", "original"),
    )
    unigram_bias: bool = option(
        AUTO, "Start a new model's output bias at the log-frequencies of the target's tokens."
    )
    corpus_embeddings: bool = option(
        AUTO, "Start a new model's embeddings from which pieces occur together in the corpus."
    )
    batch_size: int | None = option(
        None,
        "Sentences per update, over all devices, in place of --batch_tokens.",
        minimum=1,
        maximum=1_000_000,
        excludes="batch_tokens",
        topic="Batches and budget",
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
    max_minutes: float | None = option(
        None,
        "Stop after this much time in updates; compiling and validating are not counted.",
        minimum=1e-6,
    )

    optimizer: str | None = option(
        None,
        "A Keras optimiser in place of our Adam: Muon, one that --user_module registers, or a call"
        " such as 'Lion(beta_1=0.95)'.",
        topic="Optimiser",
    )
    learning_rate: float = option(AUTO, "The peak learning rate.", minimum=0)
    embedding_rate_factor: float = option(
        AUTO,
        "The embedding and output tables learn at this many times the rate.",
        minimum=0,
    )
    warmup_steps: int = option(AUTO, "Updates over which the rate rises from zero.", minimum=0)
    schedule: str = option(
        AUTO,
        "How the rate falls after warm-up. linear and cosine reach zero at the nearest limit, and"
        " plateau lowers it when validation stalls.",
        choices=("constant", "inverse_sqrt", "linear", "cosine", "plateau"),
    )
    plateau_patience: int = option(
        3, "plateau lowers the rate after this many validations without a new best.", minimum=1
    )
    plateau_factor: float = option(0.5, "What it multiplies the rate by.", minimum=1e-3, below=1)
    adam_beta2: float = option(0.999, "Decay of Adam's second moment.", **_RATE)
    clip_norm: float = option(1.0, "Clip the gradient to this global norm; 0 does not.", minimum=0)
    weight_decay: float = option(
        AUTO, "Decoupled weight decay of the matrices, per unit of learning rate.", minimum=0
    )
    average_decay: float = option(
        AUTO, "Decay per update of the weights' moving average; 0 keeps none.", **_RATE
    )
    dropout_embedding: float = option(
        AUTO, "Dropout on embedding features.", topic="Regularisation", **_RATE
    )
    dropout_hidden: float = option(
        AUTO, "Dropout on the inputs of all other matrix multiplications.", **_RATE
    )
    dropout_source: float = option(AUTO, "Dropout of whole source tokens.", **_RATE)
    dropout_target: float = option(AUTO, "Dropout of whole target tokens.", **_RATE)
    subword_sampling: float = option(
        AUTO, "The chance that a piece is cut into smaller ones, anew in each epoch.", **_RATE
    )
    loss: str | None = option(
        None,
        "A loss on labels and logits in place of smoothed cross-entropy: one that --user_module"
        " registers, or one of Keras's, such as CategoricalFocalCrossentropy.",
    )
    model_class: str | None = option(
        None,
        "A subclass of TranslationModel with its own compute_loss, which --user_module registers.",
    )
    label_smoothing: float = option(0.1, "Probability spread over the vocabulary.", **_RATE)

    valid_steps: int = option(AUTO, "Updates between validations.", minimum=1, topic="Validation")
    valid_beam_size: int = option(
        1, "Beam size for validation BLEU.", minimum=1, maximum=MAX_BEAM_SIZE
    )
    bleu_tokenize: str = option(
        "auto",
        "sacreBLEU's tokeniser for validation; auto takes one that suits the script.",
        choices=BLEU_TOKENIZERS,
    )
    best_metric: str = option(
        "bleu",
        "Decides which weights are best, and when to stop early: bleu, chrf, cross_entropy, or what"
        " a callback logs after each epoch. More is better, unless its name ends in loss or error.",
        synonyms={"ce": "cross_entropy", "loss": "cross_entropy"},
    )
    patience: int = option(
        AUTO, "Stop after this many validations without a new best; 0 never does.", minimum=0
    )
    checkpoint_steps: int = option(
        1000, "Updates between checkpoints.", minimum=1, topic="Checkpoints and logs"
    )
    keep_checkpoints: int = option(5, "How many of the newest checkpoints to keep.", minimum=2)
    log_steps: int = option(50, "Updates between points on the training curves.", minimum=1)
    max_bad_steps: int = option(20, "Stop after this many non-finite updates in a row.", minimum=1)

    jit_compile: bool = option(
        AUTO, "Compile the step with XLA, once per bucket of lengths.", topic="Speed"
    )
    fused: bool = option(
        True,
        "Use hand-written gradients where they are known to equal the automatic ones.",
    )
    softmax_samples: int = option(
        AUTO,
        "Estimate the softmax in training from the batch's own pieces and about this many others;"
        " 0 takes all. So do XLA, --nofused and a loss of your own.",
        minimum=0,
    )
    precision: str = option(
        AUTO, "Number type of the matrix multiplications.", choices=("float32", "bfloat16")
    )
    deterministic: bool = option(
        False, "Use only operations that repeat to the bit. On a CPU they do anyway."
    )
    profile_steps: tuple[int, ...] = option(
        (), "Write a profiler trace of updates FIRST,LAST, or of the N after the first.", minimum=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_tokens and self.batch_size:
            raise InputError("Set --batch_size or --batch_tokens, not both.")
        self._check_files()
        self._check_tags()
        if self.new_vocab and not self.init_from:
            raise InputError("--new_vocab needs --init_from: a new model learns its own anyway.")
        if self.parent_pairs and (self.new_vocab or not self.init_from):
            raise InputError("--parent_pairs needs --init_from, without --new_vocab.")
        if self.schedule == "plateau" and 0 < (self.patience or 0) <= self.plateau_patience:
            raise InputError(
                f"--patience={self.patience} would end the run before"
                f" --plateau_patience={self.plateau_patience} lowers the rate."
            )
        if len(self.profile_steps) > 2 or list(self.profile_steps) != sorted(self.profile_steps):
            raise InputError("--profile_steps takes N, or FIRST,LAST in rising order.")

    def check_schedule(self, validates: bool) -> None:
        """Refuses a schedule that lacks what it needs, once a run has chosen its defaults."""
        if self.ends_at_limit and not any(getattr(self, name) for name in LIMITS):
            raise InputError(
                f"--schedule={self.schedule} needs --max_steps, --max_epochs or --max_minutes."
            )
        if self.schedule == "inverse_sqrt" and not self.warmup_steps:
            raise InputError("--schedule=inverse_sqrt needs --warmup_steps.")
        if self.schedule == "plateau" and not validates:
            raise InputError("--schedule=plateau needs a validation set.")

    @property
    def languages(self) -> tuple[str, str] | None:
        """The source's code and the target's, if they are given."""
        given = self.source_lang, self.target_lang
        return (given[0], given[1]) if given[0] and given[1] else None

    @property
    def ends_at_limit(self) -> bool:
        """Whether the learning rate at each step depends on where the run will end."""
        return self.schedule in ("linear", "cosine")

    def text_files(self) -> list[tuple[str, str]]:
        """Returns each path of the corpora and the validation sets, after its option's name."""
        names = (*CORPUS_OPTIONS, *VALIDATION_FILES)
        return [(name, path) for name in names for path in getattr(self, name)]

    def tags(self, split: str) -> list[str]:
        """Returns the tag of each "train" or "valid" text, file pairs first; "" for none.

        With `both_directions`, the texts come a second time, swapped.
        """
        if self.both_directions:
            codes = self.target_lang, self.source_lang
            return [f"<2{code}>" for code in codes for _ in range(self._count(split))]
        given = getattr(self, f"{split}_tags") or ["none"] * self._count(split)
        return ["" if tag == "none" else tag for tag in given]

    def _count(self, split: str) -> int:
        return len(getattr(self, f"{split}_source") + getattr(self, f"{split}_tsv"))

    def _check_files(self) -> None:
        for split in ("train", "valid"):
            sources, targets = (len(getattr(self, f"{split}_{s}")) for s in ("source", "target"))
            if sources != targets:
                raise InputError(
                    f"--{split}_source names {sources} file(s),"
                    f" but --{split}_target names {targets}."
                )
        if self.train_weights and len(self.train_weights) != (corpora := self._count("train")):
            raise InputError(
                f"--train_weights has {len(self.train_weights)} value(s) for {corpora} corpora."
            )
        if (self.source_vocab is None) != (self.target_vocab is None):
            raise InputError("--source_vocab and --target_vocab go together.")
        if [path for _, path in self.text_files()].count("-") > 1:
            raise InputError("Only one file can be standard input.")
        if self.valid_source and self.valid_tsv:
            raise InputError("Give --valid_tsv or --valid_source and --valid_target, not both.")

    def _check_tags(self) -> None:
        if self.both_directions and (self.train_tags or self.valid_tags):
            raise InputError("--both_directions sets the tags itself, so give none.")
        if self.both_directions and self.source_lang and self.source_lang == self.target_lang:
            raise InputError("--both_directions needs two different languages.")
        for split, texts in (("train", "corpora"), ("valid", "validation sets")):
            tags, count = getattr(self, f"{split}_tags"), self._count(split)
            if tags and count and len(tags) != count:
                raise InputError(f"--{split}_tags has {len(tags)} value(s) for {count} {texts}.")
            for tag in tags:
                if not _TAG.fullmatch(tag):
                    raise InputError(
                        f"--{split}_tags takes names such as <2fr>, or none, not {tag!r:.50}."
                    )
