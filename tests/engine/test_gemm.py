import numba
import numpy as np
import pytest

from qtnn.engine.gemm import at, multiply


@numba.njit
def product(c, c_rows, a, a_rows, a_terms, b, add):
    multiply(
        at(c, 0), at(c_rows, 0), at(a, 0), at(a_rows, 0), len(a_rows), at(a_terms, 0),
        len(a_terms), at(b, 0), b.shape[1], b.shape[1], add, False,
    )  # fmt: skip


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("add", [False, True])
def test_every_width_and_height_matches_numpy(dtype, add):
    rng = np.random.default_rng(0)
    for columns in range(1, 70):
        rows, terms = rng.integers(1, 20, 2)
        a, b = rng.normal(size=200).astype(dtype), rng.normal(size=(terms, columns)).astype(dtype)
        a_rows, a_terms = rng.integers(100, size=rows), rng.integers(100, size=terms)
        order = rng.permutation(rows)
        c = rng.normal(size=(rows, columns + 1)).astype(dtype)
        expected = c.copy()
        expected[order, :-1] = add * c[order, :-1] + a[a_rows[:, None] + a_terms] @ b
        product(c, order * (columns + 1), a, a_rows, a_terms, b, add)
        np.testing.assert_allclose(c, expected, atol=100 * np.finfo(dtype).eps)
