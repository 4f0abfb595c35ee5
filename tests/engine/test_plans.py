import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import cotengra
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import qtnn
from qtnn.engine import passes, plans, program
from qtnn.engine.plans import cached_plan
from qtnn.network.rewrites import folded


def random_arrays(network, dtype=float, seed=0):
    rng = np.random.default_rng(seed)
    imaginary = 1j if np.dtype(dtype).kind == "c" else 0
    draws = (rng.normal(size=s) + imaginary * rng.normal(size=s) for s in network.shapes)
    return [np.asarray(draw, dtype) for draw in draws]


def einsum(network, arrays):
    numbers = {index: number for number, index in enumerate(network.sizes)}
    operands = []
    for array, term in zip(arrays, network.inputs, strict=True):
        operands += [array, [numbers[index] for index in term]]
    output = [numbers[index] for index in network.output]
    return np.einsum(*operands, output, optimize=("greedy", 2**24))


def lattice(*shape, size=2):
    inputs, output, _, sizes = cotengra.utils.lattice_equation(shape, d_min=size)
    return qtnn.Network(inputs, output, sizes)


def assert_close(found, expected, tolerance=1e-10):
    assert np.shape(found) == np.shape(expected)
    assert np.linalg.norm(found - expected) <= tolerance * (np.linalg.norm(expected) + 1)


@st.composite
def networks(draw):
    """With hyperedges, repeated and lone indices, scalars, size 1 and separate components."""
    sizes = dict(
        enumerate(draw(st.lists(st.sampled_from([1, 2, 2, 3, 4, 6]), min_size=1, max_size=9)))
    )
    terms = st.lists(st.sampled_from(list(sizes)), max_size=5)
    inputs = draw(st.lists(terms, min_size=1, max_size=10))
    used = draw(st.permutations(sorted({index for term in inputs for index in term})))
    return qtnn.Network(inputs, used[: draw(st.integers(0, 5))], sizes)


@pytest.fixture(params=["arrays", "tiles"], scope="module")
def kernels(request):
    """With "tiles", even tiny steps take the compiled route, in tiles of a few elements."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "tiles":
            patch.setattr(plans, "_WORTH_COMPILING", 0)
            patch.setattr(program, "_SMALL_STEP", 2)
            for name, value in {
                "TILE_BYTES": 512,
                "SIDE_BYTES": 1024,
                "RUN_BYTES": 16,
                "_LONE_TILE": 16,
                "_STREAMED_BYTES": 0,
            }.items():
                patch.setattr(passes, name, value)
        cached_plan.cache_clear()
        yield
    cached_plan.cache_clear()


@given(networks(), st.sampled_from(["float32", "float64", "complex64", "complex128"]))
def test_any_network_matches_einsum(kernels, network, dtype):
    arrays = random_arrays(network, dtype)
    found = qtnn.plan(network)(*arrays)
    assert found.dtype == dtype
    exact = einsum(network, [array.astype(complex) for array in arrays])
    assert_close(found, exact, 3000 * np.finfo(dtype).eps)


@given(networks(), st.data())
def test_slices_of_inner_and_open_indices_add_up(kernels, network, data):
    tree = qtnn.plan(network).tree.copy()
    for index in data.draw(
        st.lists(st.sampled_from([None, *tree.size_dict]), max_size=3, unique=True)
    ):
        if index is not None:
            tree.remove_ind_(index)
    arrays = random_arrays(network, complex)
    assert_close(qtnn.plan(network, tree=tree)(*arrays), einsum(network, arrays))


@given(networks(), st.integers(1, 12), st.integers(0, 5))
def test_points_pick_entries_of_the_dense_result(kernels, network, count, indices):
    pointwise = network.output[:indices]
    points = np.random.default_rng(0).integers(
        network.output_shape[:indices], size=(count, len(pointwise))
    )
    arrays = random_arrays(network, complex)
    plan = cached_plan(network, np.dtype(complex), None, pointwise=pointwise, num_points=12)
    dense = einsum(network, arrays)
    assert_close(plan(*arrays, points=points), np.array([dense[tuple(point)] for point in points]))


@pytest.mark.parametrize(("shape", "size"), [((6, 6), 5), ((3, 3, 4), 3), ((4, 4, 4), 2)])
def test_large_steps_match_cotengra(shape, size):
    network = lattice(*shape, size=size)
    arrays = random_arrays(network, complex)
    plan = qtnn.plan(network)
    assert_close(plan(*arrays), plan.tree.contract(arrays))
    assert plan.cost == plan.tree.contraction_cost()
    assert plan.width == pytest.approx(plan.tree.contraction_width())


@pytest.mark.parametrize("limit", [2**19, 2**23])
def test_a_memory_limit_slices_and_keeps_the_answer(limit):
    network = lattice(6, 6, size=4 if limit < 2**20 else 7)
    arrays = random_arrays(network)
    plan = qtnn.plan(network, memory_limit=limit, dtype="complex128")
    assert plan.num_slices > 1
    assert plan.peak_bytes <= limit
    assert plan.cost <= plan.tree.contraction_cost()
    expected = qtnn.plan(network).tree.contract(arrays)
    assert_close(plan(*arrays), expected)
    with ThreadPoolExecutor(2) as executor:
        assert_close(plan(*arrays, executor=executor), expected)


@pytest.mark.parametrize("slices", [1, 9])
def test_torch_gradients_match_finite_differences(slices):
    network = lattice(3, 3, size=3)
    tensors = [torch.tensor(array, requires_grad=True) for array in random_arrays(network, complex)]
    plan = qtnn.plan(network, tree=qtnn.plan(network).tree.slice(target_slices=slices, seed=0))
    assert plan.num_slices == slices
    assert torch.autograd.gradcheck(plan, tensors, fast_mode=True)


def test_tensors_set_the_precision():
    found = qtnn.contract("ab,bc", torch.ones(2, 3), np.full((3, 2), 1j))
    torch.testing.assert_close(found, torch.full((2, 2), 3j))


@pytest.mark.parametrize("equation", ["ab,bc", "...b,bc->...c", "aa->", "ab->ba", "ab, ab -> a"])
def test_equations_read_as_numpy_reads_them(equation):
    arrays = [np.arange(9).reshape(3, 3)] * (equation.count(",") + 1)
    found = qtnn.contract(equation, *arrays)
    np.testing.assert_array_equal(found, np.einsum(equation, *arrays))
    assert not np.shares_memory(found, arrays[0])


@given(networks(), st.data())
def test_folding_vectors_and_matrices_keeps_the_value(network, data):
    indices = st.sampled_from([*network.sizes, "new"])
    more = data.draw(st.lists(st.lists(indices, min_size=1, max_size=2), max_size=4))
    network = qtnn.Network([*network.inputs, *more], network.output, {**network.sizes, "new": 2})
    arrays = random_arrays(network, complex)
    assert_close(einsum(*folded(network, arrays)), einsum(network, arrays))


@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
def test_a_result_written_past_the_caches_is_the_same(monkeypatch, dtype):
    monkeypatch.setattr(passes, "_STREAMED_BYTES", 0)
    monkeypatch.setattr(plans, "_WORTH_COMPILING", 0)
    network = qtnn.Network.from_equation("abc,cd,be->ade", (211, 16, 48), (48, 48), (16, 16))
    arrays = random_arrays(network, dtype)
    assert_close(qtnn.contract(network, *arrays), einsum(network, arrays), 1e-5)


def test_an_empty_index_gives_zeros():
    np.testing.assert_array_equal(
        qtnn.contract("ab,bc", np.ones((2, 0)), np.ones((0, 3))), np.zeros((2, 3))
    )


def test_a_chain_of_70000_indices():
    count, angle = 70_000, 1e-3
    network = qtnn.Network(
        [(i, i + 1) for i in range(count)], (0, count), dict.fromkeys(range(count + 1), 2)
    )
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    assert qtnn.plan(network)(*[turn] * count)[0, 0] == pytest.approx(np.cos(count * angle))


def test_one_seed_gives_one_plan_and_it_is_cached():
    network = lattice(6, 6, size=5)
    first = qtnn.plan(network, memory_limit=2**21, seed=3)
    assert qtnn.plan(network, memory_limit=2**21, seed=3) is first
    cached_plan.cache_clear()
    again = qtnn.plan(network, memory_limit=2**21, seed=3)
    assert again is not first
    assert (again.steps, again.sliced) == (first.steps, first.sliced)


@pytest.mark.parametrize("seed", range(3))
def test_the_annealer_reaches_the_optimum_of_small_networks(seed):
    inputs, output, _, sizes = cotengra.utils.rand_equation(
        12, 3, n_out=2, n_hyper_in=2, d_max=7, seed=seed
    )
    best = cotengra.array_contract_tree(inputs, output, sizes, optimize="optimal")
    plan = qtnn.plan(qtnn.Network(inputs, output, sizes), minimize="flops")
    assert plan.cost <= best.contraction_cost()


def test_sycamore_is_planned_below_the_published_cost(data):
    description = json.loads(
        (data / "contraction/sycamore_n53_m20_s0_e0_pABCDCDAB.json").read_text()
    )
    plan = qtnn.plan(
        qtnn.Network(*(description[key] for key in ("inputs", "output", "size_dict"))), "flops"
    )
    assert math.log10(plan.tree.contraction_cost()) < 18.85  # cotengra's hyper-optimizer


def test_a_plan_survives_pickling():
    network = lattice(3, 3)
    arrays = random_arrays(network)
    assert_close(pickle.loads(pickle.dumps(qtnn.plan(network)))(*arrays), einsum(network, arrays))


def test_a_result_over_the_limit_is_refused():
    with pytest.raises(MemoryError, match=r"needs 8 TB.*limit"):
        qtnn.contract("a,b,c", *[np.ones(10_000)] * 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: qtnn.Network([("a",)], ("b",), {"a": 2}), ValueError, "'b' is on no input"),
        (lambda: qtnn.Network([("a",)], (), {}), ValueError, "'a' has no entry"),
        (lambda: qtnn.Network([("a",)], "aa", {"a": 2}), ValueError, "repeated"),
        (lambda: qtnn.Network([("a",)], (), {"a": 2.5}), TypeError, "size of index 'a'"),
        (lambda: qtnn.contract("ab,bc", np.eye(2), np.eye(3)), ValueError, "'b' has size 3"),
        (lambda: qtnn.contract("ab,bc", np.eye(2)), ValueError, "2 terms"),
        (
            lambda: qtnn.plan(lattice(2))(np.ones(2), np.ones(3)),
            ValueError,
            r"array 1 has shape \(3,\)",
        ),
        (lambda: qtnn.plan(lattice(2), "size"), ValueError, "minimize"),
        (
            lambda: qtnn.plan(lattice(2, 2), tree=qtnn.plan(lattice(4)).tree),
            ValueError,
            "another network",
        ),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
