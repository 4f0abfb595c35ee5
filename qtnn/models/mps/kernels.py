"""Compiled passes of a batch of samples along one arm of the chain.

Step i reads `features[sample, sites[i], s]`, the weight of the square matrix `slices[i, s]`.
Feature 0 is always 1. Each sample's environment is a row. A feature of zero costs nothing, and nor
does feature 0 where its slice is the identity; on images, that is most of the work.
"""

import numpy as np

from qtnn.engine.gemm import at, multiply
from qtnn.engine.jit import kernel


@kernel
def _gather(
    source: np.ndarray, weights: np.ndarray, packed: np.ndarray, offsets: np.ndarray
) -> int:
    """Pack weights[n] · source[n] for each weight but zero, list those rows' offsets, and count."""
    bond, count = source.shape[1], 0
    for sample in range(len(weights)):
        offsets[count] = sample
        count += weights[sample] != 0
    for position in range(count):
        weight = weights[offsets[position]]
        offsets[position] *= bond
        old, new = at(source, offsets[position]), at(packed, position * bond)
        for column in range(bond):
            new[column] = weight * old[column]
    return count


@kernel
def _product(
    c: np.ndarray, c_rows: np.ndarray, a: np.ndarray, a_rows: np.ndarray, rows: int,
    a_terms: np.ndarray, terms: int, b: np.ndarray, add: bool,
) -> None:  # fmt: skip
    """`multiply`, for arrays."""
    width = b.shape[1]
    multiply(
        at(c, 0), at(c_rows, 0), at(a, 0), at(a_rows, 0), rows,
        at(a_terms, 0), terms, at(b, 0), width, width, add, False,
    )  # fmt: skip


@kernel
def forward(
    environments: np.ndarray, features: np.ndarray, sites: np.ndarray, slices: np.ndarray,
    identity: np.ndarray, tape: np.ndarray, tables: np.ndarray,
) -> None:  # fmt: skip
    """environments[n] ← Σₛ features[n, site, s] · environments[n] @ slices[i, s], at each step.

    `tape[i % len(tape), s]` keeps the weighted environments, for `backward`.
    """
    bond = environments.shape[1]
    columns, rows, counts = tables[0], tables[1], tables[2]
    for step in range(len(sites)):
        kept, first = tape[step % len(tape)], 1 if identity[step] else 0
        for s in range(first, features.shape[2]):
            counts[s] = _gather(environments, features[:, sites[step], s], kept[s], tables[3 + s])
        for s in range(first, features.shape[2]):
            _product(
                environments, tables[3 + s], kept[s], rows, counts[s],
                columns, bond, slices[step, s], s > 0,
            )  # fmt: skip


@kernel
def backward(
    adjoints: np.ndarray, features: np.ndarray, sites: np.ndarray, slices: np.ndarray,
    gradient: np.ndarray, tape: np.ndarray, tables: np.ndarray,
) -> None:  # fmt: skip
    """The gradient in `slices[:, 1:]`, from that in the result of a `forward` with identities.

    It overwrites the adjoints and the tape.
    """
    bond = adjoints.shape[1]
    columns, rows, counts = tables[0], tables[1], tables[2]
    flipped = np.empty((bond, bond), np.float32)
    for step in range(len(sites) - 1, -1, -1):
        kept = tape[step]
        for s in range(1, features.shape[2]):
            # Slot 0 is free, and each slot is free once it has been read.
            counts[s] = _gather(adjoints, features[:, sites[step], s], kept[s - 1], tables[3 + s])
            _product(
                flipped, rows, adjoints, columns, bond, tables[3 + s], counts[s], kept[s], False
            )
            _transpose(flipped, gradient[step, s])
        for s in range(1, features.shape[2]):
            _transpose(slices[step, s], flipped)
            _product(
                adjoints, tables[3 + s], kept[s - 1], rows, counts[s], columns, bond, flipped, True
            )


@kernel
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        for column in range(len(source)):
            target[row, column] = source[column, row]


@kernel
def adam_step(weights: np.ndarray, state: np.ndarray, rate: float) -> None:
    """One step on flat weights. The rows of `state` are the gradient and its two moments."""
    for i in range(len(weights)):
        gradient = state[0, i] + np.float32(1e-15)  # keeps the moments clear of denormals
        state[1, i] += np.float32(0.1) * (gradient - state[1, i])
        state[2, i] += np.float32(0.01) * (gradient * gradient - state[2, i])
        weights[i] -= np.float32(rate) * state[1, i] / (np.sqrt(state[2, i]) + np.float32(1e-4))


def offset_tables(samples: int, bond: int, local_dim: int) -> np.ndarray:
    """The offsets of columns and of rows, then room for each feature's count and offsets."""
    tables = np.empty((3 + local_dim, max(samples, bond, local_dim)), np.int64)
    tables[0] = np.arange(tables.shape[1])
    tables[1] = bond * tables[0]
    return tables
