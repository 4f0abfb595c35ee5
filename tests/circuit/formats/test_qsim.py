import os

import cirq
import numpy as np
import pytest

import qtnn
from qtnn.circuit.files import read_circuit
from qtnn.circuit.qsim import NAMES, read_qsim
from tests.circuit.formats.oracles import act, assert_close, outcomes, unitary

A, B = 0.37, 1.21
CIRQ = {
    "h 0": cirq.H,
    "t 0": cirq.T,
    "s 0": cirq.S,
    "x 0": cirq.X,
    "y 0": cirq.Y,
    "z 0": cirq.Z,
    "id1 0": cirq.I,
    "id2 0 1": cirq.IdentityGate(2),
    "x_1_2 0": cirq.X**0.5,
    "y_1_2 0": cirq.Y**0.5,
    "hz_1_2 0": cirq.PhasedXPowGate(phase_exponent=0.25, exponent=0.5),
    f"rx 0 {A}": cirq.rx(A),
    f"ry 0 {A}": cirq.ry(A),
    f"rz 0 {A}": cirq.rz(A),
    f"rxy 0 {A} {B}": cirq.PhasedXPowGate(
        phase_exponent=A / np.pi, exponent=B / np.pi, global_shift=-0.5
    ),
    f"fs 0 1 {A} {B}": cirq.FSimGate(A, B),
    f"cp 0 1 {A}": cirq.cphase(-A),
    "is 0 1": cirq.ISWAP,
    "sw 0 1": cirq.SWAP,
    "cz 0 1": cirq.CZ,
    "cx 0 1": cirq.CX,
    "cnot 0 1": cirq.CX,
    f"p {A}": cirq.GlobalPhaseGate(np.exp(1j * A)),
}


@pytest.mark.parametrize("name", NAMES)
def test_each_gate_equals_cirqs_alone_and_under_controls(name):
    ((line, gate),) = [item for item in CIRQ.items() if item[0].split()[0] == name]
    n = gate.num_qubits()
    assert_close(unitary(read_qsim(f"{n}\n0 {line}")), cirq.unitary(gate))
    qubits = cirq.LineQubit.range(n + 2)
    controlled = cirq.Circuit(gate.on(*qubits[:n]).controlled_by(*qubits[n:]))
    assert_close(unitary(read_qsim(f"{n + 2}\n0 c {n} {n + 1} {line}")), controlled.unitary(qubits))


def test_measurements_fill_bits_in_the_order_of_the_file():
    assert outcomes(read_qsim("3\n0 x 2\n1 m 2 0\n2 x 0\n3 m 0")) == {"101": 1}


@pytest.mark.parametrize("name", ["circuit", "circuit.txt", "circuit.qasm"])
def test_comments_blank_lines_and_windows_text_are_read_whatever_the_name(tmp_path, name):
    text = "\ufeff# title\r\n\r\n 2 \r\n0\tx 1 # flip\r\n\r\n# end\r\n1 rz 0 -1E-1  "
    (tmp_path / name).write_bytes(text.encode())
    assert [op[:3] for op in read_circuit(tmp_path / name)] == [
        ("x", (1,), ()),
        ("rz", (0,), (-0.1,)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: .* empty"),
        ("2.5", "1:1: expected the number of qubits"),
        ("2 3", "1:3: unexpected '3'"),
        ("100001", "1:1: .* limit of 100,000"),
        ("2\nh 0", "2:1: expected a time step, not 'h'"),
        ("2\n0 hh 0", "2:3: unknown gate 'hh'"),
        ("2\n\n0 cz 0", "3:7: expected a qubit, not the line end"),
        ("2\n0 cz 0 2", "2:8: qubit 2 is out of range"),
        ("2\n0 cz 0 -1", "2:8: expected a qubit"),
        ("2\n0 c 1 x 1", "2:9: qubit 1 is repeated"),
        ("2\n0 h 0 1", "2:7: unexpected '1' after the arguments of h"),
        ("2\n0 rx 0 nan", "2:8: expected an angle of rx"),
        ("2\n0 rx 0 0,5", "2:8: expected an angle of rx, not '0,5'"),
        ("2\n0 rx 0 1e999", "2:8: .* finite"),
        ("2\n0 rz(0.5) 0", "2:3: .* qFlex"),
        ("2\n5 h 0\n4 x 0", "3:5: time 4 is out of order"),
        ("2\n0 c 0 m 1", "2:7: unknown gate 'm'"),
    ],
)
def test_a_fault_is_reported_with_its_line_column_and_cause(text, message):
    with pytest.raises(ValueError, match=f"^<text>:{message}"):
        read_qsim(text)


def test_a_file_that_is_not_text_or_is_too_large_is_refused_by_name(tmp_path):
    path = tmp_path / "picture.qsim"
    path.write_bytes(b"\x89PNG")
    with pytest.raises(ValueError, match=r"picture\.qsim is not UTF-8"):
        read_circuit(path)
    with path.open("wb") as file:
        file.truncate(2**27 + 1)
    with pytest.raises(ValueError, match=r"picture\.qsim has 134,217,729 bytes; the limit"):
        read_circuit(path)


def test_a_pipe_is_held_to_the_limit_of_a_file(monkeypatch):
    monkeypatch.setattr("qtnn.circuit.sources.MAX_FILE_BYTES", 10)
    reading, writing = os.pipe()
    os.write(writing, b"1\n0 h 0\n1 h 0\n")
    os.close(writing)
    with pytest.raises(ValueError, match="over the limit of 10 bytes"):
        read_circuit(f"/dev/fd/{reading}")
    os.close(reading)


def test_too_many_lines_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr("qtnn.circuit.qsim.MAX_OPERATIONS", 3)
    assert len(read_qsim("1\n" + "0 h 0\n\n# 0 h 0\n" * 3)) == 3
    with pytest.raises(ValueError, match=r"^<text>:1:1: .* limit"):
        read_qsim("1\n" + "0 unknown 0\n" * 4)


def test_measured_bits_are_limited(monkeypatch):
    monkeypatch.setattr("qtnn.circuit.qsim.MAX_QUBITS", 3)
    assert read_qsim("2\n0 m 0 1\n1 m 0").num_bits == 3
    with pytest.raises(ValueError, match=r"^<text>:3:7: .* limit of 3 bits"):
        read_qsim("2\n0 m 0 1\n1 m 0 1")


def test_the_published_sycamore_amplitudes_come_out_with_their_phase(data):
    folder = data / "circuits" / "sycamore"
    state = np.eye(1, 2**12, dtype=complex).reshape([2] * 12)
    for op in read_circuit(folder / "circuit_n12_m14_s0_e0_pEFGH.qsim"):
        state = act(op.matrix(), op.qubits, state)
    for line in (folder / "amplitudes_n12_m14_s0_e0_pEFGH_5.txt").read_text().splitlines():
        bits, real, imaginary = line.split()
        published = complex(float(real), float(imaginary))
        assert state[tuple(map(int, bits))] == pytest.approx(published, rel=1e-4)


def test_every_line_of_googles_files_becomes_one_gate(data):
    folder = data / "circuits"
    paths = [*folder.glob("sycamore/*.qsim"), *folder.glob("grcs/[bci]*")]
    assert len(paths) == 14
    for path in paths:
        header, *lines = filter(str.strip, path.read_text().splitlines())
        circuit = read_circuit(path)
        assert (circuit.num_qubits, len(circuit)) == (int(header), len(lines))


@pytest.mark.parametrize("name", ["bris_4_24_0.txt", "inst_4x4_10_0.txt"])
def test_small_grcs_files_are_simulated_as_cirq_would(data, name):
    path = data / "circuits" / "grcs" / name
    header, *lines = map(str.split, filter(str.strip, path.read_text().splitlines()))
    gates = {line.split()[0]: gate for line, gate in CIRQ.items()}
    qubits = cirq.LineQubit.range(int(header[0]))
    theirs = cirq.Circuit(gates[gate](*[qubits[int(q)] for q in on]) for _, gate, *on in lines)
    state = theirs.final_state_vector(qubit_order=qubits, dtype=np.complex128)
    assert_close(qtnn.Simulator(read_circuit(path)).statevector(), state)
