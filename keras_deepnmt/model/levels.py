"""Makes the cells of the encoder's and the decoder's levels, with a user's cell if there is one."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import keras

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.layers.cells import ConditionalGRUCell
from keras_deepnmt.layers.chain import BlockChain

Chain = TypeVar("Chain", bound=BlockChain)
CellClass = Callable[..., keras.Layer]  # A class that takes `units`, or a partial of one.


def with_first_block(level: Chain, cell: CellClass | None) -> Chain:
    """Returns `level`, with a `cell` of its width in the place of its first block."""
    if cell is not None:
        level.start_with(cell(units=level.units))
    return level


def serialise_cell(cell: CellClass) -> dict[str, Any]:
    """Checks a `cell` argument, and returns it as JSON values."""
    partial = cell if isinstance(cell, functools.partial) else functools.partial(cell)
    kind = partial.func
    if not (isinstance(kind, type) and issubclass(kind, keras.Layer)) or partial.args:
        raise ValueError(
            "`cell` must be a class, such as keras.layers.LSTMCell, or a functools.partial of one"
            f" with keyword arguments, since each level needs a cell of its own. Received: {cell!r}"
        )
    if issubclass(kind, ConditionalGRUCell):
        raise ValueError("`cell` cannot attend: it takes the place of the block before attention.")
    return {
        "module": "keras.layers" if kind.__module__.startswith("keras.src") else kind.__module__,
        "class_name": kind.__name__,
        "registered_name": keras.saving.get_registered_name(kind),
        "config": keras.saving.serialize_keras_object(partial.keywords),
    }


def deserialise_cell(stored: Mapping[str, Any]) -> CellClass:
    """Reverses `serialise_cell`. It finds only Keras's cells and those that Keras was told of."""
    name = stored["class_name"]
    kind = keras.saving.get_registered_object(stored["registered_name"])
    kind = kind or keras.saving.get_registered_object(name)
    if kind is None and stored["module"] == "keras.layers":
        kind = getattr(keras.layers, name, None)
    if kind is None:
        raise InputError(
            f"The model uses the cell {name}, which is not known here. Open it from Python, after"
            " registering that class with keras.saving.register_keras_serializable."
        )
    return functools.partial(kind, **keras.saving.deserialize_keras_object(dict(stored["config"])))
