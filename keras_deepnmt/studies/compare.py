"""Trains several architectures on one corpus with one budget, and measures each."""

import dataclasses
import gc
import hashlib
import json
import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import atomic_file
from keras_deepnmt.config import ModelConfig, SearchConfig, TrainingConfig, presets
from keras_deepnmt.config.options import pick
from keras_deepnmt.evaluation.metrics import quality
from keras_deepnmt.inference.tensorflow_runtime import TensorFlowRuntime
from keras_deepnmt.storage.loading import load_model
from keras_deepnmt.storage.spec import file_digest
from keras_deepnmt.studies import recipe
from keras_deepnmt.text.parallel import ParallelText
from keras_deepnmt.text.reader import read_json
from keras_deepnmt.training.api import run_training
from keras_deepnmt.training.preparation import training_texts
from keras_deepnmt.training.validation import validation_pairs

log = logging.getLogger(__name__)

TestSets = dict[str, tuple[list[str], list[str]]]


@dataclasses.dataclass(frozen=True)
class Result:
    """What one run achieved. `tests` holds each test set's "bleu", "chrf" and "translations"."""

    architecture: str
    seed: int
    parameters: int
    tokens_per_second: float
    sentences_per_second: float
    cross_entropy: float  # per sentence, of the weights that were kept
    curve: list[dict[str, float]]
    tests: dict[str, dict[str, Any]]
    fingerprint: str


def read_test_sets(
    sources: Sequence[str], references: Sequence[str], encoding: str | None
) -> TestSets:
    """Returns each test set's sources and references, under a name that tells it apart."""
    if len(sources) != len(references):
        raise InputError(
            f"--test_source names {len(sources)} file(s), --test_reference {len(references)}."
        )
    stems = [Path(source).stem for source in sources]
    names = (
        stems if len(set(stems)) == len(stems) else [f"{n}: {s}" for n, s in enumerate(sources, 1)]
    )
    pairs = zip(names, sources, references, strict=True)
    return {
        name: ParallelText(source, reference, encoding).read() for name, source, reference in pairs
    }


def run_study(
    folder: Path,
    architectures: Sequence[str],
    seeds: Sequence[int],
    options: Mapping[str, Any],
    tests: TestSets,
) -> list[Result]:
    """Trains and measures what is not done yet. `options` are those of `train`, less the depths."""
    options = recipe.as_begun(folder, options)
    config = pick(TrainingConfig, options)
    if not any(getattr(config, limit) for limit in recipe.LIMITS):
        raise InputError("A comparison needs a budget: --max_steps, --max_epochs or --max_minutes.")
    validation = validation_pairs(config)
    if validation is None:
        raise InputError("A comparison needs --valid_source and --valid_target.")
    given = {
        name: presets.resolve(["shallow", *name.split("+")], options.items())
        for name in architectures
    }
    for values in given.values():
        pick(ModelConfig, values)
    corpus = [file_digest(Path(path)) for text in training_texts(config) for path in text.files]
    recipe.hold(folder, config, pick(ModelConfig, options))
    settings = ([getattr(config, limit) for limit in recipe.LIMITS], corpus, validation, tests)
    fingerprint = hashlib.sha256(repr(settings).encode()).hexdigest()

    results = []
    for seed in seeds:
        for name in architectures:
            place = folder / name / f"seed-{seed}"
            result = _finished(place, fingerprint)
            if result is None:
                log.info("== %s, seed %d", name, seed)
                measured = _measure(place, {**given[name], "seed": seed}, tests, config)
                result = Result(name, seed, **measured, fingerprint=fingerprint)
                with atomic_file(place / "result.json", "w") as stream:
                    json.dump(dataclasses.asdict(result), stream)
                gc.collect()  # A run's graphs and variables refer to each other.
            results.append(result)
    return results


def _finished(place: Path, fingerprint: str) -> Result | None:
    try:
        result = Result(**read_json(place / "result.json", 2**30))
    except (InputError, TypeError):
        return None
    return result if result.fingerprint == fingerprint else None


def _measure(
    place: Path, values: Mapping[str, Any], tests: TestSets, config: TrainingConfig
) -> dict[str, Any]:
    progress = run_training(place, values)
    stored = load_model([place], "compare")
    runtime, search = TensorFlowRuntime([stored]), SearchConfig()
    runtime.search(["Warm up."], search)
    measured, seconds = {}, 0.0
    for name, (sources, references) in tests.items():
        start = time.perf_counter()
        texts = [hypotheses[0].text for hypotheses in runtime.search(sources, search)]
        seconds += time.perf_counter() - start
        scores = quality(texts, references, config.bleu_tokenize)
        measured[name] = {**scores._asdict(), "translations": texts}
    return {
        "parameters": stored.model.count_params(),
        "tokens_per_second": progress.update_tokens / (progress.update_seconds or 1),
        "sentences_per_second": sum(len(sources) for sources, _ in tests.values()) / seconds,
        "cross_entropy": stored.record["metrics"]["cross_entropy_per_sentence"],
        "curve": progress.validations,
        "tests": measured,
    }
