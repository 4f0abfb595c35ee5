"""The reader of qsim text, the format of Google's Sycamore and GRCS circuits."""

import math
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from .circuit import Circuit
from .gates import GATES
from .operations import Operation
from .sources import MAX_OPERATIONS, MAX_QUBITS, Source

NAMES = {name: name for name in ("h", "t", "s", "x", "y", "z", "rx", "ry", "rz", "cz", "cx", "cp")}
NAMES |= {"x_1_2": "sx", "y_1_2": "sy", "hz_1_2": "sw", "rxy": "r", "fs": "fsim", "p": "gphase"}
NAMES |= {"is": "iswap", "sw": "swap", "cnot": "cx", "id1": "id", "id2": "id"}
"""From qsim's names to the gate table's."""

_ANGLES: dict[str, Callable[..., tuple[float, ...]]] = {
    "rxy": lambda axis, angle: (angle, axis),
    "cp": lambda phi: (-phi,),
}
_MOST_WORDS = 2 * MAX_QUBITS  # more than any valid line has, since no qubit repeats
_TOO_MANY = f"the circuit is over the limit of {MAX_OPERATIONS:,} operations"
_WORD = re.compile(r"\S+")
_LINE = re.compile(r"^[^#\n]*", re.MULTILINE)
_FILLED = re.compile(r"^[ \t]*([0-9])", re.MULTILINE)
_WHOLE = re.compile(r"[0-9]{1,18}")
_REAL = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def read_qsim(text: str, path: Path | None = None) -> Circuit:
    """Read qsim text. Measured qubits go to new bits, in the order of the file.

    >>> [op.name for op in read_qsim("2\\n0 x_1_2 0\\n1 c 0 z 1\\n2 m 1")]
    ['sx', 'cz', 'measure']
    """
    source = Source(text, path)
    if text.count("\n") > MAX_OPERATIONS and len(_FILLED.findall(text)) > 1 + MAX_OPERATIONS:
        raise source.error(0, _TOO_MANY)
    lines = (_Line(source, line) for line in _LINE.finditer(text) if line[0].strip())
    if (header := next(lines, None)) is None:
        raise source.error(0, "expected the number of qubits, but the text is empty")
    num_qubits = header.whole("the number of qubits")
    if num_qubits > MAX_QUBITS:
        raise header.error(f"{num_qubits:,} qubits are over the limit of {MAX_QUBITS:,}")
    header.end("the number of qubits")

    operations: list[Operation] = []
    clocks = [0] * num_qubits
    num_bits = 0
    for line in lines:
        line.start(clocks)
        if line.accept("m"):
            for qubit in line.qubit_list():
                operations.append(Operation("measure", (qubit,), bits=(num_bits,)))
                num_bits += 1
            line.end("the measured qubits")
            if num_bits > MAX_QUBITS:
                raise line.error(f"the circuit is over the limit of {MAX_QUBITS:,} bits")
        else:
            operations += _gates(line)
        if len(operations) > MAX_OPERATIONS:
            raise line.error(_TOO_MANY)
    return Circuit.from_checked(num_qubits, num_bits, operations)


def _gates(line: "_Line") -> list[Operation]:
    controls = line.qubit_list() if line.accept("c") else ()
    name = line.take("a gate")
    if "(" in name:
        raise line.error(f"{name!r} is from a qFlex file, which qtnn does not read")
    if name not in NAMES:
        raise line.error(f"unknown gate {name!r}; qsim has {', '.join(NAMES)}, m and c")
    gate = GATES[NAMES[name]]
    copies = 2 if name == "id2" else 1
    operands = [tuple([line.qubit() for _ in range(gate.num_qubits)]) for _ in range(copies)]
    angles = tuple([line.real(f"an angle of {name}") for _ in gate.angles])
    line.end(f"the arguments of {name}")
    if name in _ANGLES:
        angles = _ANGLES[name](*angles)
    gates = [Operation(gate.name, qubits, angles) for qubits in operands]
    return [op.controlled(controls) for op in gates] if controls else gates


class _Line:
    """The words of a line, read from left to right. An error points at the last one read."""

    def __init__(self, source: Source, line: re.Match[str]) -> None:
        self.source, self.line = source, line
        self.words = [*line[0].split(maxsplit=_MOST_WORDS), ""]
        self.position = 0

    def start(self, clocks: list[int]) -> None:
        """Read a gate's time. `clocks` holds the time of the last gate on each qubit."""
        self.clocks, self.time = clocks, self.whole("a time step")
        self.used: set[int] = set()

    def error(self, cause: str) -> ValueError:
        starts = [word.start() for word in islice(_WORD.finditer(self.line[0]), _MOST_WORDS)]
        column = [*starts, len(self.line[0].rstrip())][self.position - 1]
        return self.source.error(self.line.start() + column, cause)

    def accept(self, word: str) -> bool:
        found = self.words[self.position] == word
        self.position += found
        return found

    def take(self, what: str, pattern: re.Pattern[str] = _WORD) -> str:
        word = self.words[self.position]
        self.position += 1
        if not pattern.fullmatch(word):
            raise self.error(f"expected {what}, not {repr(word[:40]) if word else 'the line end'}")
        return word

    def end(self, after: str) -> None:
        if self.words[self.position]:
            raise self.error(f"unexpected {self.take('more')[:40]!r} after {after}")

    def whole(self, what: str) -> int:
        return int(self.take(what, _WHOLE))

    def real(self, what: str) -> float:
        if math.isinf(value := float(self.take(what, _REAL))):
            raise self.error(f"{what} must be finite")
        return value

    def qubit(self) -> int:
        qubit = self.whole("a qubit")
        if qubit >= len(self.clocks):
            raise self.error(
                f"qubit {qubit} is out of range: the circuit has {len(self.clocks)} qubits "
                "(qFlex files, which number qubits by grid position, are not read)"
            )
        if qubit in self.used:
            raise self.error(f"qubit {qubit} is repeated")
        if self.time < self.clocks[qubit]:
            raise self.error(
                f"time {self.time} is out of order: qubit {qubit} "
                f"has had a gate at time {self.clocks[qubit]}"
            )
        self.used.add(qubit)
        self.clocks[qubit] = self.time
        return qubit

    def qubit_list(self) -> tuple[int, ...]:
        qubits = [self.qubit()]
        while self.words[self.position].isdigit():
            qubits.append(self.qubit())
        return tuple(qubits)
