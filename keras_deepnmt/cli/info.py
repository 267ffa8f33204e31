"""Show the architecture and parameter count of a model, or of one that flags describe."""

import collections
import dataclasses
import json
import logging
import math
from collections.abc import Mapping
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.cli.common import flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.options import Options, option, pick

log = logging.getLogger(__name__)


@flag_group
class Flags(Options):
    model: tuple[str, ...] = option(
        (), "A model, checkpoint or export; else the flags count.", path=True
    )
    vocab_size: int = option(
        TrainingConfig.vocab_size, "Tokens a side, with no --model.", minimum=2
    )
    source_vocab_size: int | None = option(
        None, "Source tokens, if not --vocab_size.", minimum=2, aliases=("n_words_src",)
    )
    target_vocab_size: int | None = option(
        None, "Target tokens, if not --vocab_size.", minimum=2, aliases=("n_words",)
    )
    format: str = option("text", "How the result is printed.", choices=("text", "json"))


OPTIONS = (Flags, ModelConfig)


def run(values: Mapping[str, Any]) -> None:
    flags, config = pick(Flags, values), pick(ModelConfig, values)
    if flags.model and (unused := sorted(values.keys() - {"model", "format"})):
        log.warning("No effect with --model: --%s.", ", --".join(unused))
    start_tensorflow()
    from keras_deepnmt.storage.loading import load_models

    if flags.model:
        facts: list[dict[str, Any]] = [
            _facts(each.spec.config, each.model.source_size, each.model.target_size)
            | {"weights": dict(each.record)}
            for each in load_models(flags.model)[0]
        ]
    else:
        sizes = (
            size or flags.vocab_size for size in (flags.source_vocab_size, flags.target_vocab_size)
        )
        facts = [_facts(config, *sizes)]
    total = sum(int(each["parameters"]) for each in facts)
    result = (
        facts[0] if len(facts) == 1 else {"parameters": total, "models": dict(enumerate(facts, 1))}
    )
    print(json.dumps(result, indent=2) if flags.format == "json" else "\n".join(_lines(result)))


def _facts(config: ModelConfig, source_size: int, target_size: int) -> dict[str, Any]:
    from keras_deepnmt.model.shapes import weight_shapes

    if config.shares_embeddings and source_size != target_size:
        raise InputError(
            f"--tie_embeddings={config.tie_embeddings} needs vocabularies of one size."
        )
    parts: collections.Counter[str] = collections.Counter()
    for name, shape in weight_shapes(config, source_size, target_size).items():
        parts[name.partition("/")[0]] += math.prod(shape)
    return {
        "parameters": parts.total(),
        "parameters_by_part": dict(parts),
        "source_vocab_size": source_size,
        "target_vocab_size": target_size,
        "config": dataclasses.asdict(config),
    }


def _lines(facts: Mapping[Any, Any], indent: str = "") -> list[str]:
    lines = []
    for name, value in facts.items():
        if isinstance(value, dict):
            lines += [f"{indent}{name}", *_lines(value, indent + "  ")]
        else:
            form = {int: ",", float: ".3f"}.get(type(value), "")
            lines.append(f"{indent + str(name):32}{value if form else str(value):{form}}")
    return lines
