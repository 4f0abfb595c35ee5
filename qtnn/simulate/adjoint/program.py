"""A circuit as tables that the kernels interpret, so that a new circuit compiles nothing.

A tile holds all values of some qubits, and its vector lanes hold members of the batch or, for a
wide circuit, values of other qubits. A pass runs all the gates that it can on each tile in turn.

X, CX and SWAP move no data. An amplitude's place in the tile is an XOR of one mask for each qubit
that is 1, and those gates only change the masks.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from qtnn.circuit import Operation
from qtnn.circuit.angles import angle_evaluator
from qtnn.circuit.gates import GATES
from qtnn.circuit.series import MAX_ANGLES, Series, constant
from qtnn.engine.layouts import offsets

from ..runs import next_run
from .fusion import Block, fuse
from .growth import slowest_growth

_qubits = attrgetter("qubits")
_TILE_QUBITS = 11  # the state and its adjoint then take 256 kB
_NARROW = 10  # qubits; so few always share one tile


class Gates(NamedTuple):
    """The factors of all blocks. Each is a Fourier series in its angles."""

    factors: np.ndarray  # (factors, 3 + MAX_ANGLES): first term, last term, first entry, angles
    frequencies: np.ndarray  # (terms, MAX_ANGLES)
    entries: np.ndarray  # the terms' matrices, flat


class Pass(NamedTuple):
    blocks: np.ndarray  # (blocks, COLUMNS), with the columns below
    masks: np.ndarray  # for each block, its operands' places and then a basis of the other qubits
    origins: np.ndarray  # where each tile starts in a state
    lanes: np.ndarray  # where each lane starts, from there
    before: np.ndarray  # where each amplitude of a tile lies in the state, before the gates
    after: np.ndarray
    slots: int  # the entries of all the blocks' matrices
    widest: int  # the largest dimension of a block


DIMENSION, MASKS, FREE, MATRIX, FIRST_FACTOR, LAST_FACTOR, VARIES, DIAGONAL, LEARNS, COLUMNS = (
    range(10)
)
OWN, SHARED = 1, 2
"""A block's `LEARNS`: it has only angles that vary in the batch, or shared ones too; or else 0."""


class Program:
    """`varies` tells the angles that differ within a batch, and `batched` if it fills lanes."""

    def __init__(
        self,
        ops: Sequence[Operation],
        num_qubits: int,
        varies: Callable[[Any], bool],
        lanes: int,
        batched: bool,
    ) -> None:
        self.num_qubits = count = num_qubits
        self.prepared = [op for op in ops if op.name == "prepare"]
        one_tile = count <= _NARROW or (batched and count <= _TILE_QUBITS + 1)
        self.members = lanes if one_tile else 1
        """How many members of the batch share a tile."""
        large = count > _TILE_QUBITS
        blocks = fuse([op for op in ops if op.is_gate], varies, large, large and lanes > 1)
        self.gates = self._tabulate(blocks, varies)

        lane_qubits = 0 if one_tile else lanes.bit_length() - 1
        widest = max((len(block.qubits) for block in blocks), default=0)
        room = count if one_tile else max(widest, min(_TILE_QUBITS, count - lane_qubits))
        touched = {qubit for op in self.prepared for qubit in op.qubits}
        blocks = slowest_growth(blocks, touched)
        self.passes = []
        while blocks:
            taken, needed, blocks = next_run(blocks, _qubits, count, _qubits, room)
            spare = [qubit for qubit in reversed(range(count)) if qubit not in needed]
            local = sorted([*needed, *spare][:room])
            self.passes.append(self._lay_out(taken, local, touched, lane_qubits))
        self.sweeps = sum(
            int((p.blocks[:, DIMENSION] ** 2 << p.blocks[:, FREE]).sum()) * len(p.origins)
            for p in self.passes
        )
        """The multiply-adds, of whole registers, on the way forward."""

    def _tabulate(self, blocks: list[Block], varies: Callable[[Any], bool]) -> Gates:
        """An angle's number is i among the shared angles, or ~i among those that vary."""
        shared: dict[Any, int] = {0.0: 0}
        own: dict[Any, int] = {}
        places: dict[Series, tuple[int, int, int]] = {}
        rows: list[list[int]] = []
        terms = entries = 0
        for block in blocks:
            block.factors = range(len(rows), len(rows) + len(block.ops))
            for op, series in zip(block.ops, block.matrices, strict=True):
                if series not in places:
                    places[series] = terms, terms + len(series.frequencies), entries
                    terms, entries = places[series][1], entries + series.coefficients.size
                angles = [
                    ~own.setdefault(angle, len(own))
                    if varies(angle)
                    else shared.setdefault(angle, len(shared))
                    for angle in (op.params if op.name in GATES else ())
                ]
                rows.append([*places[series], *angles, *[0] * (MAX_ANGLES - len(angles))])
                if op.is_parametric:
                    block.learns = max(block.learns, SHARED if max(angles) > 0 else OWN)
        self.angles = list(shared)[1:], list(own)
        self.evaluators = tuple(map(angle_evaluator, self.angles))
        every = [*places, constant(np.eye(1))]
        return Gates(
            np.array(rows, np.int64).reshape(-1, 3 + MAX_ANGLES),
            np.concatenate([series.frequencies for series in every]),
            np.concatenate([series.coefficients for series in every], axis=None),
        )

    def _lay_out(
        self, blocks: list[Block], local: list[int], touched: set[int], lane_qubits: int
    ) -> Pass:
        """Qubits that are not yet `touched` are 0, so that their other half is never visited."""
        sizes = dict.fromkeys(range(self.num_qubits), 2)
        stride = {qubit: 1 << (self.num_qubits - 1 - qubit) for qubit in sizes}
        mask, shift = {qubit: 1 << place for place, qubit in enumerate(reversed(local))}, 0
        rows: list[tuple[int, ...]] = []
        masks: list[int] = []
        slots = 0
        for block in blocks:
            op = block.frame
            touched.update(op.qubits)
            if block.relabels:
                first, last = op.qubits[0], op.qubits[-1]
                if op.name == "swap":
                    mask[first], mask[last] = mask[last], mask[first]
                elif op.name == "cx":
                    mask[first] ^= mask[last]
                else:
                    shift ^= mask[first]
                continue
            places = [shift]
            for qubit, value in zip(op.qubits, op.control_values, strict=False):
                places[0] ^= value * mask[qubit]
            for qubit in reversed(op.targets):
                places += [place ^ mask[qubit] for place in places]
            basis = _echelon([mask[q] for q in local if q in touched and q not in op.qubits])
            rows.append(
                (
                    len(places),
                    len(masks),
                    len(basis),
                    slots,
                    block.factors.start,
                    block.factors.stop,
                    block.varies,
                    block.is_diagonal,
                    block.learns,
                )
            )
            masks += [*places, *basis, 0]
            slots += len(places) ** 2

        others = [qubit for qubit in sizes if qubit not in local]
        in_lanes = sorted(others, key=touched.__contains__)[max(0, len(others) - lane_qubits) :]
        outer = [qubit for qubit in others if qubit in touched and qubit not in in_lanes]
        before, places_after = offsets(local, sizes, stride)[0], np.array([shift])
        for qubit in reversed(local):
            places_after = np.concatenate([places_after, places_after ^ mask[qubit]])
        lanes = (
            offsets(in_lanes, sizes, stride)[0]
            if lane_qubits
            else np.arange(self.members) << self.num_qubits
        )
        return Pass(
            np.array(rows, np.int64).reshape(-1, COLUMNS),
            np.array(masks, np.int64),
            offsets(outer, sizes, stride)[0],
            lanes,
            before,
            before[np.argsort(places_after)],
            slots,
            max((row[DIMENSION] for row in rows), default=1),
        )


def _echelon(vectors: list[int]) -> list[int]:
    """A basis of the same span, in rising order, along which a walk stays near in memory."""
    basis: list[int] = []
    for vector in vectors:
        for other in basis:
            vector = min(vector, vector ^ other)
        basis = [min(other, other ^ vector) for other in basis] + [vector]
    return sorted(basis)
