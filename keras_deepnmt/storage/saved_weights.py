"""A SavedModel's variables, from which its models are rebuilt without running its graph."""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.model.model import TranslationModel
from keras_deepnmt.storage import exports
from keras_deepnmt.storage.folder import StoredModel


def variables(models: Sequence[TranslationModel]) -> dict[str, tf.Variable]:
    """Returns each weight once, under the name that an export's `weights` gives it."""
    return {
        f"model_{number}-{name.replace('/', '-')}": weight.value
        for number, model in enumerate(models, 1)
        for name, weight in model.named_weights().items()
    }


def read_members(folder: Path, record: exports.ExportRecord) -> list[StoredModel]:
    """Returns the models in one version of a SavedModel export."""
    members = []
    for number, source in enumerate(record.models, 1):
        spec = exports.read_spec(folder, number)
        members.append(StoredModel(spec, spec.build(), source))
    try:
        reader = tf.train.load_checkpoint(str(folder / "variables" / "variables"))
        for name, variable in variables([member.model for member in members]).items():
            variable.assign(reader.get_tensor(f"weights/{name}/.ATTRIBUTES/VARIABLE_VALUE"))
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"The weights in {folder} are damaged ({error!s:.100}).") from None
    return members
