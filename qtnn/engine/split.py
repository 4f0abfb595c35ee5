"""The truncated split of a matrix, which reports what it discarded."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import numpy as np

from qtnn.arrays import Array, contiguous, is_tensor, namespace, numpy_dtype

GRAM_ROWS = 32
"""With fewer rows, unless they are very long, the Gram matrix saves nothing over an SVD."""
SINGLE_PRECISION_ROWS = range(192, 1025)
"""Fewer rows do not repay the import of this eigensolver, and more want all the cores."""


@dataclass(frozen=True)
class Split:
    """`left @ right` approximates the matrix, and `left` is an isometry."""

    left: Array
    right: Array
    singular_values: Array
    """Those kept, largest first."""
    discarded_weight: float
    """The part of the squared norm that was dropped."""


@cache
def rounding_weight(dtype: np.dtype) -> float:
    """The part of a squared norm that rounding can account for, after many operations."""
    return float(np.finfo(dtype).eps) ** (5 / 3)


def split(
    matrix: Array, *, max_bond: int | None = None, cutoff: float = 0.0, slack: float = 0.0
) -> Split:
    """Factor a matrix, dropping at most `cutoff` of its squared norm, or more for `max_bond`.

    `slack` is the part of the squared norm that may be misjudged in choosing what to drop. Where
    it allows, the Gram matrix's eigenvectors replace the SVD, at a half to a quarter of the cost.
    A torch matrix stays on its device, and only its spectrum goes to the host.

    >>> parts = split(np.diag([3.0, 4.0]), max_bond=1)
    >>> parts.singular_values, round(parts.discarded_weight, 2)
    (array([4.]), 0.36)
    """
    if suits_gram(matrix.shape, numpy_dtype(matrix), slack):
        left, kept = _gram_vectors(matrix, max_bond, cutoff, slack)
        right = left.conj().T @ matrix
        norm = namespace(matrix).linalg.norm
        share = norm(right) / norm(matrix) if kept[0] else 1
        return Split(left, right, kept, max(1 - float(share) ** 2, 0.0))
    left, values, right = _svd(matrix)
    bond, discarded_weight = _truncation(values, max_bond, cutoff)
    kept = values[:bond]
    return Split(left[:, :bond], kept[:, None] * right[:bond], kept, discarded_weight)


def gram_space(gram: Array, rank: int, max_bond: int | None, cutoff: float) -> tuple[Array, Array]:
    """The `left` and `singular_values` of a split of M, which has at most this rank, from M M†.

    That resolves weights down to the precision only.
    """
    xp, real = namespace(gram), np.finfo(numpy_dtype(gram)).dtype
    if xp is np and real == np.float32 and len(gram) in SINGLE_PRECISION_ROWS:
        from .eigenvectors import eigh

        weights, vectors = eigh(gram, min(max_bond or rank, rank, len(gram)))
    else:
        weights, vectors = xp.linalg.eigh(gram)
    values = xp.flip(weights, (0,))[:rank].clip(0) ** 0.5
    bond, _ = _truncation(values, max_bond, cutoff)
    return contiguous(xp.flip(vectors[:, -bond:], (1,))), values[:bond]


def _svd(matrix: Array) -> tuple[Array, Array, Array]:
    """LAPACK's fast routine fails to converge on a few finite matrices; its slow one does."""
    if is_tensor(matrix):  # CUDA's default, by Jacobi rotations, stops short of full precision
        driver = "gesvd" if matrix.is_cuda else None
        return namespace(matrix).linalg.svd(matrix, full_matrices=False, driver=driver)
    try:
        return np.linalg.svd(matrix, full_matrices=False)
    except np.linalg.LinAlgError:
        if not np.isfinite(matrix).all():
            raise
    import scipy.linalg

    return scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")


def _truncation(values: Array, max_bond: int | None, cutoff: float) -> tuple[int, float]:
    """How many singular values to keep, and the weight of the rest."""
    rising = values.tolist()[::-1]  # on a few values, lists are several times faster than arrays
    scale = rising[-1] or 1.0
    tails = list(accumulate([(value / scale) ** 2 for value in rising], initial=0.0))
    total = tails[-1] or 1.0
    bond = min(len(rising), max_bond or len(rising))
    while bond > 1 and tails[-bond] <= cutoff * total:
        bond -= 1
    return bond, tails[-bond - 1] / total


def suits_gram(shape: tuple[int, ...], dtype: np.dtype, slack: float) -> bool:
    """Whether a matrix is split sooner through its Gram matrix, and accurately enough."""
    rows, columns = shape
    is_sooner = (rows >= GRAM_ROWS or columns >= 4096) and rows <= 2 * columns
    return is_sooner and slack >= float(np.finfo(dtype).eps)


def _gram_vectors(
    matrix: Array, max_bond: int | None, cutoff: float, slack: float
) -> tuple[Array, Array]:
    """`gram_space`, in single precision where the slack allows and that is quicker."""
    xp, dtype = namespace(matrix), numpy_dtype(matrix)
    norm = float(xp.linalg.norm(matrix)) or 1.0
    scaled = matrix * (1 / norm)
    if xp is np and len(matrix) in SINGLE_PRECISION_ROWS and slack >= np.finfo(np.float32).eps:
        scaled = scaled.astype(np.complex64 if dtype.kind == "c" else np.float32, copy=False)
    left, values = gram_space(scaled @ scaled.conj().T, matrix.shape[1], max_bond, cutoff)
    if left.dtype != matrix.dtype:  # a Newton–Schulz step squares the isometry's error
        left, values = left.astype(dtype), values.astype(np.finfo(dtype).dtype)
        left = 1.5 * left - left @ (0.5 * (left.conj().T @ left))
    return left, norm * values
