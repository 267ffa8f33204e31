"""The one way to make an export, from Python or from `deepnmt export`."""

import contextlib
import dataclasses
import datetime
import errno
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, atomic_folder, publish, staging_folder
from keras_deepnmt.config.export import SAMPLING_AND_LISTS, ExportConfig
from keras_deepnmt.config.options import items, updated
from keras_deepnmt.evaluation.parameters import by_part
from keras_deepnmt.exporting.card import model_card
from keras_deepnmt.exporting.litert import write_litert
from keras_deepnmt.exporting.saved_model import write_saved_model
from keras_deepnmt.formats.languages import check_languages
from keras_deepnmt.inference.runtime import language_tags
from keras_deepnmt.inference.shortlist import Shortlist
from keras_deepnmt.inference.translator import target_tag
from keras_deepnmt.model.loading import Models, load_models
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.metadata import Metadata

log = logging.getLogger(__name__)


def export(
    model: Models,
    export_dir: PathLike,
    *,
    format: str = "saved_model",
    quantize: str | None = None,
    shortlist: bool = True,
    source_lang: str | None = None,
    target_lang: str | None = None,
    license: str | None = None,
    versioned: bool = True,
    **options: Any,
) -> Path:
    """Writes the next numbered version under `export_dir`, and returns its folder.

    The folder appears atomically, so a server may be polling for it. It has a model card, and no
    path of this machine.

    Args:
        model: a `TranslationModel`, or the path of a model folder, of a checkpoint in one, of a
            `.keras` file or of a SavedModel export. A list of those is an ensemble.
        export_dir: the folder that holds the versions.
        format: "saved_model", for TensorFlow Serving, or "litert", which runs without TensorFlow.
        quantize: "int8" makes a LiteRT export smaller and faster.
        shortlist: whether the export searches only among the pieces that are likely for each
            sentence. A model that has no lexicon of its training corpus gets no shortlist.
        source_lang: the source's language code, by which a server's clients choose a model. By
            default it is the model's, or else that of the version before.
        target_lang: the target's. Neither may contradict the model.
        license: the licence for the model card, by its identifier on the Hub, such as "mit".
        versioned: if False, `export_dir` is the new export itself, as for `model.export`.
        **options: fields of `SearchConfig`, which become the export's defaults.
    """
    config = ExportConfig(
        format=format,
        quantize=quantize,
        shortlist=shortlist,
        license=license,
        source_lang=source_lang,
        target_lang=target_lang,
    )
    for name in options.keys() & SAMPLING_AND_LISTS:
        raise InputError(f"An export has no default for `{name}`; pass it when translating.")
    path = Path(export_dir).expanduser()
    base = path if versioned else path.parent
    if versioned and (base.is_file() or (base / exports.RECORD).exists()):
        kind = "a file" if base.is_file() else "one version of an export"
        raise InputError(f"--export_dir={base} is {kind}. Name the folder for the versions.")
    models, defaults = load_models(model)
    if not all(np.isfinite(w.numpy()).all() for each in models for w in each.weights):
        raise InputError("The model has weights that are not numbers: its training has diverged.")
    members = [exports.publishable(each.metadata) for each in models]
    before = exports.find(base) if versioned or path.name.isdigit() else None
    config = _with_languages(config, members, before)
    search = updated(defaults, options)
    listed = Shortlist.of(members) if config.shortlist and not search.exact else None
    record = exports.ExportRecord(
        **dataclasses.replace(config, shortlist=bool(listed)).resolved(),
        search=search,
        # A model in memory may have trained on since it was read.
        models=[{} if each in items(model) else each.metadata.checkpoint for each in models],
        parameters=[dict(by_part(each.shapes())) for each in models],
        origin={
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "keras_deepnmt": keras_deepnmt.__version__,
            "tensorflow": tf.__version__,
            "keras": keras.__version__,
        },
    )
    with staging_folder(base / "next") if versioned else atomic_folder(path) as folder:
        exports.write_record(folder, record, members)
        (folder / exports.CARD).write_text(model_card(record, members), encoding="utf-8")
        if config.format == "litert":
            write_litert(folder, models, config.quantize == "int8", listed)
            exports.pack_into_graph(folder)
        else:
            languages = record.source_lang, record.target_lang
            with _holding(models[0], members[0]):  # Its graph has the first model's vocabularies.
                write_saved_model(folder, models, search, languages, listed)
        return _publish_next(folder, base) if versioned else path


@contextlib.contextmanager
def _holding(model: TranslationModel, metadata: Metadata) -> Iterator[None]:
    own, model.metadata = model.metadata, metadata
    try:
        yield
    finally:
        model.metadata = own


def _with_languages(
    config: ExportConfig, models: Sequence[Metadata], before: Path | None
) -> ExportConfig:
    """Checks the given languages, or fills in those of the models, or of the version `before`."""
    known = next((each.languages for each in models if each.languages), None)
    if config.source_lang and config.target_lang:
        target_tag(language_tags(models[0].tags), known, config.target_lang)
        given = config.source_lang, config.target_lang
        if not models[0].reverse_profile:
            check_languages(known and (known[0], config.target_lang), given, "The model")
            return config
        check_languages(known, given, "The model")  # Its own codes say which tag is which.
    record = exports.read_record(before) if before else None
    served = (record.source_lang, record.target_lang) if record else (None, None)
    source, target = known or served
    if served[0] and served != (source, target):
        log.warning(
            "%s is for %s to %s, but this model for %s to %s.", before, *served, source, target
        )
    return dataclasses.replace(config, source_lang=source, target_lang=target)


def _publish_next(folder: Path, base: Path) -> Path:
    version = max(exports.versions(base), default=0)
    while True:
        version += 1
        try:
            publish(folder, base / str(version))
            return base / str(version)
        except OSError as error:  # Another export may have just taken that number.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise
