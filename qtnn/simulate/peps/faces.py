"""The small factor of a tensor that faces one of its bonds, which is all that a gate changes.

A tensor has the axes (qubit, before, bond, after). It is read and written a slab at a time, so a
large one is neither transposed nor copied.
"""

import itertools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from qtnn.arrays import Array, convert, is_tensor, numpy_dtype, transpose
from qtnn.engine.split import gram_space, rounding_weight, split, suits_gram
from qtnn.engine.threads import parallel_map, single_threaded_blas

Result = TypeVar("Result")
Slab = tuple[slice, slice, slice, slice]

SLAB_ELEMENTS = 2**21
SHARES = 8
"""Threads take the slabs in so many shares, however many they are, so that sums repeat."""


class Face:
    """tensor[k, :, bond, :] = Σᵣ factor[k, bond, r] Q[r], with Q orthonormal under the weights.

    For a gate that keeps the qubit's value, each value may have a Q of its own. That is `apart`,
    and it halves the rank.
    """

    def __init__(
        self, tensor: Array, before: Array, after: Array, *, apart: bool, slack: float
    ) -> None:
        self.tensor, self.groups = tensor, 2 if apart else 1
        dtype, (_, _, bond, _) = numpy_dtype(tensor), tensor.shape
        rows, columns = 2 * bond // self.groups, len(before) * len(after)
        cutoff = max(slack, rounding_weight(dtype))

        def weighted(part: Array, slab: Slab) -> Array:
            return self._matrices(part[slab] * (before[slab[1], None, None] * after[slab[3]]))

        def gram(slabs: list[Slab]) -> Array:
            """(X + iY)(X + iY)†, by one real product and one symmetric one in place of four."""
            cross: Array = 0
            square: Array = 0
            for slab in slabs:
                x, y = weighted(tensor.real, slab), weighted(tensor.imag, slab)
                cross += y @ x.swapaxes(1, 2)
                x += y
                square += x @ x.swapaxes(1, 2)
            return square + (1j - 1) * cross - (1j + 1) * cross.swapaxes(1, 2)

        if suits_gram((rows, columns), dtype, slack):
            grams: Array = sum(_by_shares(gram, tensor))
            spaces = [gram_space(own, columns, None, cutoff) for own in grams]
        else:
            splits = (split(own, cutoff=cutoff) for own in weighted(tensor, (slice(None),) * 4))
            spaces = [(parts.left, parts.singular_values) for parts in splits]
        shape = self.groups, rows, max(len(values) for _, values in spaces)
        factor, self._inverse = (convert(np.zeros(shape, dtype), like=tensor) for _ in range(2))
        floor = float(np.finfo(dtype).eps) * max(values[0] for _, values in spaces)
        for group, (left, values) in enumerate(spaces):
            factor[group, :, : len(values)] = left * values
            self._inverse[group, :, : len(values)] = left / values.clip(floor)
        self.factor = factor.reshape(2, bond, -1)

    def _matrices(self, slab: Array) -> Array:
        """For each group, (qubit and bond, before and after)."""
        _, before, _, after = slab.shape
        return transpose(slab, (0, 2, 1, 3)).reshape(self.groups, -1, before * after)

    def replaced(self, factor: Array) -> Array:
        """The tensor with another factor, written over it where the bond keeps its size."""
        tensor, (_, bond, rank) = self.tensor, factor.shape
        change = factor.reshape(self.groups, -1, rank) @ self._inverse.conj().swapaxes(1, 2)
        shape = 2, tensor.shape[1], bond, tensor.shape[3]
        result = tensor
        if shape != tensor.shape:
            result = tensor.new_empty(shape) if is_tensor(tensor) else np.empty(shape, tensor.dtype)

        def write(slabs: list[Slab]) -> None:
            for slab in slabs:
                old = tensor[slab]
                new = (change @ self._matrices(old)).reshape(2, bond, old.shape[1], -1)
                result[slab] = transpose(new, (0, 2, 1, 3))

        _by_shares(write, tensor)
        return result


def turn(tensor: Array, gate: Array) -> None:
    """Apply a gate to the tensor's qubit, in place."""

    def write(slabs: list[Slab]) -> None:
        for slab in slabs:
            old = tensor[slab]
            tensor[slab] = (gate @ old.reshape(2, -1)).reshape(old.shape)

    _by_shares(write, tensor)


def _by_shares(function: Callable[[list[Slab]], Result], tensor: Array) -> list[Result]:
    """The function of each share of the tensor's slabs."""
    _, before, bond, after = tensor.shape
    width = max(1, SLAB_ELEMENTS // (2 * bond))
    height, whole = max(1, width // after), slice(None)
    slabs = [
        (whole, slice(i, i + height), whole, slice(j, j + width))
        for i, j in itertools.product(range(0, before, height), range(0, after, width))
    ]
    if is_tensor(tensor) or len(slabs) < SHARES:
        return [function(slabs)]
    with single_threaded_blas():
        return parallel_map(function, (slabs[share::SHARES] for share in range(SHARES)))
