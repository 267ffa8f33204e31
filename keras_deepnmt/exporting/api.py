"""The one way to make an export, from Python or from `deepnmt export`."""

import dataclasses
import datetime
import errno
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import keras_deepnmt
from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.files import PathLike, atomic_folder, publish, staging_folder
from keras_deepnmt.config.export import ExportConfig
from keras_deepnmt.config.options import items, updated
from keras_deepnmt.data.cache import EncodedCorpus
from keras_deepnmt.data.mixture import Mixture
from keras_deepnmt.data.shortlist import Shortlist, learn_lexicon, make_shortlist
from keras_deepnmt.exporting.litert import write_litert
from keras_deepnmt.exporting.saved_model import write_saved_model
from keras_deepnmt.model.loading import Models, describe, load_models
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.folder import CACHE

_PER_CALL = {"n_best", "sample", "temperature", "top_k", "seed"}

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
    versioned: bool = True,
    **options: Any,
) -> Path:
    """Writes the next numbered version under `export_dir`, and returns its folder.

    The folder appears atomically, so a server may be polling for it.

    Args:
        model: a `TranslationModel`, or the path of a model folder, of a checkpoint in one, of a
            `.keras` file or of a SavedModel export. A list of those is an ensemble.
        export_dir: the folder that holds the versions.
        format: "saved_model", for TensorFlow Serving, or "litert", which runs without TensorFlow.
        quantize: "int8" makes a LiteRT export smaller and faster.
        shortlist: whether a LiteRT export searches only among the pieces that are likely for each
            sentence. A model that has no lexicon of its training corpus gets no shortlist.
        source_lang: the source's language code, by which a server's clients choose a model. By
            default it is the model's, or else that of the version before.
        target_lang: the target's.
        versioned: if False, `export_dir` is the new export itself, as for `model.export`.
        **options: fields of `SearchConfig`, which become the export's defaults.
    """
    languages = {"source_lang": source_lang, "target_lang": target_lang}
    config = ExportConfig(format=format, quantize=quantize, shortlist=shortlist, **languages)
    for name in _PER_CALL & options.keys():
        raise InputError(f"An export has no default for `{name}`; pass it when translating.")
    path = Path(export_dir).expanduser()
    base = path if versioned else path.parent
    if versioned and (base.is_file() or (base / exports.RECORD).exists()):
        kind = "a file" if base.is_file() else "one version of an export"
        raise InputError(f"--export_dir={base} is {kind}. Name the folder for the versions.")
    models, defaults = load_models(model)
    if not all(np.isfinite(w.numpy()).all() for each in models for w in each.weights):
        raise InputError("The model has weights that are not numbers: its training has diverged.")
    if not config.source_lang:
        before = exports.find(base) if versioned or path.name.isdigit() else None
        config = _with_languages(config, models, before)
    listed = _shortlist(model, models) if config.shortlist and config.format == "litert" else None
    record = exports.ExportRecord(
        **dataclasses.replace(config, shortlist=bool(listed)).resolved(),
        search=updated(defaults, options),
        # A model in memory may have trained on since it was read.
        models=[{} if each in items(model) else each.metadata.checkpoint for each in models],
        origin={
            "models": [describe(each) for each in items(model)],
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "keras_deepnmt": keras_deepnmt.__version__,
            "tensorflow": tf.__version__,
            "keras": keras.__version__,
        },
    )
    with staging_folder(base / "next") if versioned else atomic_folder(path) as folder:
        exports.write_record(folder, record, [each.metadata for each in models])
        if config.format == "litert":
            write_litert(folder, models, record, listed)
        else:
            write_saved_model(folder, models, record.search)
        return _publish_next(folder, base) if versioned else path


def _shortlist(named: Models, models: Sequence[TranslationModel]) -> Shortlist | None:
    members, path = [each.metadata for each in models], items(named)[0]
    # A model folder from an earlier release has no lexicon, but may still hold its encoded corpus.
    if len(members) == 1 and path not in models and not members[0].lexicon:
        cached = sorted(Path(path).expanduser().glob(f"{CACHE}/*"))
        corpora = [*filter(None, map(EncodedCorpus.open, cached))]
        if corpora and not members[0].origin.get("init_from"):
            lexicon = learn_lexicon(Mixture(corpora, (), seed=1), members[0])
            members = [dataclasses.replace(members[0], lexicon=lexicon)]
    return make_shortlist(members) if all(each.lexicon for each in members) else None


def _with_languages(
    config: ExportConfig, models: Sequence[TranslationModel], before: Path | None
) -> ExportConfig:
    """Fills in the languages that the models know, or else those of the version `before`."""
    known = {each.metadata.languages for each in models if each.metadata.languages}
    if len(known) > 1:
        raise InputError(
            "The models differ in their languages. Give --source_lang and --target_lang."
        )
    record = exports.read_record(before) if before else None
    served = (record.source_lang, record.target_lang) if record else (None, None)
    source, target = known.pop() if known else served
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
