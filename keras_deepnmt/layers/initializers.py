"""The original's initial values: square matrices are orthogonal, others normal with σ = 0.01."""

import contextlib
import contextvars
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_GENERATOR: contextvars.ContextVar[np.random.Generator | None] = contextvars.ContextVar("generator")


@contextlib.contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Matrices built inside draw from `seed`. With None they stay zero, ready to be loaded."""
    token = _GENERATOR.set(None if seed is None else np.random.default_rng(seed))
    try:
        yield
    finally:
        _GENERATOR.reset(token)


def matrix(*widths: int, orthogonal: bool = True) -> Callable[..., np.ndarray]:
    """Returns an initialiser for side-by-side matrices of `widths`, each drawn on its own."""

    def initialise(shape: tuple[int, int], dtype: Any = None) -> np.ndarray:
        try:
            generator = _GENERATOR.get()
        except (
            LookupError
        ):  # Python's generator is the one that `keras.utils.set_random_seed` sets.
            generator = np.random.default_rng(random.getrandbits(64))
        if generator is None:
            return np.zeros(shape, np.float32)
        return np.hstack([_draw(generator, shape[0], width, orthogonal) for width in widths])

    return initialise


def _draw(generator: np.random.Generator, rows: int, columns: int, orthogonal: bool) -> np.ndarray:
    normal = generator.standard_normal((rows, columns), np.float32)
    if not orthogonal or rows != columns:
        return 0.01 * normal
    q, r = np.linalg.qr(normal)
    return q * np.sign(np.diag(r))
