from functools import partial

import networkx as nx
import numpy as np
import pytest
import quimb.tensor as qtn
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli, Statevector, partial_trace
from scipy.stats import unitary_group

from qtnn.circuit import Circuit
from qtnn.circuit.library import kicked_ising, random_brickwork
from qtnn.simulate import peps
from qtnn.simulate.peps import GraphState, cost, faces
from qtnn.simulate.peps.cost import peps_cost


def run(circuit, **options):
    options = {"dtype": complex, "max_bond": 64, "memory_limit": 1e9, **options}
    state = GraphState(circuit.num_qubits, **options)
    state.apply(list(circuit))
    return state


def dense(circuit):
    converted = QuantumCircuit(circuit.num_qubits)
    for gate in circuit:
        converted.unitary(gate.matrix(), gate.qubits[::-1])
    return Statevector(converted)


def random_gates(graph, count, seed):
    rng = np.random.default_rng(seed)
    circuit = Circuit(len(graph)).ry(0.4, range(len(graph)))
    for edge in rng.choice(list(graph.edges), count):
        a, b = rng.permutation(edge).tolist()
        if rng.random() < 0.5:
            circuit.unitary(unitary_group.rvs(4, random_state=rng), [a, b])
        else:
            circuit.crx(rng.normal(), a, b).t(b)
    return circuit


GRAPHS = [nx.cycle_graph(7), nx.ladder_graph(3), nx.star_graph(5), nx.complete_graph(4)]


@settings(max_examples=25)
@given(
    st.sampled_from(GRAPHS), st.integers(0, 9), st.sampled_from([np.complex64, complex]), st.data()
)
def test_small_graphs_are_exact_loops_and_all(graph, count, dtype, data):
    circuit = random_gates(graph, count, data.draw(st.integers(0, 999)))
    state, exact = run(circuit, dtype=dtype), dense(circuit)
    tolerance = 1e-10 if dtype is complex else 1e-4
    qubits = data.draw(st.lists(st.sampled_from(list(graph)), min_size=1, max_size=3, unique=True))
    assert state.fidelity == 1.0
    marginal = exact.probabilities(qubits[::-1])
    np.testing.assert_allclose(state.probabilities(qubits), marginal, atol=tolerance)
    rho = partial_trace(exact, [qubit for qubit in graph if qubit not in qubits]).data
    np.testing.assert_allclose(state.density_matrix(sorted(qubits)[::-1]), rho, atol=tolerance)
    letters = "YXZ"[: len(qubits)]
    value = exact.expectation_value(Pauli(letters[::-1]), qubits).real
    string = tuple(sorted(zip(qubits, letters, strict=True)))
    np.testing.assert_allclose(state.expectations([string, ()]), [value, 1], atol=tolerance)


@pytest.mark.parametrize("gram_elements", [1, peps.GRAM_ELEMENTS])
def test_on_a_tree_the_smallest_cluster_is_exact(monkeypatch, gram_elements):
    monkeypatch.setattr(peps, "CLUSTER_WORK", 0)
    monkeypatch.setattr(peps, "GRAM_ELEMENTS", gram_elements)
    circuit = random_gates(nx.balanced_tree(2, 3), 150, seed=0)
    state, exact = run(circuit, max_bond=128), dense(circuit)
    for qubits in [1], [7, 14], [3, 0, 9]:
        marginal = exact.probabilities(qubits[::-1])
        np.testing.assert_allclose(state.probabilities(qubits), marginal, atol=1e-6)


@pytest.fixture
def as_if_large(monkeypatch):
    """Small tensors go the way of large ones: by Gram matrices, in many slabs."""
    monkeypatch.setattr(peps, "GRAM_ELEMENTS", 1)
    for module in peps, faces, cost:
        monkeypatch.setattr(module, "SLAB_ELEMENTS", 64)
    monkeypatch.setattr("qtnn.engine.split.GRAM_ROWS", 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("device", [None, torch.empty(0)], ids=["numpy", "torch"])
@pytest.mark.usefixtures("as_if_large")
def test_gates_that_keep_a_qubits_value_are_exact_in_slabs(monkeypatch, seed, device):
    monkeypatch.setattr(peps, "DEVICE_ELEMENTS", 16)
    rng, graph = np.random.default_rng(seed), nx.ladder_graph(3)
    circuit = Circuit(6).h(range(seed, 6)).x(0)  # the others begin with one value only
    for edge in rng.choice(list(graph.edges), 16):
        a, b = rng.permutation(edge).tolist()
        circuit.rx(rng.choice([0, np.pi, rng.normal()]), a)
        rng.choice([circuit.cz, circuit.cx, partial(circuit.rzz, 0.7), circuit.iswap])(a, b)
    found = run(circuit, device=device).density_matrix(range(6)[::-1])
    np.testing.assert_allclose(found, dense(circuit).to_operator().data, atol=1e-7)


@pytest.mark.parametrize("qubits", [[0], [1, 0], [0, 2], [1, 2]])
@pytest.mark.usefixtures("as_if_large")
def test_observables_of_large_tensors_go_by_their_small_factors(monkeypatch, qubits):
    monkeypatch.setattr(peps, "CLUSTER_WORK", 0)
    circuit = random_gates(nx.balanced_tree(3, 2), 200, seed=0)
    state = run(circuit)
    found = state.probabilities(qubits)
    np.testing.assert_allclose(found, dense(circuit).probabilities(qubits[::-1]), atol=1e-6)


@pytest.mark.usefixtures("as_if_large")
def test_an_observable_of_one_large_tensor_fits_where_its_gates_did():
    circuit = random_gates(nx.star_graph(10), 60, seed=0)
    _, elements = peps_cost(list(circuit), 11, 2)
    found = run(circuit, memory_limit=16 * elements, max_bond=2).probabilities([0])
    np.testing.assert_allclose(found, dense(circuit).probabilities([0]), atol=1e-6)


@pytest.mark.parametrize("is_large", [False, True])
def test_truncation_agrees_with_quimbs_simple_update(monkeypatch, request, is_large):
    if is_large:
        request.getfixturevalue("as_if_large")
    monkeypatch.setattr(peps, "CLUSTER_WORK", 0)
    edges = list(nx.ladder_graph(4).edges)
    circuit = kicked_ising(0.6, 5, edges)
    peer = qtn.CircuitPEPSSimpleUpdate(edges=edges, max_bond=3, cutoff=0.0)
    for gate in circuit:
        peer.apply_gate_raw(gate.matrix(), gate.qubits)
    state = run(circuit, max_bond=3)
    assert state.fidelity < 0.99
    expected = float(peer.local_expectation(np.diag([1, -1]), [1]).real)
    assert state.expectations([((1, "Z"),)]) == pytest.approx([expected], abs=1e-8)


def test_published_magnetisation_of_127_qubits(data):
    table = np.loadtxt(data / "kicked_ising" / "magnetisation.csv", delimiter=",")
    angle, published = table[len(table) // 2]
    state = run(kicked_ising(angle, 5), max_bond=32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(peps, "CLUSTER_WORK", 0)
        values = state.expectations([((qubit, "Z"),) for qubit in range(127)])
    assert values.mean() == pytest.approx(published, abs=1e-6)


@pytest.mark.parametrize(("cutoff", "fidelity"), [(0.009, 1), (0.011, 0.99)])
def test_cutoff_is_the_discarded_weight(cutoff, fidelity):
    state = run(Circuit(2).prepare([0.99**0.5, 0, 0, 0.1], [1, 0]), cutoff=cutoff)
    assert state.fidelity == pytest.approx(fidelity)
    assert state.probabilities([0])[0] == pytest.approx(0.99 / fidelity)


def test_only_bonds_far_from_the_observed_qubits_are_held_lower(monkeypatch):
    monkeypatch.setattr(cost, "FAR_FLOOR", 1)
    circuit = random_brickwork(14, 3, seed=0)
    state = run(circuit, max_bond=8, observed=[0])
    assert state.fidelity < 0.9
    assert run(circuit, max_bond=8, observed=[2, 6, 11]).fidelity == 1.0
    np.testing.assert_allclose(
        state.probabilities([0]), dense(circuit).probabilities([0]), atol=0.02
    )
    assert peps_cost(list(circuit), 14, 8, [0]) < peps_cost(list(circuit), 14, 8)


def test_trivial_inputs():
    state = run(Circuit(80).gphase(0.3).x(4).swap(4, 5))
    assert state.expectations([((3, "Z"), (5, "Z"))]) == pytest.approx([-1])
    assert state.expectations([]).shape == (0,)
    assert state.probabilities([]) == state.density_matrix([]) == 1


def test_a_large_graph_of_trivial_bonds():
    assert run(kicked_ising(0.0, 1)).expectations([((62, "Z"),)]) == pytest.approx([1])


def test_refusals():
    with pytest.raises(ValueError, match="ccx acts on 3"):
        run(Circuit(3).ccx(0, 1, 2))
    with pytest.raises(MemoryError, match=r"a gate .* lower max_bond"):
        run(random_gates(nx.complete_graph(12), 200, seed=0), memory_limit=1e6)
    with pytest.raises(MemoryError, match="80 qubits"):
        run(Circuit(80)).probabilities(range(80))


@pytest.mark.parametrize(
    "circuit", [random_brickwork(8, 8, seed=0), random_gates(GRAPHS[1], 30, 0)]
)
def test_a_run_fits_in_the_memory_that_its_cost_names(circuit):
    _, elements = peps_cost(list(circuit), circuit.num_qubits, 8)
    run(circuit, max_bond=8, memory_limit=16 * elements)
    with pytest.raises(MemoryError):
        run(circuit, max_bond=8, memory_limit=4 * elements)
