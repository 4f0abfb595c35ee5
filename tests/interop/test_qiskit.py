import itertools

import numpy as np
import pytest
from qiskit import circuit as qiskit
from qiskit import quantum_info as info
from qiskit.circuit import QuantumCircuit, library
from qiskit.circuit.classical import expr
from qiskit.circuit.random import random_circuit
from qiskit_aer import AerSimulator, noise

from qtnn import Circuit, Parameter, Simulator
from qtnn.circuit import Condition, Operation
from qtnn.circuit.gates import GATES
from qtnn.circuit.parameters import FUNCTIONS
from tests.circuit.unitaries import ANGLES, alone, close, unitary

a, b = qiskit.Parameter("a"), qiskit.Parameter("b")
MATRIX = info.random_unitary(4, seed=0).data
STATE = info.random_statevector(4, seed=0).data


def matrix_of(theirs):
    return info.Operator(theirs).reverse_qargs().data


def aer_counts(theirs):
    counts = AerSimulator().run(theirs, shots=4).result().get_counts()
    return {key.replace(" ", "")[::-1]: count for key, count in counts.items()}


def block(angle=0.4, name="block"):
    inner = QuantumCircuit(1, global_phase=angle / 3, name=name)
    inner.ry(2 * angle, 0)
    outer = QuantumCircuit(2, global_phase=0.3, name=name)
    outer.append(inner.to_gate(), [1])
    outer.crx(angle, 1, 0)
    return outer.to_gate()


class OnlyMatrix(qiskit.Gate):
    def __init__(self):
        super().__init__("cx", 2, [])

    def __array__(self, dtype=None, copy=None):
        return MATRIX


@pytest.mark.parametrize("gate", GATES.values(), ids=GATES)
def test_every_gate_goes_there_and_back_under_controls_and_with_parameters(gate):
    x = Parameter("x", 4)
    for state in (), (0, 1):
        expected = unitary(alone(gate, state))
        theirs = alone(gate, state, tuple(x)).to_qiskit()
        close(matrix_of(theirs.assign_parameters(ANGLES[: len(gate.angles)])), expected)
        back = Circuit.from_qiskit(theirs)
        close(unitary(back.bind({x: ANGLES} if gate.angles else {})), expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_circuit_keeps_its_unitary(seed):
    theirs = random_circuit(5, 8, max_operands=4, seed=seed)
    ours = Circuit.from_qiskit(theirs)
    close(unitary(ours), matrix_of(theirs))
    close(matrix_of(ours.to_qiskit()), matrix_of(theirs))


INSTRUCTIONS = {
    "nested blocks named h": lambda: block(name="h"),
    "only a matrix": OnlyMatrix,
    "unitary": lambda: library.UnitaryGate(MATRIX),
    "controlled unitary": lambda: library.UnitaryGate(MATRIX).control(2, ctrl_state=1),
    "controlled block": lambda: block().control(2, ctrl_state="10", annotated=False),
    "controlled twice": lambda: library.CHGate(ctrl_state=0).control(2, None, 1, annotated=False),
    "open cx": lambda: library.CXGate(ctrl_state=0),
    "open cu": lambda: library.CUGate(*ANGLES, ctrl_state=0),
    "controlled cu": lambda: library.CUGate(*ANGLES).control(1, annotated=False),
    "mcx": lambda: library.MCXGate(4, ctrl_state=5),
    "mcphase": lambda: library.MCPhaseGate(0.3, 3, ctrl_state=3),
    "many targets": lambda: library.MCMTGate(library.RYGate(0.3), 2, 2),
    "inverse": lambda: block().inverse(annotated=True),
    "root": lambda: library.XGate().power(0.5, annotated=True),
    "all modifiers": lambda: qiskit.AnnotatedOperation(
        block(),
        [
            qiskit.PowerModifier(-2),
            qiskit.ControlModifier(2, 1),
            qiskit.InverseModifier(),
            qiskit.PowerModifier(0.3),
            qiskit.ControlModifier(1, 0),
        ],
    ),
    "qft": lambda: library.QFTGate(3),
    "permutation": lambda: library.PermutationGate([2, 0, 3, 1]),
    "diagonal": lambda: library.DiagonalGate(list(np.exp(1j * np.array(ANGLES)))),
    "multiplexer": lambda: library.UCRYGate(list(ANGLES)),
    "pauli": lambda: library.PauliGate("XYZ"),
    "evolution": lambda: library.PauliEvolutionGate(info.SparsePauliOp(["XY", "ZZ"]), 0.3),
    "clifford": lambda: info.random_clifford(3, seed=0),
    "unpreparation": lambda: library.StatePreparation(STATE).inverse(),
    "barrier": lambda: qiskit.Barrier(2),
    "delay": lambda: qiskit.Delay(5),
}


@pytest.mark.parametrize("build", INSTRUCTIONS.values(), ids=INSTRUCTIONS)
def test_an_instruction_keeps_its_unitary(build):
    theirs, instruction = QuantumCircuit(5), build()
    theirs.append(instruction, [3, 0, 4, 1, 2][: instruction.num_qubits])
    ours = Circuit.from_qiskit(theirs)
    close(unitary(ours), matrix_of(theirs), 1e-10)
    close(matrix_of(ours.to_qiskit()), matrix_of(theirs), 1e-10)


def test_many_controls_stay_one_gate():
    theirs = QuantumCircuit(60)
    theirs.mcx(list(range(59)), 59, ctrl_state=1)
    (op,) = ours = Circuit.from_qiskit(theirs)
    assert op.control_values == (1, *[0] * 58)
    assert list(Circuit.from_qiskit(ours.to_qiskit())) == [op]


@pytest.mark.parametrize("annotated", [False, True])
def test_parameters_in_blocks_are_read_free_and_bound(annotated):
    vector = qiskit.ParameterVector("v", 12)
    theirs = QuantumCircuit(3, global_phase=a - vector[2])
    theirs.append(block(vector[10] * a).control(1, ctrl_state=0, annotated=annotated), [1, 2, 0])
    values = np.linspace(0.1, 1, 12)
    bound = theirs.assign_parameters({a: 0.3, vector[2]: values[2], vector[10]: values[10]})
    close(unitary(Circuit.from_qiskit(theirs).bind({"a": 0.3, "v": values})), matrix_of(bound))
    close(unitary(Circuit.from_qiskit(bound)), matrix_of(bound))


@pytest.mark.parametrize(
    "formula",
    [
        (np.pi - a) * (np.pi - b) / 3,
        1 / a**2 - 2**b + a**b,
        a.sin() * b.cos() - (a * b).tan() + a.exp() / b.log(),
        a.arcsin() + 2 * b.arccos() - abs(a - b).arctan(),
        (a + b).bind({b: 0.1}) * b,
    ],
)
def test_qiskits_expressions_keep_their_values(formula):
    theirs = QuantumCircuit(1)
    theirs.p(formula, 0)
    (op,) = Circuit.from_qiskit(theirs).bind({"a": 0.3, "b": 0.8})
    close(op.params, [float(formula.bind({a: 0.3, b: 0.8}))])


@pytest.mark.parametrize("function", FUNCTIONS)
def test_our_expressions_keep_their_values(function):
    w = Parameter("w", (2, 2))
    theirs = Circuit(1).p(1 - getattr(np, function)(w[1, 0] / 2) ** 2 * -w[0, 1], 0).to_qiskit()
    bound = theirs.assign_parameters({"w[1]": 0.3, "w[2]": 0.8})
    close(bound.data[0].params, [1 + getattr(np, function)(0.4) ** 2 * 0.3])


@pytest.mark.parametrize("state", [STATE, [0, 0, 1, 0], "r1", 2])
@pytest.mark.parametrize("method", ["initialize", "prepare_state"])
@pytest.mark.parametrize("is_fresh", [True, False])
def test_a_prepared_state_is_qiskits(state, method, is_fresh):
    theirs = QuantumCircuit(3)
    theirs.x(1 if is_fresh else 0)
    getattr(theirs, method)(state, [2, 0])
    ours, expected = Circuit.from_qiskit(theirs), info.Statevector(theirs)
    close(info.Statevector(ours.to_qiskit()).data, expected.data, 1e-10)
    close(Simulator(ours).probabilities(), expected.reverse_qargs().probabilities(), 1e-10)
    if is_fresh:
        close(Simulator(ours).statevector(), expected.reverse_qargs().data)
        assert len(ours) <= 4


def test_noise_keeps_its_density_matrix():
    theirs = QuantumCircuit(3)
    theirs.h([0, 2])
    theirs.append(info.Kraus(info.random_quantum_channel(4, rank=2, seed=0)), [2, 0])
    theirs.append(noise.depolarizing_error(0.1, 1), [1])
    ours, expected = Circuit.from_qiskit(theirs), info.DensityMatrix(theirs)
    close(info.DensityMatrix(ours.to_qiskit()).data, expected.data)
    close(Simulator(ours).probabilities(), expected.reverse_qargs().probabilities())


def test_named_channels_and_readout_errors_keep_their_probabilities():
    theirs = Circuit(2, 1).x(0).amplitude_damp(0.2, 0).depolarize(0.3, 1).to_qiskit()
    close(info.DensityMatrix(theirs).probabilities(), np.kron([0.8, 0.2], [0.2, 0.8]))
    theirs.measure(0, 0)
    theirs.append(noise.ReadoutError([[0.9, 0.1], [0.3, 0.7]]), [], [0])
    assert list(Circuit.from_qiskit(theirs))[-1].params == (0.1, 0.3)


def recording(value):
    """Bits 1 to 3, the register c, read `value`. Qubits 3 and 4 and the register d are spare."""
    registers = [qiskit.ClassicalRegister(*each) for each in ((1, "pad"), (3, "c"), (2, "d"))]
    theirs = QuantumCircuit(qiskit.QuantumRegister(5), *registers)
    theirs.prepare_state(value, [0, 1, 2])
    theirs = theirs.decompose()
    theirs.measure([0, 1, 2], registers[1])
    return theirs, registers[1]


TESTS = [
    (lambda c: (c, 6), lambda n: n == 6),
    (lambda c: (c[1], 0), lambda n: not n & 2),
    (lambda c: expr.not_equal(3, c), lambda n: n != 3),
    (lambda c: expr.logic_not(c), lambda n: n == 0),
    (lambda c: expr.logic_and(c[0], expr.logic_not(c[2])), lambda n: n in (1, 3)),
    (lambda c: expr.logic_or(c[0], expr.greater(c, 5)), lambda n: n & 1 or n > 5),
    (lambda c: expr.bit_xor(c[0], expr.index(c, 2)), lambda n: n in (1, 3, 4, 6)),
    (lambda c: expr.less_equal(expr.bit_not(c), 2), lambda n: n >= 5),
    (lambda c: expr.equal(expr.bit_and(expr.shift_left(c, 1), 5), 4), lambda n: n & 2),
    (lambda c: expr.less(expr.add(c, 3), 2), lambda n: n in (5, 6)),
]


@pytest.mark.parametrize(("test", "holds"), TESTS)
def test_if_and_else_run_where_they_should(test, holds):
    theirs, c = recording(0)
    with theirs.if_test(test(c)) as otherwise:
        theirs.x(3)
    with otherwise:
        theirs.x(4)
    ours = Circuit.from_qiskit(theirs)
    for circuit, n in itertools.product([ours, Circuit.from_qiskit(ours.to_qiskit())], range(8)):
        record = [0, n & 1, n >> 1 & 1, n >> 2, 0, 0]
        run = [op for op in circuit if all(each.holds(record) for each in op.conditions)]
        assert [op.qubits for op in run if op.name == "x"] == [(3 if holds(n) else 4,)]


@pytest.mark.parametrize("value", range(8))
def test_nested_control_flow_gives_aers_outcomes(value):
    theirs, c = recording(value)
    with theirs.switch(c) as case:
        with case(1, 4):
            theirs.x(3)
        with case(6), theirs.for_loop(range(1, 4)) as turn:
            theirs.rx(turn * np.pi / 6, 4)
        with case(case.DEFAULT), theirs.if_test((c[0], 1)):
            theirs.x([3, 4])
    theirs.reset(0)
    theirs.cx(0, 3)
    theirs.measure([4, 3], [4, 5])
    ours = Circuit.from_qiskit(theirs)
    assert Simulator(ours).counts(4) == aer_counts(theirs) == aer_counts(ours.to_qiskit())


def test_a_condition_wider_than_64_bits_is_exact():
    op = Operation("x", (0,), conditions=(Condition.reading(range(70), 2**69 + 2),))
    theirs = Circuit(1, 70).append(op).to_qiskit()
    assert theirs.data[0].operation.condition[1] == 2**69 + 2
    assert list(Circuit.from_qiskit(theirs)) == [op]


def test_a_box_is_opened():
    theirs = QuantumCircuit(2)
    with theirs.box():
        theirs.h(1)
    assert list(Circuit.from_qiskit(theirs)) == list(Circuit(2).h(1))


def inside(theirs, scope, body=lambda c: c.x(0)):
    with scope:
        body(theirs)


def looped(theirs, *body):
    inside(theirs, theirs.for_loop(range(1000)), *body)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda c: c.append(qiskit.Gate("mystery", 1, []), [0]), "'mystery'"),
        (lambda c: c.set_statevector([0, 1]), "'set_statevector'"),
        (lambda c: c.store(c.clbits[0], True), "'store'"),
        (lambda c: c.rx(a.sign(), 0), "no sign"),
        (lambda c: c.rx(1j * a, 0), "must be real"),
        (lambda c: inside(c, c.while_loop((0, 1))), "'while_loop'"),
        (lambda c: inside(c, c.for_loop(range(2)), lambda c: c.break_loop()), "'break_loop'"),
        (lambda c: inside(c, c.for_loop(range(10**9))), "over the limit"),
        (lambda c: looped(c, lambda c: looped(c, looped)), "to 1000000000 operations"),
        (lambda c: inside(c, c.if_test(expr.less(c.cregs[0], 5))), "reads 11 bits"),
        (lambda c: inside(c, c.if_test(c.add_input("flag", expr.lift(True).type))), "'flag'"),
        (lambda c: inside(c, c.if_test((0, 1)), lambda c: (c.measure(0, 0), c.x(0))), "bit 0"),
    ],
)
def test_what_qtnn_cannot_hold_is_refused_by_name(build, message):
    theirs = QuantumCircuit(1, 11)
    build(theirs)
    with pytest.raises(ValueError, match=message):
        Circuit.from_qiskit(theirs)


@pytest.mark.parametrize(
    ("ours", "message"),
    [
        (Circuit(1).measure_all().readout_error(0.1, 0), "readout_error"),
        (Circuit(1).prepare(Parameter("v", 2), 0), "prepare with a free parameter"),
        (Circuit(1).rx(Parameter("t") % 2, 0), "no remainder"),
    ],
)
def test_what_qiskit_cannot_hold_is_refused_by_name(ours, message):
    with pytest.raises(ValueError, match=message):
        ours.to_qiskit()
