"""The rule by which a new run chooses the options that it was not given."""

import enum
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from keras_deepnmt.base.machine import cores
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.training import LIMITS, VALIDATION_FILES

if TYPE_CHECKING:
    from keras_deepnmt.config.gpus import Gpus


class CorpusSize(NamedTuple):
    """All that the rule knows of the training data."""

    characters: int  # of both sides
    pairs: int
    alphabet: int  # distinct characters in a sample
    spare_pairs: int  # how many can be held out for validation


class Start(enum.Enum):
    """What a run starts from."""

    NEW = enum.auto()  # Random weights.
    NEW_TASK = enum.auto()  # A trained model, with a new language or vocabulary.
    SAME_TASK = enum.auto()  # A trained model of the same languages.
    REHEARSED = enum.auto()  # The same, and its corpus is at hand.


class _Size(NamedTuple):
    reads: float  # the fewest characters that a run reads, over all its epochs
    speed: float  # the characters that one core is taken to read in a minute
    embedding_size: int
    state_size: int
    enc_transition_depth: int
    most_pieces: int


_SIZES = (
    _Size(0, 3e6, 128, 128, 1, 8000),
    _Size(80e6, 1.2e6, 128, 256, 1, 8000),
    _Size(2e9, 0, 256, 512, 4, 16_000),  # This and the next are for GPUs only.
    _Size(8e9, 0, 512, 1024, 4, 32_000),
)
_CHARACTERS_PER_TOKEN = 7  # Those of both sides, for each token of the longer one.
_LONGEST = 200
_WIDENING_EPOCHS = 30  # Further epochs do not call for a wider model, which would overfit.
_OWN_LAYERS = ("cell", "transition_cell", "attention")


def choose(
    corpus: CorpusSize, gpus: "Gpus | None", given: Mapping[str, Any], start: Start = Start.NEW
) -> dict[str, Any]:
    """Returns values for the options that `given` lacks. docs/training.md states the rule.

    >>> chosen = choose(CorpusSize(4_000_000, 29_000, 100, 1000), None, {"state_size": 512})
    >>> chosen["max_epochs"], chosen["vocab_size"], chosen["learning_rate"]
    (46, 8100, 0.003)
    """
    given = {name: value for name, value in given.items() if value is not None}
    rehearsed = given.get("parent_pairs", max(corpus.pairs, 600) * (start is Start.REHEARSED))
    characters = corpus.characters * (corpus.pairs + rehearsed) // corpus.pairs
    characters *= 2 if given.get("both_directions") else 1
    validates = any(map(given.get, VALIDATION_FILES))
    # A few corrections are to be learnt by heart, in as few updates as that takes.
    corrects = start in (Start.SAME_TASK, Start.REHEARSED) and not (validates or corpus.spare_pairs)
    is_new = start is Start.NEW
    most_epochs = 60 if is_new else 20 if corrects else 30
    chosen = _schedule(characters, gpus, given, most_epochs)
    fused = given.get("fused", True) and not any(map(given.get, _OWN_LAYERS))

    def reading(size: _Size) -> float:
        speed = 100e6 if gpus else size.speed * min(cores(), 4) ** 0.75
        return _reads(characters, speed, chosen | given)

    def most_tokens(size: _Size) -> int:
        largest = _model(size, given) | {
            "vocab_size": size.most_pieces,
            "max_train_length": _LONGEST,
        }
        return gpus.batch_tokens(merge(largest, given), fused) if gpus else 1600

    sizes = [
        each
        for each in _SIZES[: 4 if gpus else 2]
        if each.reads <= min(reading(each), _WIDENING_EPOCHS * characters)
    ]
    size = max((each for each in sizes if most_tokens(each) >= 1600), default=sizes[0])
    reads = reading(size)
    state, tokens = given.get("state_size", size.state_size), reads / _CHARACTERS_PER_TOKEN
    batch = given.get("batch_tokens") or _hundreds(max(min(tokens / 5000, most_tokens(size)), 800))
    updates = given.get("max_steps") or max(1, round(tokens / batch))
    pieces = min(max(4 * math.sqrt(corpus.characters), 1000), size.most_pieces)
    rate = 0.012 * min(128 / state, 1) * math.sqrt(min(batch / 1600, 1))
    chosen |= {
        **_model(size, given),
        "max_train_length": _LONGEST,
        "valid_pairs": 0 if validates else corpus.spare_pairs,
        "parent_pairs": rehearsed,
        "vocab_size": _hundreds(pieces + corpus.alphabet),
        "unigram_bias": is_new,
        "corpus_embeddings": is_new,
        "softmax_samples": 0 if gpus else 700,
        "batch_tokens": batch,
        "learning_rate": float(f"{rate if is_new else rate / 4:.2g}"),
        # A short run sees few of the rare pieces, and Adam would push all the others away.
        "embedding_rate_factor": 0.25 if corrects else 4.0,
        "warmup_steps": min(updates // 10, max(100, updates // 50), 4000),
        "average_decay": round(min(max(1 - 40 / updates, 0.9), 0.9995), 4),
        "valid_steps": max(1000, _hundreds(updates / 40)),
        **_regularisation(0 if corrects else reads / characters, state, is_new),
        # XLA's batches hold padding, which a subclass's loss may not expect.
        "jit_compile": bool(gpus) and "model_class" not in given,
        "precision": "bfloat16" if gpus and gpus.bfloat16 and fused else "float32",
    }
    if given.get("schedule", "linear") not in ("linear", "cosine"):
        chosen.pop("max_epochs", None)  # They only sized the model.
    if not is_new:
        chosen["valid_steps"] = min(chosen["valid_steps"], max(100, _hundreds(updates / 2)))
    return {name: value for name, value in merge(chosen, given).items() if name not in given}


def _regularisation(epochs: float, state: int, is_new: bool) -> dict[str, float]:
    """Dropout slows learning, which pays only where the data repeats.

    Heavy dropout leaves a small model too little to learn with, so its data is varied instead.
    """
    word_dropout = sampling = 0.0
    if epochs < 24:
        dropout = 0.1 if epochs >= 12 else 0.05 if epochs >= 6 else 0.0
    elif is_new and state <= 256:
        dropout, sampling = 0.1 if state <= 128 else 0.2, 0.1
    else:
        dropout, word_dropout = 0.2, 0.1
    return {
        "weight_decay": 0.15 if epochs >= 24 else 0.1 if epochs >= 6 else 0.05 if epochs else 0.0,
        **dict.fromkeys(("dropout_embedding", "dropout_hidden"), dropout),
        **dict.fromkeys(("dropout_source", "dropout_target"), word_dropout),
        "subword_sampling": sampling,
    }


def _model(size: _Size, given: Mapping[str, Any]) -> dict[str, Any]:
    one_vocabulary = given.get("joint_vocab", True) and "source_vocab" not in given
    return {
        "embedding_size": size.embedding_size,
        "state_size": size.state_size,
        "tie_embeddings": "all" if one_vocabulary else "decoder",
        "enc_transition_depth": size.enc_transition_depth,
        "linear_path": True,
    }


def _schedule(
    characters: int, gpus: "Gpus | None", given: Mapping[str, Any], most_epochs: int
) -> dict[str, Any]:
    """Returns the schedule, and its epochs if no limit is given."""
    epochs = min(max(round((30e9 if gpus else 185e6) / characters), 3), most_epochs)
    # The last updates of a linear schedule are its best, so nothing may stop it early.
    chosen: dict[str, Any] = {"schedule": "linear", "patience": 10 * ("schedule" in given)}
    return chosen | ({} if any(map(given.get, LIMITS)) else {"max_epochs": epochs})


def _reads(characters: int, speed: float, options: Mapping[str, Any]) -> float:
    """Returns about how many characters a run will read."""
    per_unit = {
        "max_epochs": characters,
        "max_steps": _CHARACTERS_PER_TOKEN * (options.get("batch_tokens") or 1600),
        "max_minutes": speed,
    }
    return min(options[name] * per_unit[name] for name in LIMITS if options.get(name))


def _hundreds(number: float) -> int:
    return round(number / 100) * 100


CHOSEN = frozenset(choose(CorpusSize(1, 1, 1, 1), None, {}))  # All that the rule can set.
