"""Joins the tensors that a loop stores or adds up, so that XLA needs one kernel for all of them."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf


class Packing:
    """Concatenates the matrices that have a known width and the same type, and splits them again.

    Under XLA, each tensor that a loop stores costs a kernel launch at every step. Without XLA,
    storing is free and concatenating is a copy, so then nothing is joined.

    Args:
        like: tensors with the types and shapes of those to come.
        join: whether to join any.

    Attributes:
        specs: the types and shapes of what `pack` returns.
    """

    def __init__(self, like: Sequence[tf.Tensor | tf.TensorSpec], join: bool) -> None:
        groups: dict[Any, list[int]] = {}
        for index, x in enumerate(like):
            joins = join and x.shape.rank == 2 and x.shape[1] is not None
            groups.setdefault(x.dtype.name if joins else index, []).append(index)
        self._like, self._groups = like, list(groups.values())
        self.specs = []
        for group in self._groups:
            first = like[group[0]]
            shape = [None, sum(like[i].shape[1] for i in group)] if group[1:] else first.shape
            self.specs.append(tf.TensorSpec(shape, first.dtype))

    def pack(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Returns one tensor for each group."""
        groups = ([tensors[index] for index in group] for group in self._groups)
        return [tf.concat(group, 1) if len(group) > 1 else group[0] for group in groups]

    def unpack(self, packed: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Undoes `pack`, also for tensors that have since been stacked over time."""
        found: dict[int, tf.Tensor] = {}
        for group, x in zip(self._groups, packed, strict=True):
            widths = [self._like[index].shape[-1] for index in group]
            found.update(zip(group, tf.split(x, widths, -1) if group[1:] else [x], strict=True))
        return [found[index] for index in sorted(found)]
