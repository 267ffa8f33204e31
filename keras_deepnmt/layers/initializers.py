"""Initial weights. Square matrices are orthogonal, and others normal.

The original gives those others σ = 0.01. Their outputs are then so small that Adam's first steps
on the biases drown them before the norm, and a narrow model hardly learns for hundreds of updates.
The default, "glorot", scales σ to the matrix instead.
"""

import contextlib
import contextvars
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

Initializer = Callable[..., np.ndarray]
_CARRY_BIAS = 4.0
_RESIDUAL_GAIN = 0.1


class _Source(NamedTuple):
    generator: np.random.Generator | None
    scheme: str = "glorot"


_SOURCE: contextvars.ContextVar[_Source | None] = contextvars.ContextVar("source", default=None)


@contextlib.contextmanager
def seeded(seed: int | None, scheme: str = "glorot") -> Iterator[None]:
    """Weights built inside draw from `seed`. With None they stay zero, ready to be loaded."""
    token = _SOURCE.set(_Source(None if seed is None else np.random.default_rng(seed), scheme))
    before = random.getstate()
    random.seed(seed)  # Keras's initialisers, which a user's cell has, take their seeds from here.
    try:
        yield
    finally:
        random.setstate(before)
        _SOURCE.reset(token)


def matrix(*widths: int, orthogonal: bool = True) -> Initializer:
    """Returns an initialiser for side-by-side matrices of `widths`, each drawn on its own."""
    return _initializer(widths, orthogonal, lambda rows, columns: 2 / (rows + columns))


def table(width: int) -> Initializer:
    """Returns an initialiser for a matrix with a row per token, each of length 1 or so."""
    return _initializer((width,), True, lambda _, columns: 1 / columns)


def input_bias(shape: tuple[int], dtype: Any = None) -> np.ndarray:
    """Draws the bias of a cell's input term: close to the original's zero, but not zero.

    With zero, the state stays zero for as long as a sentence's first words are dropped. Each norm
    of a zero vector multiplies the gradient by 1 / sqrt(ε), and a deep transition's then overflows.
    """
    generator = _source().generator
    if generator is None:
        return np.zeros(shape, np.float32)
    return 1e-3 * generator.standard_normal(shape, np.float32)


def carry_bias() -> float:
    """Returns where the update gate's bias starts in a block that has no input.

    From the original's zero the gate is half open, and a transition of depth 8 passes on 1/256 of
    its state. Recurrent Highway Networks (Zilly et al., 2017) start toward carrying, as this does.
    """
    return _CARRY_BIAS if _starts_our_way() else 0.0


def residual_gain() -> float:
    """Returns where the gains of the candidate's norms start in a level above the first.

    From the original's one, each new level adds about as much noise as its input has signal.
    """
    return _RESIDUAL_GAIN if _starts_our_way() else 1.0


def fresh(initializer: Any) -> Any:
    """Returns a Keras initialiser that draws anew. An unseeded instance repeats its first draw."""
    if not isinstance(initializer, keras.Initializer):
        return initializer
    return lambda shape, dtype=None: initializer.clone()(shape, dtype=dtype)


def _source() -> _Source:
    # Python's generator is the one that `keras.utils.set_random_seed` sets.
    return _SOURCE.get() or _Source(np.random.default_rng(random.getrandbits(64)))


def _starts_our_way() -> bool:
    source = _SOURCE.get()
    return source is None or (source.generator is not None and source.scheme != "original")


def _initializer(
    widths: tuple[int, ...], orthogonal: bool, variance: Callable[[int, int], float]
) -> Initializer:
    def initialise(shape: tuple[int, int], dtype: Any = None) -> np.ndarray:
        generator, scheme = _source()
        if generator is None:
            return np.zeros(shape, np.float32)

        def shaped(normal: np.ndarray) -> np.ndarray:
            rows, columns = normal.shape
            if orthogonal and rows == columns:
                q, r = np.linalg.qr(normal)
                return q * np.sign(np.diag(r))
            return normal * (0.01 if scheme == "original" else variance(rows, columns) ** 0.5)

        drawn = (generator.standard_normal((shape[0], width), np.float32) for width in widths)
        return np.hstack([*map(shaped, drawn)])

    return initialise
