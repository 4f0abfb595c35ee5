"""What the OpenQASM reader refuses, and includes."""

import pytest

from qtnn.circuit.files import read_circuit
from qtnn.circuit.qasm import read_qasm

START = "qubit[2] q; bit[2] c;\n"


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("w q[0];", 1, "unknown gate 'w'"),
        ("h q[0]\nh q[1];", 7, "expected ';', not 'h'"),
        ("h q[2];", 3, "index 2 is out of range for a size of 2"),
        ("h q[0.5];", 3, "an index must be a known integer"),
        ("h r[0];", 3, "'r' is not declared"),
        ("h c[0];", 3, "expected qubits, not 1 measured bit"),
        ("h $0;", 3, "cannot be mixed"),
        ("cx q[0], q[0];", 1, "same qubit is used twice"),
        ("cx q, q[0];", 1, "same qubit is used twice"),
        ("cx q[0];", 1, "takes 2 qubit"),
        ("ctrl @ x q[0];", 1, "takes 2 qubit"),
        ("rx q[0];", 1, "takes 1 argument"),
        ("rx(0,5) q[0];", 1, "takes 1 argument"),
        ("qubit[3] r; cx q, r;", 13, "one size, not [2, 3]"),
        ("rx(1e999) q[0];", 4, "finite"),
        ("rx(1e308*pi) q[0];", 4, "finite"),
        ("rx(nan) q[0];", 4, "'nan' is not declared"),
        ("rx(1 2) q[0];", 6, "expected ')'"),
        ("rx(1 + 1 / 0) q[0];", 8, "division by zero"),
        ("rx(sqrt(-1)) q[0];", 4, "cannot compute sqrt(-1)"),
        ("rx((-8.0) ** 0.5) q[0];", 4, "real number"),
        ("rx(pi ^ 2) q[0];", 4, "a power is written **"),
        ("rx(sizeof(1, 10 ** 20)) q[0];", 4, "cannot compute sizeof"),
        ("rx(c[0]) q[0];", 4, "not 1 measured bit"),
        ("qubit q;", 1, "'q' is already declared"),
        ("c[0] = measure q;", 1, "cannot measure 2 qubit(s) into 1 bit(s)"),
        ("c[0] = c[1];", 1, "only be set by measuring"),
        ('c = "01";', 1, "only be set by measuring"),
        ("int n = int(c);", 1, "only a variable of type bit"),
        ("const int n = 1; n = 2;", 18, "cannot be assigned"),
        ("int n; if (c[0]) n = 1;", 18, "under a test of measured bits"),
        ("if (c + 1 == 2) x q;", 5, "'+' is not supported"),
        ("if (false) { nothing q; }", 14, "unknown gate 'nothing'"),
        ("for int i in [0:0:3] {}", 1, "step of a range cannot be 0"),
        ("gate g a { w a; }", 12, "unknown gate 'w'"),
        ("gate g a { g a; }", 12, "unknown gate 'g'"),
        ("gate g a { rx(t) a; }", 15, "'t' is not declared"),
        ("gate g a { h q[0]; }", 14, "'q' is not declared"),
        ("gate g a { cx a; }", 12, "takes 2 qubit"),
        ("gate g a { reset a; }", 12, "may only apply gates"),
        ("gate g a, a { }", 1, "different names"),
        ("gate g a { } gate g a { }", 14, "already defined"),
        ("gate g(t) a { rx(1 / t) a; } g(0) q[0];", 18, "by zero (reached from <text>:2:30)"),
        ("gate g a { h a;", 16, "expected '}', not the end"),
        ("opaque g a; g q[0];", 13, "'g' is opaque"),
        ("def f(qubit a) { } f(q);", 20, "type qubit, not 2 qubit(s)"),
        ("def f(qubit a) -> bit { } c[0] = f(q[0]);", 34, "must return a value"),
        ("def f(bit b) { if (b) return; } f(c[0]);", 23, "cannot depend on measured bits"),
        ("return;", 1, "only allowed in a subroutine"),
        ("if (true) { qubit r; }", 13, "only allowed outside blocks"),
        ("input int n;", 1, "an input is a float"),
        ("input float t; if (t > 1) x q;", 20, "depends on an input"),
        ("input float t; pow(t) @ x q;", 16, "only a rotation"),
        ("while (c[0]) { x q; }", 1, "'while' is not supported"),
        ("extern f(bit) -> bit;", 1, "'extern' is not supported"),
        ("defcal x $0 { }", 1, "'defcal' is not supported"),
        ("delay[10ns] q;", 1, "'delay' is not supported"),
        ("#pragma vendor noise 0.1", 1, "unknown pragma 'vendor noise 0.1'"),
        ("#pragma braket noise leak(0.1) q[0]", 1, "'leak' is not supported"),
        ("#pragma braket noise bit_flip(2) q[0]", 1, "between 0 and 1"),
        ("#pragma braket unitary([[1, 1], [0, 1]]) q[0]", 1, "not unitary"),
        ('include "other.inc";', 1, "not from a file"),
        ("OPENQASM 3;", 1, "must come first"),
        ("/* never closed", 1, "expected a statement"),
    ],
)
def test_a_fault_is_reported_with_its_line_column_and_cause(line, column, cause):
    with pytest.raises(ValueError, match=f"^<text>:2:{column}: ") as refusal:
        read_qasm(START + line)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" // nothing\n", "the text is empty"),
        ("OPENQASM 4.0;", "expected version 2 or 3"),
        ("OPENQASM 2.0; qubit[2] q;", "'qubit' needs OpenQASM 3"),
        ("OPENQASM 2.0; qreg q[2]; h q[-1];", "expected a whole number"),
        ("OPENQASM 2.0; qreg q[2]; v q[0];", "unknown gate 'v'"),
    ],
)
def test_a_text_is_held_to_its_version(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_qasm(text)


def test_bytes_are_not_text():
    with pytest.raises(TypeError, match="must be a str, not bytes"):
        read_qasm(b"qubit q;")


def doubling(first, step, levels=60):
    return first + "".join(step.format(i + 1, i) for i in range(levels))


@pytest.mark.parametrize(
    "line",
    [
        "qubit[100000] r;",
        "bit[10 ** 12] d;",
        "array[int, 1000, 1000] a;",
        doubling("gate g0 a { x a; }", "gate g{0} a {{ g{1} a; g{1} a; }}") + "g60 q[0];",
        doubling("gate g0 a { }", "gate g{0} a {{ g{1} a; g{1} a; }}") + "g60 q;",
        doubling("def f0() { }", "def f{0}() {{ if (true) {{ f{1}(); f{1}(); }} }}") + "f60();",
        doubling("gate g0 a { x a; }", "gate g{0} a {{ g{1} a; }}", 101),
        "for int i in [0:10 ** 30] { }",
        "for int i in [0:9999] for int j in [0:9999] { }",
        "def f(int n) { for int i in [0:n] for int j in [0:n] x q[0]; } f(9999);",
        "for int i in [0:99999] for int j in [0:i] x q[0];",
        "qubit[9999] r; for int i in [0:9999] h r;",
        "pow(1e18) @ x q[0];",
        "pow(9999) @ pow(9999) @ h q[0];",
        "qubit[9] r; gate g a,b,c,d,e,f,g,h,i { ccx a,b,c; ccx d,e,f; ccx g,h,i; }"
        "pow(0.5) @ g r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8];",
        "rx(9 ** 9 ** 9) q[0];",
        "rx(1 << 10 ** 12) q[0];",
        "int n = 3; for int i in [0:99] n *= n;",
        f"rx({'(' * 101}1{')' * 101}) q[0];",
        f"rx({'-' * 5000}1) q[0];",
        doubling("def f0() { }", "def f{0}() {{ " + "if (true) " * 20 + "f{1}(); }}") + "f60();",
        "if (c[0]) " * 101 + "x q;",
        "bit[40] d; if (d[0:19] == d[20:39]) x q;",
    ],
    ids=lambda line: line[:40],
)
def test_a_short_text_that_asks_for_too_much_is_refused(line):
    with pytest.raises(ValueError, match=r"^<text>:2:\d+: .*limit of"):
        read_qasm(START + line)


def test_too_many_statements_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr("qtnn.circuit.qasm.reader.MAX_OPERATIONS", 3)
    assert len(read_qasm("qubit q; /* ;;; */ gate g a { x a; x a; x a; } h q; // ;;;")) == 1
    with pytest.raises(ValueError, match=r"^<text>:1:1: .* limit of 3 statements"):
        read_qasm("qubit q; unknown q; gate g a { x a; } h q; h q;")


def test_what_is_within_the_limits_is_read():
    nested = doubling("gate g0 a { x a; }", "gate g{0} a {{ g{1} a; }}", 99) + "g99 q[0];"
    assert len(read_qasm(START + nested)) == 1
    (op,) = read_qasm(f"{START}rx({'(' * 99}1{')' * 99}{'+1' * 5000}) q[0];")
    assert op.params == (5001,)
    assert read_qasm("qubit[100000] q;").num_qubits == 100_000


def test_the_trees_held_at_once_are_limited_and_the_statements_in_turn_are_not(monkeypatch):
    monkeypatch.setattr("qtnn.circuit.qasm.tokens.MAX_HELD_TOKENS", 100)
    gates = "".join(f"rx(1 + {i}) q[0];" for i in range(50))
    assert len(read_qasm(START + gates + "reset q[0];" * 50)) == 100
    definitions = "".join(f"gate g{i} a {{ x a; }} x q[0];" for i in range(20))
    for line in (f"{{{gates}}}", f"rx(1{'+1' * 60}) q[0];", definitions):
        with pytest.raises(ValueError, match=r"^<text>:2:\d+: .*limit of 100 words and signs"):
            read_qasm(START + line)


def test_every_include_counts_towards_the_size_of_the_text(tmp_path, monkeypatch):
    monkeypatch.setattr("qtnn.circuit.qasm.reader.MAX_FILE_BYTES", 1000)
    (tmp_path / "a.inc").write_text("x q;".ljust(400))
    (tmp_path / "main.qasm").write_text("qreg q[1];" + '\ninclude "a.inc";' * 3)
    with pytest.raises(ValueError, match=r"main\.qasm:4:1: the text with its includes is over"):
        read_circuit(tmp_path / "main.qasm")


def test_includes_are_found_beside_the_file_that_names_them(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "main.qasm").write_text('qreg q[1]; include "lib/a.inc"; a q[0];')
    (tmp_path / "lib/a.inc").write_text('include "b.inc"; gate a r { b r; }')
    (tmp_path / "lib/b.inc").write_text("gate b r { rx(1/2) r; }")
    assert [op[:3] for op in read_circuit(tmp_path / "main.qasm")] == [("rx", (0,), (0.5,))]


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ("\n  w q;", r"a\.inc:2:3: unknown gate 'w'"),
        ('include "main.qasm";', r"a\.inc:1:1: 'main\.qasm' includes itself"),
        ('include "absent.inc";', r"a\.inc:1:1: .* there is no file"),
        ('include "../outside.inc";', r"a\.inc:1:1: .* outside the circuit's folder"),
        ('include "empty.inc";' * 1000, r"a\.inc:1:\d+: .* limit of 1,000"),
        ("OPENQASM 3;", r"a\.inc:1:10: .* the same in every included file"),
    ],
    ids=lambda text: text[:25],
)
def test_a_fault_of_an_include_names_the_included_file(tmp_path, included, message):
    (tmp_path / "main.qasm").write_text('qreg q[1]; include "a.inc";')
    (tmp_path / "a.inc").write_text(included)
    (tmp_path / "empty.inc").touch()
    with pytest.raises(ValueError, match=message):
        read_circuit(tmp_path / "main.qasm")
