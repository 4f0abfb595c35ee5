"""Rewrites of a network together with its arrays."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qtnn.arrays import Array

from .structure import Index, Network, Term

_SMALL = 256  # elements


class Conjugate(NamedTuple):
    """An index's twin in the conjugate half of a doubled network."""

    original: Index

    def __str__(self) -> str:
        return f"{self.original}′"


def doubled(
    network: Network, arrays: Sequence[Array], shared: Collection[Index], output: Iterable[Index]
) -> tuple[Network, list[Array]]:
    """The network times its conjugate, with each tensor followed by its twin.

    The halves meet at the `shared` indices. Every other index `i` has a twin `Conjugate(i)`.

    >>> state = Network([("a", "b")], ("a", "b"), {"a": 2, "b": 2})
    >>> doubled(state, [np.eye(2)], shared={"b"}, output=["a", Conjugate("a")])[0].inputs
    (('a', 'b'), (Conjugate(original='a'), 'b'))
    """
    twins = {index: index if index in shared else Conjugate(index) for index in network.sizes}
    sizes = {twins[index]: size for index, size in network.sizes.items()} | dict(network.sizes)
    terms = [half for term in network.inputs for half in (term, map(twins.__getitem__, term))]
    both = [half for array in arrays for half in (array, array.conj())]
    return Network(terms, output, sizes), both


def fixed(
    network: Network, arrays: Sequence[Array], values: Mapping[Any, int]
) -> tuple[Network, list[Array]]:
    """The network with some indices held at these values."""
    terms, taken = list(network.inputs), list(arrays)
    for position, term in enumerate(network.inputs):
        if not values.keys().isdisjoint(term):
            terms[position] = tuple(index for index in term if index not in values)
            taken[position] = arrays[position][(*[values.get(i, slice(None)) for i in term], ...)]
    output = [index for index in network.output if index not in values]
    return Network(terms, output, network.sizes), taken


def folded(network: Network, arrays: Sequence[Array]) -> tuple[Network, list[Array]]:
    """Each vector and matrix multiplied into a small earlier tensor on its last index, if NumPy's.

    That is far quicker than to plan the step.

    >>> chain = Network([("a", "b"), ("b",), ("c", "b")], ("a", "c"), dict.fromkeys("abc", 2))
    >>> folded(chain, [np.eye(2), np.ones(2), np.eye(2)])[0].inputs
    (('a', 'c'),)
    """
    holders = Counter(itertools.chain(*network.inputs, network.output))
    terms: list[Term] = []
    tensors: list[Array] = []
    latest: dict[Index, int] = {}
    for term, array in zip(network.inputs, arrays, strict=True):
        is_small = isinstance(array, np.ndarray) and 0 < array.size <= _SMALL
        if is_small and 0 < len(term) <= 2 and term[-1] in latest:
            index, place = term[-1], latest[term[-1]]
            own, tensor = terms[place], tensors[place]
            axis = own.index(index)
            stacked = tensor.reshape(math.prod(tensor.shape[:axis]), array.shape[-1], -1)
            if len(term) == 1:
                tensors[place] = (array[:, None] * stacked).reshape(tensor.shape)
                holders[index] -= 1
                continue
            if holders[index] == 2 and term[0] not in own and len(array) == array.shape[1]:
                tensors[place] = (array @ stacked).reshape(tensor.shape)
                terms[place] = (*own[:axis], term[0], *own[axis + 1 :])
                latest[term[0]] = place
                continue
        if is_small:
            latest |= dict.fromkeys(term, len(terms))
        terms.append(term)
        tensors.append(array)
    return Network(terms, network.output, network.sizes), tensors
