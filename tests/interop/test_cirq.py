import itertools

import cirq
import numpy as np
import pytest
import sympy

from qtnn import Circuit, Parameter, Simulator
from qtnn.circuit import Condition, Operation
from qtnn.circuit.gates import GATES
from qtnn.circuit.parameters import FUNCTIONS
from qtnn.interop.cirq import from_cirq
from tests.circuit.unitaries import ANGLES, alone, close, unitary

q = cirq.LineQubit.range(5)
t, key = sympy.symbols("t key")
MATRIX = cirq.testing.random_unitary(4, random_state=0)


class Parts(cirq.Gate):
    def __init__(self, angle):
        self.angle = angle

    def _num_qubits_(self):
        return 4

    def _decompose_(self, qubits):
        return [cirq.CNOT(qubits[3], qubits[1]) ** self.angle, cirq.global_phase_operation(1j)]


class Opaque(cirq.Gate):
    def _num_qubits_(self):
        return 1


def density_matrix(theirs):
    return cirq.DensityMatrixSimulator(dtype=np.complex128).simulate(theirs).final_density_matrix


@pytest.mark.parametrize("gate", GATES.values(), ids=GATES)
def test_every_gate_goes_there_and_back_under_controls_and_with_parameters(gate):
    values = {f"x[{place}]": angle for place, angle in enumerate(ANGLES[: len(gate.angles)])}
    for state, angles in itertools.product([(), (0, 1)], [ANGLES, tuple(Parameter("x", 4))]):
        expected, theirs = unitary(alone(gate, state)), alone(gate, state, angles).to_cirq()
        close(cirq.resolve_parameters(theirs, values).unitary(), expected)
        close(unitary(Circuit.from_cirq(theirs).bind({} if angles is ANGLES else values)), expected)


POWERS = "X Y Z H CZ CX XX YY ZZ Swap ISwap CCX CCZ"
FAMILIES = {
    **{
        name: lambda t, name=name: getattr(cirq, f"{name}PowGate")(exponent=t, global_shift=0.2)
        for name in POWERS.split()
    },
    "rz": cirq.rz,
    "ms": cirq.ms,
    "givens": cirq.givens,
    "fsim": lambda t: cirq.FSimGate(t, 2 * t),
    "phased fsim": lambda t: cirq.PhasedFSimGate(t, 0.2, 2 * t, 0.4, 0.5),
    "phased x": lambda t: cirq.PhasedXPowGate(phase_exponent=t, exponent=2 * t, global_shift=0.2),
    "phased xz": lambda t: cirq.PhasedXZGate(x_exponent=t, z_exponent=0.2, axis_phase_exponent=t),
    "phasor": lambda t: cirq.PauliStringPhasorGate(
        cirq.DensePauliString("XYZX"), exponent_neg=t, exponent_pos=0.2
    ),
    "diagonal": lambda t: cirq.DiagonalGate([t * k**2 + 1 for k in range(16)]),
    "gradient": lambda t: cirq.PhaseGradientGate(num_qubits=4, exponent=t),
    "phase": lambda t: cirq.GlobalPhaseGate(1j**t),
    "either control": lambda t: cirq.ControlledGate(
        cirq.Y**t, control_values=cirq.SumOfProducts([(0, 1), (1, 0)])
    ),
    "any control": lambda t: cirq.ControlledGate(cirq.X**t, control_values=[(0, 1), 0]),
    "custom": Parts,
    "matrix": lambda t: cirq.MatrixGate(MATRIX),
    "qft": lambda t: cirq.QuantumFourierTransformGate(4),
    "pauli string": lambda t: cirq.DensePauliString("XIYZ", coefficient=1j),
    "identity": lambda t: cirq.IdentityGate(4),
}


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_cirqs_gates_keep_their_phase_as_numbers_and_as_symbols(family):
    def circuit(gate):
        return cirq.Circuit(gate.on(*[q[3], q[0], q[2], q[1]][: cirq.num_qubits(gate)]))

    free = from_cirq(circuit(family(t)), q[:4])
    for value in 0.37, 1, -2.5:
        theirs = circuit(family(value))
        ours, expected = from_cirq(theirs, q[:4]), theirs.unitary(q[:4])
        close(unitary(ours), expected)
        close(ours.to_cirq().unitary(), expected)
        close(unitary(free.bind(dict.fromkeys(free.parameters, value))), expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_circuit_keeps_its_unitary(seed):
    theirs = cirq.testing.random_circuit(q, 12, 0.9, random_state=seed)
    close(unitary(Circuit.from_cirq(theirs)), theirs.unitary())


def test_standard_gates_keep_their_names():
    ours = Circuit(3).h(0).sw(1).t(2).ccx(0, 1, 2).cz(0, 1).syc(0, 1).rx(0.5, 0).cp(0.5, 0, 1)
    assert list(Circuit.from_cirq(ours.to_cirq())) == list(ours)


def test_subcircuits_are_unrolled_with_their_maps_tags_and_controls():
    body = cirq.FrozenCircuit(cirq.H(q[0]).with_tags("tag"), cirq.CNOT(q[0], q[1]) ** t)
    call = cirq.CircuitOperation(body, -2, qubit_map={q[0]: q[2]}, param_resolver={t: 0.3})
    theirs = cirq.Circuit(call.controlled_by(q[0], control_values=[0]), call.with_tags("tag"))
    close(unitary(Circuit.from_cirq(theirs)), theirs.unitary())


def test_line_qubits_keep_their_numbers_and_others_are_sorted():
    assert list(Circuit.from_cirq(cirq.Circuit(cirq.X(q[3])))) == list(Circuit(4).x(3))
    assert Circuit.from_cirq(Circuit(4).x(1).to_cirq()).num_qubits == 4
    grid = cirq.Circuit(cirq.CNOT(cirq.GridQubit(5, 0), cirq.GridQubit(4, 7)))
    assert list(Circuit.from_cirq(grid)) == list(Circuit(2).cx(1, 0))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_expressions_keep_their_values(function):
    x = Parameter("x")
    theirs = Circuit(1).rx(getattr(np, function)(x / 2) ** 2 - 1 / x + x % 0.5, 0).to_cirq()
    expected = cirq.unitary(cirq.rx(getattr(np, function)(0.4) ** 2 - 1.25 + 0.3))
    close(cirq.resolve_parameters(theirs, {"x": 0.8}).unitary(), expected)
    close(unitary(Circuit.from_cirq(theirs).bind({"x": 0.8})), expected)


@pytest.mark.parametrize(
    "channel",
    [
        cirq.depolarize(0.1),
        cirq.depolarize(0.1, 2),
        cirq.amplitude_damp(0.2),
        cirq.phase_damp(0.2),
        cirq.asymmetric_depolarize(0.1, 0.2, 0.3),
        cirq.generalized_amplitude_damp(0.3, 0.2),
        cirq.CNOT.with_probability(0.3),
        cirq.ResetChannel(),
    ],
    ids=str,
)
def test_a_channel_keeps_its_density_matrix(channel):
    mixing = cirq.MatrixGate(MATRIX).on(*q[:2])
    theirs = cirq.Circuit(mixing, channel.on(*[q[1], q[0]][: cirq.num_qubits(channel)]), mixing)
    ours, expected = Circuit.from_cirq(theirs), density_matrix(theirs)
    close(density_matrix(ours.to_cirq()), expected)
    close(Simulator(ours).probabilities(), expected.diagonal())


def test_a_prepared_state_keeps_its_order_and_phase():
    theirs = Circuit(2).prepare(MATRIX[0], [1, 0]).to_cirq()
    state = cirq.Simulator(dtype=np.complex128).simulate(theirs).final_state_vector
    close(state, MATRIX[0][[0, 2, 1, 3]])


@pytest.mark.parametrize(
    "condition",
    [
        "key",
        cirq.KeyCondition(cirq.MeasurementKey("key"), index=0),
        cirq.BitMaskKeyCondition("key", target_value=1, equal_target=True),
        cirq.BitMaskKeyCondition("key", target_value=2, bitmask=2),
        cirq.BitMaskKeyCondition("key", target_value=1, bitmask=2),
        cirq.BitMaskKeyCondition("key", target_value=0, bitmask=0, equal_target=True),
        key > 1,
        sympy.Eq(key, 2),
        sympy.And(sympy.Ne(key, 0), key < 3),
        sympy.Eq(sympy.IndexedBase("key")[1], 0),
    ],
    ids=str,
)
def test_classical_controls_give_cirqs_outcomes(condition):
    for first, second in itertools.product((0, 1), repeat=2):
        theirs = cirq.Circuit(
            cirq.X(q[0]) ** first,
            cirq.X(q[1]) ** second,
            cirq.measure(q[1], q[0], key="key"),
            cirq.X(q[0]),
            cirq.measure(q[0], q[1], key="key", invert_mask=(False, True)),
            cirq.X(q[2]).with_classical_controls(condition),
            cirq.measure(q[2], key="out"),
        )
        records = cirq.Simulator().run(theirs).records
        expected = [*records["key"].flat, *records["out"].flat]
        ours = Circuit.from_cirq(theirs)
        assert Simulator(ours).sample(1).tolist() == [expected]
        again = cirq.Simulator().run(ours.to_cirq()).records
        assert [again[f"c{bit}"].item() for bit in range(5)] == expected


@pytest.mark.parametrize("values", list(itertools.product((0, 1), repeat=2)))
@pytest.mark.parametrize("equal", [True, False])
def test_a_condition_sees_the_latest_write_and_unmeasured_bits_as_zero(values, equal):
    ours = Circuit(3, 3).h(0).h(0).measure(0, 0).x(1).measure(1, 0)
    ours.append(Operation("x", (2,), conditions=(Condition((0, 1), values, equal),))).measure(2, 2)
    record = cirq.Simulator().run(ours.to_cirq()).records["c2"]
    assert record.item() == ((values == (1, 0)) == equal)


def test_bits_and_wide_conditions_survive_a_round_trip():
    ours = Circuit(12).h(0).measure_all()
    with ours.if_test((range(12), 2**11 + 2)):
        ours.x(0)
    *rest, last = Circuit.from_cirq(ours.to_cirq())
    assert set(rest) == set(list(ours)[:-1])
    assert set(last.conditions) == {Condition((b,), (int(b in (1, 11)),)) for b in range(12)}


@pytest.mark.parametrize("use_ids", [False, True])
def test_a_repeated_subcircuit_tests_its_own_measurements(use_ids):
    body = cirq.FrozenCircuit(
        cirq.X(q[0]), cirq.measure(q[0], key="key"), cirq.X(q[1]).with_classical_controls("key")
    )
    loop = cirq.CircuitOperation(body, 3, use_repetition_ids=use_ids)
    ours = Circuit.from_cirq(cirq.Circuit(loop))
    assert [op.conditions for op in ours if op.conditions] == [
        (Condition((bit,), (0,), equal=False),) for bit in range(3)
    ]


def test_readout_errors_are_confusion_maps():
    theirs = Circuit(1).measure_all().readout_error((0.1, 0.3), 0).to_cirq()
    (measurement,) = theirs.all_operations()
    close(measurement.gate.confusion_map[0,], [[0.9, 0.1], [0.3, 0.7]])
    assert list(Circuit.from_cirq(theirs))[-1].params == (0.1, 0.3)


def repeated(op):
    return cirq.CircuitOperation(cirq.FrozenCircuit(op), 1000)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (Opaque().on(q[0]), "Opaque"),
        (cirq.CircuitOperation(cirq.FrozenCircuit(cirq.X(q[0])), 10**7), "over the limit"),
        (repeated(repeated(repeated(cirq.X(q[0])))), "to 1000000000 operations"),
        (cirq.XPowGate(dimension=3).on(cirq.LineQid(0, 3)), "two levels"),
        (cirq.rx(sympy.floor(t)).on(q[0]), "no floor"),
        (cirq.X(q[0]).with_classical_controls("key"), "before any measurement of 'key'"),
        (cirq.KrausChannel([np.eye(2)], key="key").on(q[0]), "with no key"),
        (cirq.measure(*q[:2], confusion_map={(0, 1): np.eye(4)}), "confusion map"),
        (
            cirq.CircuitOperation(
                cirq.FrozenCircuit(cirq.measure(q[0], key="key")),
                repeat_until=cirq.SympyCondition(key > 0),
            ),
            "repeat_until",
        ),
    ],
)
def test_what_qtnn_cannot_hold_is_refused_by_name(op, message):
    with pytest.raises(ValueError, match=message):
        Circuit.from_cirq(cirq.Circuit(op))


def test_a_list_of_qubits_must_be_complete():
    with pytest.raises(ValueError, match="must list each"):
        from_cirq(cirq.Circuit(cirq.X(q[1])), q[:1])


def test_what_cirq_cannot_hold_is_refused_by_name():
    ours = Circuit(1).measure_all()
    with ours.if_test((0, 1)):
        ours.x(0)
    with pytest.raises(ValueError, match="once bit 0 is used"):
        ours.copy().readout_error(0.1, 0).to_cirq()
    with ours.if_test((0, 1)):
        ours.measure(0, 0)
    with pytest.raises(ValueError, match="a conditioned measure"):
        ours.to_cirq()
    with pytest.raises(ValueError, match="prepare with a free parameter"):
        Circuit(1).prepare(Parameter("v", 2), 0).to_cirq()
