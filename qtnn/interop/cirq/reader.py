"""From Cirq's circuits to ours."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import cirq
import numpy as np
import sympy

from qtnn.circuit import Circuit, Condition, Operation
from qtnn.circuit.gates import GATES

from ..control_flow import conditioned, require_room, tabulate
from ..formulas import from_sympy
from .gates import ROTATIONS

Qubits = tuple[int, ...]

SMALL_GATE = 3
"""A gate on up to this many qubits is taken whole, and a larger one in parts if it has them."""
MAX_MATRIX_QUBITS = 12

_CONSTANT = {
    name: Operation(name, tuple(range(gate.num_qubits))).matrix()
    for name, gate in GATES.items()
    if not gate.angles and gate.num_qubits <= SMALL_GATE
}
_CONTROLLED_POWERS: dict[type, Any] = {
    cirq.CZPowGate: cirq.ZPowGate,
    cirq.CXPowGate: cirq.XPowGate,
    cirq.CCZPowGate: cirq.ZPowGate,
    cirq.CCXPowGate: cirq.XPowGate,
}


def from_cirq(circuit: cirq.AbstractCircuit, qubits: Iterable[cirq.Qid] | None = None) -> Circuit:
    """Convert a Cirq circuit. Each measured qubit gets a bit of its own, in order of the keys.

    `LineQubit(i)` becomes qubit i, and other qubits are numbered in sorted order, or as `qubits`
    lists them.

    >>> theirs = cirq.Circuit(cirq.CNOT(cirq.LineQubit(2), cirq.LineQubit(0)))
    >>> [(op.name, op.qubits) for op in from_cirq(theirs)]
    [('cx', (2, 0))]
    """
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise TypeError(f"from_cirq takes a cirq.Circuit, not a {type(circuit).__name__}")
    present = sorted(circuit.all_qubits())
    if qudits := [qubit for qubit in present if qubit.dimension != 2]:
        raise ValueError(f"{qudits[0]} cannot be converted: only qubits have two levels")
    order = present if qubits is None else list(qubits)
    if qubits is None and present and all(type(q) is cirq.LineQubit and q.x >= 0 for q in present):
        order = list(cirq.LineQubit.range(order[-1].x + 1))  # type: ignore[attr-defined]
    if len(set(order)) < len(order) or not set(present) <= set(order):
        raise ValueError(f"qubits must list each of {present} once, not be {order}")
    reader = _Reader(order)
    ops = reader.read_all(circuit.all_operations())
    # Cirq packs measurements into the earliest moment, so their order in time is not the user's.
    keys = sorted(reader.records, key=_natural_order)
    bits = [bit for key in keys for record in reader.records[key] for bit in record]
    place = {bit: number for number, bit in enumerate(bits)}.__getitem__
    result = Circuit(len(order), len(bits))
    for op in ops:
        tests = [test._replace(bits=tuple(map(place, test.bits))) for test in op.conditions]
        result.append(op._replace(bits=tuple(map(place, op.bits)), conditions=tuple(tests)))
    return result


def _natural_order(key: cirq.MeasurementKey) -> list[int | str]:
    """Puts "c2" before "c10"."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(key))]


class _Reader:
    """Knows the qubits' numbers, and the bits of each measurement so far."""

    def __init__(self, qubits: list[cirq.Qid]) -> None:
        self.numbers = {qubit: number for number, qubit in enumerate(qubits)}
        self.records: dict[cirq.MeasurementKey, list[tuple[int, ...]]] = defaultdict(list)
        self.num_bits = 0

    def read_all(self, ops: Iterable[cirq.Operation]) -> list[Operation]:
        return [ours for op in ops for ours in self.read(op.untagged)]

    def read(self, op: Any) -> list[Operation]:
        gate, qubits = op.gate, tuple([self.numbers[qubit] for qubit in op.qubits])
        if isinstance(op, cirq.ClassicallyControlledOperation):
            tests = [test for each in op.classical_controls for test in self._conditions(each)]
            return conditioned(
                self.read_all([op.without_classical_controls()]), tuple(sorted(tests))
            )
        if isinstance(op, cirq.CircuitOperation):
            if op.repeat_until or cirq.is_parameterized(op.repetitions):
                raise ValueError("repeat_until and symbolic repetitions cannot be converted")
            require_room(_unrolled_size(op))
            return self.read_all(op.mapped_circuit().all_operations())
        if isinstance(op, cirq.ControlledOperation):
            return self._controlled(op.sub_operation, op.control_values, qubits)
        if isinstance(gate, cirq.ControlledGate):
            inner = gate.sub_gate.on(*op.qubits[gate.num_controls() :])
            return self._controlled(inner, gate.control_values, qubits)
        if isinstance(gate, cirq.MeasurementGate):
            return self._measurement(gate, qubits)
        if (known := _known(gate, qubits)) is not None:
            return known
        return self._custom(op, qubits)

    def _custom(self, op: cirq.Operation, qubits: Qubits) -> list[Operation]:
        """By its matrix, by its parts, or by its Kraus operators."""
        is_whole = len(qubits) <= SMALL_GATE or isinstance(op.gate, cirq.MatrixGate)
        if not (is_whole and cirq.has_unitary(op)):
            parts = cirq.decompose_once(op, None)
            if parts is not None and all(set(part.qubits) <= set(op.qubits) for part in parts):
                return self.read_all(parts)
        if len(qubits) <= MAX_MATRIX_QUBITS and not cirq.is_measurement(op):
            if cirq.has_unitary(op):
                return [_unitary(cirq.unitary(op), qubits)]
            if cirq.has_kraus(op):
                return [Operation("kraus", qubits, (cirq.kraus(op),))]
        raise ValueError(
            f"Cirq's {op} cannot be converted: it needs a decomposition on its own qubits, or else "
            f"a matrix or Kraus operators, on at most {MAX_MATRIX_QUBITS} qubits and with no key"
        )

    def _controlled(self, inner: cirq.Operation, values: Any, qubits: Qubits) -> list[Operation]:
        ops = self.read_all([inner])
        states = values.expand()
        return [op.controlled(qubits[: len(state)], state) for state in states for op in ops]

    def _measurement(self, gate: cirq.MeasurementGate, qubits: Qubits) -> list[Operation]:
        bits = tuple(range(self.num_bits, self.num_bits + len(qubits)))
        self.num_bits += len(bits)
        self.records[gate.mkey].append(bits)
        ops = [Operation("measure", (q,), bits=(b,)) for q, b in zip(qubits, bits, strict=True)]
        for places, matrix in gate.confusion_map.items():
            if len(places) != 1:
                raise ValueError(f"a confusion map must be on one qubit, not on {places}")
            flips = matrix[0, 1], matrix[1, 0]
            ops.append(Operation("readout_error", (), flips, bits=(bits[places[0]],)))
        inverted = [bit for bit, flag in zip(bits, gate.invert_mask, strict=False) if flag]
        return ops + [Operation("readout_error", (), (1, 1), bits=(bit,)) for bit in inverted]

    def _conditions(self, test: Any) -> tuple[Condition, ...]:
        if missing := [str(key) for key in test.keys if key not in self.records]:
            raise ValueError(f"the condition {test} comes before any measurement of {missing[0]!r}")
        if isinstance(test, cirq.KeyCondition | cirq.BitMaskKeyCondition):
            bits = self.records[test.key][test.index][::-1]  # Cirq's first bit is the highest
            mask, target = getattr(test, "bitmask", None), getattr(test, "target_value", 0)
            equal = getattr(test, "equal_target", False)
            kept = [place for place in range(len(bits)) if mask is None or mask >> place & 1]
            if not kept or target & ~sum(1 << place for place in kept):
                return tabulate(bits[:1], lambda _: (target == 0) == equal, test)
            values = tuple(target >> place & 1 for place in kept)
            return (Condition(tuple(bits[place] for place in kept), values, equal),)
        match getattr(test, "expr", None):
            case sympy.And(args=parts):
                return sum((self._conditions(cirq.SympyCondition(part)) for part in parts), ())
            case sympy.Eq(args=(sympy.Symbol(), sympy.Integer() as value)) if value >= 0:
                equality = cirq.BitMaskKeyCondition(test.keys[0], -1, int(value), equal_target=True)
                return self._conditions(equality)
        latest = {key: self.records[key][-1] for key in test.keys}

        def holds(record: dict[int, int]) -> bool:
            data = cirq.ClassicalDataDictionaryStore()
            for key, bits in latest.items():
                data.record_measurement(
                    key, [record[b] for b in bits], cirq.LineQubit.range(len(bits))
                )
            return test.resolve(data)

        return tabulate([bit for bits in latest.values() for bit in bits], holds, test)


def _unrolled_size(op: cirq.Operation) -> int:
    op = op.without_classical_controls().untagged
    if not isinstance(op, cirq.CircuitOperation) or cirq.is_parameterized(op.repetitions):
        return 1
    return abs(int(op.repetitions)) * sum(map(_unrolled_size, op.circuit.all_operations()))


def _known(gate: Any, qubits: Qubits) -> list[Operation] | None:
    """A channel or a family of gates that has a name here."""
    match gate:
        case cirq.ResetChannel():
            return [Operation("reset", qubits)]
        case cirq.DepolarizingChannel():
            return [Operation("depolarize", qubits, (gate.p,))]
        case cirq.AmplitudeDampingChannel():
            return [Operation("amplitude_damp", qubits, (gate.gamma,))]
        case cirq.PhaseDampingChannel():
            return [Operation("phase_damp", qubits, (gate.gamma,))]
        case cirq.AsymmetricDepolarizingChannel() if len(qubits) == 1:
            return [Operation("pauli_channel", qubits, (gate.p_x, gate.p_y, gate.p_z))]
        case cirq.GlobalPhaseGate() if cirq.is_parameterized(gate):
            logarithm = sympy.expand_log(sympy.log(gate.coefficient), force=True)
            return _phase(sympy.expand(logarithm / sympy.I))
        case cirq.GlobalPhaseGate():
            return _phase(np.angle(gate.coefficient))
        case cirq.EigenGate() | cirq.FSimGate():
            if not cirq.is_parameterized(gate) and (name := _name_of(cirq.unitary(gate))):
                return [Operation(name, qubits)]
            return _turning(gate, qubits)
    return None


def _turning(gate: Any, qubits: Qubits) -> list[Operation] | None:
    if isinstance(gate, cirq.FSimGate):
        return [Operation("fsim", qubits, (from_sympy(gate.theta), from_sympy(gate.phi)))]
    radians = gate.exponent * (sympy.pi if cirq.is_parameterized(gate) else math.pi)
    shift = _phase(radians * gate.global_shift)
    if isinstance(gate, cirq.ZPowGate) and gate.global_shift != -0.5:
        return [Operation("p", qubits, (from_sympy(radians),)), *shift]
    if isinstance(gate, cirq.ISwapPowGate):
        return [Operation("xx_plus_yy", qubits, (from_sympy(-radians), 0.0)), *shift]
    for name, kind in ROTATIONS.items():
        if isinstance(gate, kind):
            rotation = Operation(name, qubits, (from_sympy(radians),))
            return [rotation, *_phase(radians * (gate.global_shift + 0.5))]
    if base := _CONTROLLED_POWERS.get(type(gate)):
        ops = _turning(base(exponent=gate.exponent), qubits[-1:]) or []
        return [*(op.controlled(qubits[:-1]) for op in ops), *shift]
    return None


def _phase(radians: Any) -> list[Operation]:
    angle = from_sympy(radians)
    return [Operation("gphase", (), (angle,))] if angle else []


def _unitary(matrix: np.ndarray, qubits: Qubits) -> Operation:
    if not qubits:
        return Operation("gphase", (), (np.angle(matrix[0, 0]),))
    name = _name_of(matrix)
    return Operation(name, qubits) if name else Operation("unitary", qubits, (matrix,))


def _name_of(matrix: np.ndarray) -> str | None:
    """The table's gate that equals the matrix up to rounding, if there is one."""
    for name, known in _CONSTANT.items():
        if known.shape == matrix.shape and np.abs(known - matrix).max() < 1e-15:
            return name
    return None
