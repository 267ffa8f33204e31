"""The base of our layers: weights have names that we choose, and stored models rely on."""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from typing import Any, TypeVar

import keras

P = TypeVar("P", bound="Part")
_PLANNING = contextvars.ContextVar("planning", default=False)


@dataclasses.dataclass(frozen=True)
class _Planned:
    name: str
    shape: tuple[int, ...]


@contextlib.contextmanager
def planning() -> Iterator[None]:
    """Layers built inside have only the names and shapes of their weights, and take no memory."""
    token = _PLANNING.set(True)
    try:
        yield
    finally:
        _PLANNING.reset(token)


class Part(keras.layers.Layer):
    """A layer that lists its sublayers, so that names do not depend on how Keras tracks them."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.parts: list[Part] = []

    def add_weight(self, *args: Any, **options: Any) -> Any:
        if _PLANNING.get():
            return _Planned(options["name"], options["shape"])
        return super().add_weight(*args, **options)

    def add(self, part: P, input_size: int) -> P:
        """Builds `part` for inputs that are `input_size` wide, and adopts it."""
        if not part.built:
            part.build((None, input_size))
        self.parts.append(part)
        return part

    def named_parts(self, prefix: str = "") -> Iterator[tuple[str, "Part"]]:
        """Yields this layer and all below it, each with a path such as `level_1/block_2/`."""
        yield prefix, self
        for part in self.parts:
            yield from part.named_parts(f"{prefix}{part.name}/")

    def named_weights(self) -> dict[str, keras.Variable]:
        """Returns every weight by its path, such as `level_1/block_2/state/kernel`."""
        return {
            path + value.name: value
            for path, part in self.named_parts()
            for value in vars(part).values()
            if isinstance(value, keras.Variable | _Planned)
        }
