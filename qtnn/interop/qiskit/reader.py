"""From Qiskit's circuits to ours."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from qiskit import circuit as qiskit
from qiskit.circuit import library
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Clifford
from qiskit.synthesis import synth_permutation_basic

from qtnn.circuit import Circuit, Condition, Expression, Operation, Parameter
from qtnn.circuit.qasm.modifiers import inverse, power
from qtnn.circuit.validation import require_steady_tests

from ..control_flow import conditioned, require_room
from .classical import Wires, conditions
from .gates import NAMES

Qubits = tuple[int, ...]


def from_qiskit(circuit: qiskit.QuantumCircuit) -> Circuit:
    """Convert a Qiskit circuit. Qubit i stays qubit i, and bit i stays bit i.

    >>> theirs = qiskit.QuantumCircuit(2)
    >>> _ = theirs.crx(2 * qiskit.ParameterVector("x", 3)[1], 1, 0)
    >>> [(op.name, op.qubits, op.params) for op in from_qiskit(theirs)]
    [('crx', (1, 0), (2.0 * x[1],))]
    """
    if not isinstance(circuit, qiskit.QuantumCircuit):
        raise TypeError(f"from_qiskit takes a QuantumCircuit, not a {type(circuit).__name__}")
    result = Circuit(circuit.num_qubits, circuit.num_clbits)
    used: set[int] = set()
    for op in _body(circuit, range(circuit.num_qubits), range(circuit.num_clbits), used):
        result.append(op)
        used.update(op.qubits)
    return result


def parameter_of(theirs: qiskit.Parameter) -> Expression:
    """Our parameter of the same name, or the same entry of a vector."""
    if isinstance(theirs, qiskit.ParameterVectorElement):
        return Parameter(theirs.vector.name, len(theirs.vector))[theirs.index]
    return Parameter(theirs.name)


def _angle(value: Any) -> Any:
    if isinstance(value, qiskit.Parameter):
        return parameter_of(value)
    if not isinstance(value, qiskit.ParameterExpression):
        return value
    from ..formulas import from_sympy

    symbols = {symbol.name: parameter_of(symbol) for symbol in value.parameters}
    return from_sympy(value.sympify(), symbols.__getitem__)


def _body(
    circuit: qiskit.QuantumCircuit,
    qubits: Sequence[int],
    bits: Sequence[int],
    used: set[int] | None = None,
) -> Iterator[Operation]:
    """A circuit's operations on these wires. At the top level, `used` has the qubits in use."""
    wires = dict(zip([*circuit.qubits, *circuit.clbits], [*qubits, *bits], strict=True))
    if phase := _angle(circuit.global_phase):
        yield Operation("gphase", (), (phase,))
    for instruction in circuit.data:
        op = instruction.operation
        on = tuple([wires[qubit] for qubit in instruction.qubits])
        into = tuple([wires[bit] for bit in instruction.clbits])
        if isinstance(op, qiskit.ControlFlowOp):
            yield from _control_flow(op, on, into, wires)
        elif used is not None and isinstance(op, library.Initialize | library.StatePreparation):
            yield from _preparation(op, on, used)
        else:
            yield from _instruction(op, on, into)


def _instruction(op: Any, qubits: Qubits, bits: Qubits = ()) -> list[Operation]:
    """Matrices act on reversed qubits, since Qiskit's last qubit is the most significant."""
    name = NAMES.get(getattr(op, "base_class", type(op)))
    if name and not (isinstance(op, qiskit.ControlledGate) and 0 in _control_state(op)):
        return [Operation(name, qubits, tuple(map(_angle, op.params)))]
    match op:
        case qiskit.Measure() | qiskit.Reset():
            return [Operation("measure" if bits else "reset", qubits, bits=bits)]
        case qiskit.Barrier() | qiskit.Delay():
            return []
        case library.UnitaryGate():
            return [Operation("unitary", qubits[::-1], (op.to_matrix(),))]
        case qiskit.ControlledGate() if op.num_ctrl_qubits + op.base_gate.num_qubits == len(qubits):
            return _controlled(op, qubits)
        case qiskit.AnnotatedOperation():
            return _annotated(op.base_op, op.modifiers, qubits)
        case library.PermutationGate():
            return list(_body(synth_permutation_basic(op.pattern), qubits, bits))
        case Clifford():
            return list(_body(op.to_circuit(), qubits, bits))
        case qiskit.Instruction(definition=qiskit.QuantumCircuit() as definition):
            return list(_body(definition, qubits, bits))
        case qiskit.Instruction(name="kraus"):
            return [Operation("kraus", qubits[::-1], (op.params,))]
        case qiskit.Instruction(name="roerror", num_clbits=1):
            return [Operation("readout_error", (), (op.params[0][1], op.params[1][0]), bits=bits)]
        case qiskit.Gate() if hasattr(op, "__array__") and not op.is_parameterized():
            return [Operation("unitary", qubits[::-1], (op.to_matrix(),))]
    raise ValueError(f"Qiskit's {op.name!r} cannot be converted: it has no definition or matrix")


def _control_state(holder: Any) -> list[int]:
    return [holder.ctrl_state >> place & 1 for place in range(holder.num_ctrl_qubits)]


def _controlled(gate: qiskit.ControlledGate, qubits: Qubits) -> list[Operation]:
    controls, targets = qubits[: gate.num_ctrl_qubits], qubits[gate.num_ctrl_qubits :]
    if isinstance(gate.base_gate, library.UGate) and len(gate.params) == 4:  # cu adds a phase
        *angles, phase = map(_angle, gate.params)
        ops = [Operation("u", targets, tuple(angles)), Operation("gphase", (), (phase,))]
    else:
        ops = _instruction(gate.base_gate, targets)
        # Assigning parameters updates a controlled gate's definition, but not its base gate's.
        if gate.base_gate.base_class not in NAMES and any(op.is_parametric for op in ops):
            return list(_body(gate.definition, qubits, ()))
    return [op.controlled(controls, _control_state(gate)) for op in ops]


def _annotated(base: Any, modifiers: list[Any], qubits: Qubits) -> list[Operation]:
    if not modifiers:
        return _instruction(base, qubits)
    *inner, last = modifiers
    count = last.num_ctrl_qubits if isinstance(last, qiskit.ControlModifier) else 0
    ops = _annotated(base, inner, qubits[count:])
    if isinstance(last, qiskit.ControlModifier):
        return [op.controlled(qubits[:count], _control_state(last)) for op in ops]
    if isinstance(last, qiskit.InverseModifier):
        return inverse(ops)
    return power(ops, float(last.power), require_room)


def _preparation(op: Any, qubits: Qubits, used: set[int]) -> list[Operation]:
    """`prepare` where the qubits are fresh, which is far cheaper than the gates that define it."""
    ops = []
    if isinstance(op, library.Initialize):
        ops = [Operation("reset", (qubit,)) for qubit in qubits if qubit in used]
    elif op.name != "state_preparation" or used.intersection(qubits):  # its inverse is renamed
        return _instruction(op, qubits)
    if len(op.params) == 2 ** len(qubits):
        return [*ops, Operation("prepare", qubits[::-1], (np.array(op.params, complex), False))]
    label = "".join(op.params) if isinstance(op.params[0], str) else int(op.params[0].real)
    count = None if isinstance(label, str) else len(qubits)
    return ops + _instruction(library.StatePreparation(label, count), qubits)


def _control_flow(op: Any, qubits: Qubits, bits: Qubits, wires: Wires) -> list[Operation]:
    branches: list[tuple[qiskit.QuantumCircuit, tuple[Condition, ...]]]
    match op:
        case qiskit.IfElseOp():
            truths = zip(op.blocks, (True, False), strict=False)
            branches = [(body, conditions(op.condition, wires, truth)) for body, truth in truths]
        case qiskit.SwitchCaseOp():
            branches = list(_cases(op, wires))
        case qiskit.ForLoopOp():
            return _unrolled(op, qubits, bits)
        case qiskit.BoxOp():
            return list(_body(op.body, qubits, bits))
        case _:
            raise ValueError(f"Qiskit's {op.name!r} cannot be converted: a circuit has no jumps")
    ops = [op for body, tests in branches for op in conditioned(_body(body, qubits, bits), tests)]
    require_steady_tests(ops, [test for _, tests in branches for test in tests], op.name)
    return ops


def _cases(
    switch: qiskit.SwitchCaseOp, wires: Wires
) -> Iterator[tuple[qiskit.QuantumCircuit, tuple[Condition, ...]]]:
    target = expr.lift(switch.target)
    otherwise: list[Condition] = []
    for values, body in switch.cases_specifier():
        if qiskit.CASE_DEFAULT in values:
            yield body, tuple(otherwise)
            return
        for value in values:
            test = expr.equal(target, expr.Value(int(value), target.type))
            yield body, conditions(test, wires)
            otherwise += conditions(test, wires, False)


def _unrolled(loop: qiskit.ForLoopOp, qubits: Qubits, bits: Qubits) -> list[Operation]:
    values, variable, body = loop.params
    require_room(_unrolled_size(loop))
    ops: list[Operation] = []
    for value in values:
        is_used = isinstance(variable, qiskit.Parameter) and variable in body.parameters
        ops += _body(body.assign_parameters({variable: value}) if is_used else body, qubits, bits)
        require_room(len(ops))
    return ops


def _unrolled_size(operation: qiskit.Operation) -> int:
    if not isinstance(operation, qiskit.ForLoopOp):
        return 1
    values, _, body = operation.params
    return len(values) * sum(_unrolled_size(inner.operation) for inner in body)
