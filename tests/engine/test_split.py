import numpy as np
import pytest
from scipy.stats import ortho_group, unitary_group

from qtnn.engine.split import GRAM_ROWS, SINGLE_PRECISION_ROWS, split


def with_spectrum(values, columns, group=unitary_group):
    left, right = group.rvs(len(values), random_state=0), group.rvs(columns, random_state=1)
    return (left * values) @ right[: len(values)]


@pytest.mark.parametrize("rows", [GRAM_ROWS - 1, GRAM_ROWS, SINGLE_PRECISION_ROWS.start])
@pytest.mark.parametrize("slack", [0, 1e-12, 1e-6])
@pytest.mark.parametrize("group", [ortho_group, unitary_group])
def test_every_route_is_optimal_and_reports_its_true_error(rows, slack, group):
    values = 5 * np.exp(-4 * np.arange(rows) / rows)
    matrix, bond = with_spectrum(values, rows + 3, group), rows // 2
    parts = split(matrix, max_bond=bond, slack=slack)
    error = np.linalg.norm(matrix - parts.left @ parts.right) ** 2 / (values @ values)
    optimum = (values[bond:] ** 2).sum() / (values @ values)
    assert parts.discarded_weight == pytest.approx(error, abs=1e-10)
    assert error == pytest.approx(optimum, abs=slack + 1e-14)
    np.testing.assert_allclose(parts.left.conj().T @ parts.left, np.eye(bond), atol=1e-10)
    np.testing.assert_allclose(parts.singular_values, values[:bond], rtol=1e-4)
    assert parts.left.dtype == parts.right.dtype == matrix.dtype


@pytest.mark.parametrize(
    ("cutoff", "bond", "lost"), [(0.009, 2, 0), (0.011, 1, 0.01), (1, 1, 0.01)]
)
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_cutoff_is_a_share_of_the_squared_norm(cutoff, bond, lost, scale):
    parts = split(scale * np.diag([0.1, 0.99**0.5]), cutoff=cutoff)
    assert len(parts.singular_values) == bond
    assert parts.discarded_weight == pytest.approx(lost)


@pytest.mark.parametrize("slack", [0, 1e-12])
def test_a_tall_matrix_has_no_more_vectors_than_columns(slack):
    values = np.linspace(2, 1, 40)
    matrix = with_spectrum(values, 60).T
    parts = split(matrix, slack=slack)
    np.testing.assert_allclose(parts.singular_values, values)
    np.testing.assert_allclose(parts.left @ parts.right, matrix, atol=1e-12)


def test_without_slack_tiny_singular_values_are_resolved():
    values = np.geomspace(1, 1e-12, 64)
    np.testing.assert_allclose(split(with_spectrum(values, 64)).singular_values, values, rtol=1e-3)


@pytest.mark.parametrize("slack", [0, 1e-3])
def test_the_zero_matrix_keeps_one_column(slack):
    parts = split(np.zeros((40, 40)), slack=slack)
    assert (parts.left.shape, parts.discarded_weight) == ((40, 1), 0)
    assert not parts.right.any()
