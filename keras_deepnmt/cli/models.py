"""The commands that describe, average, export and convert stored models."""

import importlib.util
import json
import logging
from collections.abc import Mapping
from typing import Any

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.cli.common import ModelFlags, Values, command, flag_group
from keras_deepnmt.cli.runtime import start_tensorflow
from keras_deepnmt.config import ModelConfig, SearchConfig
from keras_deepnmt.config.export import SAMPLING_AND_LISTS, ExportConfig
from keras_deepnmt.config.options import REQUIRED, Options, declared_options, option, pick
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.fetching import opened
from keras_deepnmt.vocab.dictionary import MAX_SIZE

log = logging.getLogger(__name__)

_VOCAB_RANGE = {"minimum": 2, "maximum": MAX_SIZE}


@flag_group
class InfoFlags(Options):
    model: tuple[str, ...] = option(
        (), "A model folder, checkpoint, .keras file or export, in place of flags.", path=True
    )
    vocab_size: int = option(8000, "Tokens a side, with no --model.", **_VOCAB_RANGE)
    source_vocab_size: int | None = option(
        None, "Source tokens, if not --vocab_size.", aliases=("n_words_src",), **_VOCAB_RANGE
    )
    target_vocab_size: int | None = option(
        None, "Target tokens, if not --vocab_size.", aliases=("n_words",), **_VOCAB_RANGE
    )
    format: str = option("text", "How the result is printed.", choices=("text", "json"))


@command(InfoFlags, ModelConfig)
def run_info(values: Values) -> None:
    """Show the architecture and parameter count of a model, or of one that flags describe."""
    flags, config = pick(InfoFlags, values), pick(ModelConfig, values)
    if flags.model and (unused := sorted(values.keys() - {"model", "format"})):
        log.warning("No effect with --model: --%s.", ", --".join(unused))
    if flags.model:
        facts = [each for path in flags.model for each in _stored(path)]
    else:
        source, target = flags.source_vocab_size, flags.target_vocab_size
        facts = [_facts(config, source or flags.vocab_size, target or flags.vocab_size)]
    counts = [each["parameters"] for each in facts]
    total = sum(counts) if all(counts) else None
    ensemble = {"parameters": total, "models": dict(enumerate(facts, 1))}
    result = ensemble if facts[1:] else facts[0]
    print(json.dumps(result, indent=2) if flags.format == "json" else "\n".join(_lines(result)))


def _stored(path: str) -> list[dict[str, Any]]:
    """Describes each model at `path`, with what is known of its weights and its export."""
    with opened(path) as local:
        folder = exports.find(local)
        record = exports.read_record(folder) if folder else None
        if folder and record:
            found = [exports.read_metadata(folder, n) for n, _ in enumerate(record.models, 1)]
        else:
            start_tensorflow()
            from keras_deepnmt.model.loading import load_models

            found = [model.metadata for model in load_models([local])[0]]
    counts = dict(enumerate(record.parameters if record else ()))
    more = {"export": {"format": record.format, "quantize": record.quantize}} if record else {}
    return [
        _facts(x.config, x.source.size, x.target.size, x.languages, counts.get(index))
        | ({"both_directions": True} if x.reverse_profile else {})
        | more
        | {"weights": dict(x.checkpoint)}
        for index, x in enumerate(found)
    ]


def _facts(
    config: ModelConfig,
    source: int,
    target: int,
    languages: tuple[str, str] | None = None,
    parts: Mapping[str, int] | None = None,
) -> dict[str, Any]:
    if not parts and importlib.util.find_spec("tensorflow"):  # Counting takes the model's layers.
        start_tensorflow()
        from keras_deepnmt.evaluation.parameters import count_parameters

        parts = count_parameters(config, source, target)
    source_lang, target_lang = languages or (None, None)
    return {
        "parameters": sum(parts.values()) if parts else None,
        "parameters_by_part": dict(parts or {}),
        "source_lang": source_lang,
        "target_lang": target_lang,
        "source_vocab_size": source,
        "target_vocab_size": target,
        "config": config.resolved(),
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


@flag_group
class AverageFlags(Options):
    model: tuple[str, ...] = option(
        REQUIRED, "The checkpoints or models to average; with --last, one model folder.", path=True
    )
    last: int | None = option(None, "Average this many of the newest checkpoints.", minimum=1)
    model_dir: str = option(REQUIRED, "The new model folder.", path=True)


@command(AverageFlags)
def run_average(values: Values) -> None:
    """Average the weights of checkpoints into a new model."""
    flags = pick(AverageFlags, values)
    if (len(flags.model) == 1) != bool(flags.last):
        raise InputError("Give several checkpoints as --model, or one model folder and --last.")
    start_tensorflow()
    from keras_deepnmt.model.averaging import average, newest_checkpoints

    models = newest_checkpoints(flags.model[0], flags.last) if flags.last else flags.model
    average(models, flags.model_dir)
    print(flags.model_dir)


@flag_group
class ExportFlags(ModelFlags):
    export_dir: str = option(
        REQUIRED, "The next numbered version folder is written under this.", path=True
    )


@command(ExportFlags, ExportConfig, SearchConfig, left_out=SAMPLING_AND_LISTS)
def run_export(values: Values) -> None:
    """Write a SavedModel or a LiteRT file, with beam search inside."""
    flags, config = pick(ExportFlags, values), pick(ExportConfig, values)
    start_tensorflow()
    from keras_deepnmt.exporting.api import export

    search = {name: values[name] for name in declared_options(SearchConfig) if name in values}
    print(export(flags.model, flags.export_dir, **config.resolved(), **search))


@flag_group
class ImportNematusFlags(Options):
    input: str = option(
        REQUIRED, "The model.npz, with its options beside it in model.npz.json.", path=True
    )
    model_dir: str = option(REQUIRED, "The new model folder.", path=True)
    source_vocab: str | None = option(
        None, "The source dictionary, if not where the options say.", path=True
    )
    target_vocab: str | None = option(
        None, "The target dictionary, if not where the options say.", path=True
    )
    right_to_left: bool = option(False, "The model was trained on reversed targets.")


@command(ImportNematusFlags, opens_models=False)
def run_import_nematus(values: Values) -> None:
    """Make a model folder from a model of Theano Nematus."""
    flags = pick(ImportNematusFlags, values)
    start_tensorflow()
    from keras_deepnmt.nematus.reading import read_nematus
    from keras_deepnmt.storage.folder import write_model

    model = read_nematus(flags.input, flags.source_vocab, flags.target_vocab, flags.right_to_left)
    write_model(flags.model_dir, *model)
    print(flags.model_dir)


@flag_group
class ExportNematusFlags(ModelFlags):
    output_dir: str = option(
        REQUIRED, "A new folder for model.npz, its options and dictionaries.", path=True
    )


@command(ExportNematusFlags)
def run_export_nematus(values: Values) -> None:
    """Write a model in the format of Theano Nematus, which Marian also reads."""
    flags = pick(ExportNematusFlags, values)
    if len(flags.model) > 1:
        raise InputError(f"export_nematus takes one model, not an ensemble of {len(flags.model)}.")
    start_tensorflow()
    from keras_deepnmt.model.model import TranslationModel
    from keras_deepnmt.nematus.writing import write_nematus

    write_nematus(TranslationModel.load(flags.model[0]), flags.output_dir)
    print(flags.output_dir)
