"""From OpenQASM text to a circuit."""

import os
import re
from pathlib import Path

from ..circuit import Circuit
from ..sources import MAX_FILE_BYTES, MAX_NESTING, MAX_OPERATIONS, CircuitFileError, Source
from . import syntax
from .interpreter import Interpreter
from .parser import Parser
from .plain_gates import PlainGates
from .tokens import BLANK, Fault

MAX_INCLUDES = 1000
STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc")

_TOO_LONG = f"the text with its includes is over the limit of {MAX_FILE_BYTES:,} characters"
_HEADER = re.compile(rf"{BLANK}OPENQASM{BLANK}([23])")
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_VERSION_CLUES = re.compile(
    rf"{_COMMENT}|(?P<two>\bqreg\s)"
    r"|(?P<three>stdgates\.inc|\$[0-9]|\b(?:qu)?bit(?:\s*\[[^][]*\]\s*|\s+)[^\W\d])"
)


def read_qasm(text: str, path: str | os.PathLike[str] | None = None) -> Circuit:
    """Read OpenQASM 2 or 3. `path` names the text in errors, and includes are found beside it.

    >>> [op.name for op in read_qasm("qubit[2] q; h q[0]; ctrl @ x q[0], q[1];")]
    ['h', 'cx']
    """
    if not isinstance(text, str):
        raise TypeError(f"OpenQASM text must be a str, not {type(text).__name__}")
    source = Source(text, None if path is None else Path(path))
    if len(text) > MAX_FILE_BYTES:
        raise source.error(0, _TOO_LONG)
    if re.fullmatch(BLANK, text):
        raise source.error(0, "expected a circuit, but the text is empty")
    if text.count(";") > MAX_OPERATIONS and _outer_statements(text) > MAX_OPERATIONS:
        raise source.error(0, f"the program is over the limit of {MAX_OPERATIONS:,} statements")
    program = _Program(_version(text))
    program.read(source)
    try:
        return program.interpreter.tape.circuit()
    except ValueError as error:
        raise source.error(len(text), error) from None


def _outer_statements(text: str) -> int:
    """Those before the first block and after the last, all of which will run."""
    before, _, rest = re.sub(_COMMENT, "", text).partition("{")
    return before.count(";") + rest.rpartition("}")[2].count(";")


def _version(text: str) -> int:
    """The header's version. Without one, a file that declares only `qreg`s is version 2."""
    if header := _HEADER.match(text):
        return int(header[1])
    clues = {clue.lastgroup for clue in _VERSION_CLUES.finditer(text)}
    return 2 if "two" in clues and "three" not in clues else 3


class _Program:
    """Feeds the statements of a file, and of those it includes, to the interpreter."""

    def __init__(self, version: int) -> None:
        self.interpreter = Interpreter(version)
        self.open_files: list[Path] = []
        self.num_includes = self.num_characters = 0
        self.defined_tokens = 0
        """In the definitions so far, whose trees stay in memory."""

    def read(self, source: Source) -> None:
        self.num_characters += len(source.text)
        parser = Parser(source, self.interpreter.version)
        plain_gates = PlainGates(parser, self.interpreter)
        self.open_files.append(_normal(source.path or Path()))
        start = 0
        try:
            parser.header()
            plain_gates.read()
            while parser.kind != "end":
                start = parser.start
                parser.num_held = self.defined_tokens
                statement = parser.statement()
                if isinstance(statement, syntax.Define):
                    self.defined_tokens = parser.num_held
                if isinstance(statement, syntax.Include):
                    self._include(statement)
                else:
                    self.interpreter.run(statement)
                plain_gates.read()
        except Fault as fault:
            is_inside = fault.at.source is source and fault.at.offset >= start
            caller = "" if is_inside else f" (reached from {source.place(start)})"
            raise CircuitFileError(f"{fault.at}: {fault.cause}{caller}") from None
        except RecursionError:
            cause = f"nesting of all kinds together is over the limit of {MAX_NESTING} levels"
            raise source.error(start, cause) from None
        self.open_files.pop()

    def _include(self, node: syntax.Include) -> None:
        if node.file in STANDARD_INCLUDES:
            return
        if node.at.source.path is None:
            raise Fault(node.at, f"cannot include {node.file!r} in text that is not from a file")
        path = _normal(node.at.source.path.parent / node.file)
        self.num_includes += 1
        if not path.is_relative_to(self.open_files[0].parent):
            raise Fault(
                node.at, f"cannot include {node.file!r}: it is outside the circuit's folder"
            )
        if path in self.open_files:
            raise Fault(node.at, f"{node.file!r} includes itself")
        if len(self.open_files) > MAX_NESTING or self.num_includes > MAX_INCLUDES:
            raise Fault(
                node.at,
                f"includes are over the limit of {MAX_INCLUDES:,}, or of {MAX_NESTING} levels",
            )
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name too long)
            raise Fault(node.at, f"cannot include {node.file!r}: there is no file {path}")
        source = Source.read(path)
        if self.num_characters + len(source.text) > MAX_FILE_BYTES:
            raise Fault(node.at, _TOO_LONG)
        self.read(source)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
