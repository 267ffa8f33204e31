"""The rule by which a new run chooses the options that it was not given."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.training import LIMITS, VALIDATION_FILES


class CorpusSize(NamedTuple):
    """All that the rule knows of the training data."""

    characters: int  # of both sides
    alphabet: int  # distinct characters in a sample
    spare_pairs: int  # how many can be held out for validation


class Gpus(NamedTuple):
    """The GPUs that share each batch."""

    gigabytes: float  # of all together
    bfloat16: bool


class _Size(NamedTuple):
    reads: float  # the fewest characters that a run reads, over all its epochs
    embedding_size: int
    state_size: int
    most_pieces: int


_SIZES = (
    _Size(0, 128, 128, 4000),
    _Size(40e6, 128, 256, 6000),
    _Size(2e9, 256, 512, 16_000),  # This and the next are for GPUs only.
    _Size(8e9, 512, 1024, 32_000),
)
_ARCHITECTURE = ("enc_", "dec_", "linear_path", "cell", "transition_cell")
_CHARACTERS_PER_TOKEN = 7  # Those of both sides, for each token of the longer one.


def choose(corpus: CorpusSize, gpus: Gpus | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns values for options that are not `given`. docs/training.md states the rule.

    >>> chosen = choose(CorpusSize(4_000_000, 100, 1000), None, {"state_size": 512})
    >>> chosen["max_epochs"], chosen["vocab_size"], chosen["learning_rate"]
    (25, 6000, 0.003)
    """
    chosen, reads = _budget(corpus.characters, gpus, given)
    size = max(each for each in _SIZES[: 4 if gpus else 2] if each.reads <= reads)
    state, tokens = given.get("state_size", size.state_size), reads / _CHARACTERS_PER_TOKEN
    most = max(1600, 100 * gpus.gigabytes * 1024 / max(state, 512)) if gpus else 1600
    batch = given.get("batch_tokens") or _hundreds(min(max(tokens / 5000, 800), most))
    updates = given.get("max_steps") or max(1, round(tokens / batch))
    repeats = reads >= 15 * corpus.characters
    chosen |= {
        "max_train_length": 200,
        "batch_tokens": batch,
        "warmup_steps": min(updates // 10, max(100, updates // 50), 4000),
        "average_decay": round(min(max(1 - 40 / updates, 0.9), 0.9995), 4),
        "valid_steps": max(1000, _hundreds(updates / 40)),
        "weight_decay": 0.15 if repeats else 0.05,
        **dict.fromkeys(("dropout_embedding", "dropout_hidden"), 0.2 if repeats else 0.1),
        **dict.fromkeys(("dropout_source", "dropout_target"), 0.1 if repeats else 0.0),
    }
    if not any(given.get(name) for name in VALIDATION_FILES):
        chosen["valid_pairs"] = corpus.spare_pairs
    if not given.get("source_vocab") and (given.get("new_vocab") or not given.get("init_from")):
        pieces = min(max(3 * math.sqrt(corpus.characters), 1000), size.most_pieces)
        chosen["vocab_size"] = _hundreds(max(pieces, 2 * corpus.alphabet + 300))
    if not given.get("init_from"):
        chosen |= _new_model(size, state, batch, given)
    if gpus:
        own_cells = not (given.get("cell") or given.get("transition_cell"))
        mixed = gpus.bfloat16 and own_cells and given.get("fused", True)
        chosen |= {"jit_compile": True, "precision": "bfloat16" if mixed else "float32"}
    return {name: value for name, value in merge(chosen, given).items() if name not in given}


def _budget(
    characters: int, gpus: Gpus | None, given: Mapping[str, Any]
) -> tuple[dict[str, Any], float]:
    """Returns the schedule and its end, and about how many characters the run will read."""
    epochs = min(max(round((30e9 if gpus else 100e6) / characters), 3), 30)
    chosen: dict[str, Any] = {}
    if "schedule" not in given:  # Its last updates are its best, so nothing may stop it early.
        chosen = {"schedule": "linear", "patience": 0}
    if given.get("schedule", "linear") in ("linear", "cosine") and not any(map(given.get, LIMITS)):
        chosen["max_epochs"] = epochs
    per_unit = {
        "max_epochs": characters,
        "max_steps": _CHARACTERS_PER_TOKEN * (given.get("batch_tokens") or 1600),
        "max_minutes": 100e6 if gpus else 2e6,
    }
    limits = [given[name] * per_unit[name] for name in LIMITS if given.get(name)]
    return chosen, min(limits, default=epochs * characters)


def _new_model(size: _Size, state: int, batch: int, given: Mapping[str, Any]) -> dict[str, Any]:
    rate = 0.012 * min(128 / state, 1) * math.sqrt(min(batch / 1600, 1))
    one_vocabulary = given.get("joint_vocab", True) and not given.get("source_vocab")
    chosen = {
        "embedding_size": size.embedding_size,
        "state_size": size.state_size,
        "tie_embeddings": "all" if one_vocabulary else "decoder",
        "unigram_bias": True,
        "learning_rate": float(f"{rate:.2g}"),
        "embedding_rate_factor": 4.0,
    }
    if not any(name.startswith(_ARCHITECTURE) for name in given):
        chosen |= {"enc_transition_depth": 4, "linear_path": True}
    return chosen


def _hundreds(number: float) -> int:
    return round(number / 100) * 100


CHOSEN = frozenset(choose(CorpusSize(1, 1, 1), Gpus(1, True), {}))  # All that the rule can set.
