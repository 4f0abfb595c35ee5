"""Exact samples by contraction, with all shots advanced together.

This is the gate-by-gate method of Bravyi, Gosset and Liu. Each shot holds a value for every live
index of the network so far. More operations are an isometry that keeps some live indices, so the
kept values stay a fair sample, and only the new indices are drawn, from the new amplitudes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qtnn.circuit import Operation
from qtnn.circuit.lowering import Lowering
from qtnn.network import Index, Network
from qtnn.progress import progress

from .cones import changed_by
from .contraction import PLANNING_SECONDS, Contraction
from .jobs import Attempt, Cost, Shots
from .parts import Part
from .runs import next_run

_MOST_DRAWN = 18  # log₂ of the amplitudes in one stage, over all shots
_LISTED_WIRES = 16  # the whole distribution of so many is worth planning
_SINGLE_PRECISION_WIRES = 120  # amplitudes of more may underflow


class _Stage(NamedTuple):
    tensors: int
    """How many of the lowering's tensors it has."""
    kept: frozenset[Index]
    drawn: tuple[Index, ...]


def sample(contraction: Contraction, shots: Shots) -> Attempt:
    """Stage by stage or, where few wires are read, from their whole distribution."""
    part = contraction.part
    lowering = Lowering(len(part.qubits), contraction.values)
    room = min(10, max(4, _MOST_DRAWN - (shots.number - 1).bit_length()))
    stages = list(_stages(lowering, part, room))
    wires = [lowering.outputs[qubit] for qubit in shots.qubits]
    wires += [lowering.bits.get(bit, 0) for bit in range(len(part.bits))]

    def read(values: dict[Index, np.ndarray]) -> np.ndarray:
        samples = np.empty((1, shots.number, len(wires)), np.int8)
        for column, wire in enumerate(wires):
            samples[0, :, column] = values.get(wire, wire)
        return samples

    attempts = [_staged(contraction, lowering, stages, shots)]
    legs = [wire for wire in dict.fromkeys(wires) if wire > 1]
    if len(legs) <= _LISTED_WIRES and attempts[0].cost.seconds > 3 * PLANNING_SECONDS * len(
        part.ops
    ):
        effort = replace(
            contraction.effort, rival=min(contraction.effort.rival, attempts[0].cost.seconds)
        )
        listed = replace(contraction, effort=effort).distribution(lowering, legs)
        rows = np.zeros(shots.number, int)
        attempts.append(
            listed.then(lambda weights: _draw(weights, rows, legs, lowering, shots.rng))
        )
    return min(attempts, key=lambda attempt: attempt.cost.seconds).then(read)


def _stages(lowering: Lowering, part: Part, room: int) -> Iterator[_Stage]:
    """Lower the operations, and pause whenever the new indices have about 2^room joint values.

    They go in runs that change few qubits, since a stage draws each once, however often it changes.
    """
    known: frozenset[Index] = frozenset()
    fresh: set[Any] = set()
    ops: Sequence[Operation] = part.ops
    while ops:
        run, _, ops = next_run(ops, _wires, len(part.qubits) + len(part.bits), changed_by, room)
        limits = [2**room] * len(run)
        limits[-1] = 2**room // 4 if ops else 0  # a run's end is a good place to pause
        for op, limit in zip(run, limits, strict=True):
            before = len(lowering.inputs)
            lowering.add(op)
            fresh.update(i for term in lowering.inputs[before:] for i in term if i not in known)
            fresh = {i for i in fresh if i in lowering.records or i in lowering.outputs}
            if fresh and math.prod(lowering.sizes[index] for index in fresh) > limit:
                live = frozenset({*lowering.outputs, *lowering.records} - {0, 1})
                yield _Stage(len(lowering.inputs), live - fresh, tuple(sorted(fresh)))
                known, fresh = known | fresh, set()


def _wires(op: Operation) -> tuple[int, ...]:
    return (*op.qubits, *(~bit for bit in op.touched_bits))


def _staged(
    contraction: Contraction, lowering: Lowering, stages: list[_Stage], shots: Shots
) -> Attempt:
    if stages and len(stages[-1].kept) > _SINGLE_PRECISION_WIRES:
        contraction = replace(
            contraction, options=replace(contraction.options, dtype=np.dtype(complex))
        )
    effort = contraction.effort
    share = max(1, len(stages) / 4)  # the last stages cost most
    contraction = replace(contraction, effort=replace(effort, rival=effort.rival / share))
    networks = [_connected(lowering, stage) for stage in stages]

    def run() -> dict[Index, np.ndarray]:
        values: dict[Index, np.ndarray] = {}
        with progress("sampling", len(stages), "stage") as tick:
            for stage, (network, arrays, kept) in zip(stages, networks, strict=True):
                points, rows = _distinct([values[index] for index in kept], shots.number)
                amplitudes = abs(contraction.attempt(network, arrays, kept, points).run()[0])
                peaks = amplitudes.max(axis=1, keepdims=True)
                if not peaks.all():
                    raise FloatingPointError(
                        "the amplitudes of the shots underflowed; use method='mps'"
                    )
                values |= _draw((amplitudes / peaks) ** 2, rows, stage.drawn, lowering, shots.rng)
                tick()
        return values

    if not stages:
        return Attempt(Cost("contract", 0, 0, 0), run)
    network, arrays, kept = max(networks, key=lambda found: len(found[1]))
    points = np.zeros((min(shots.number, 2 ** len(kept)), len(kept)), np.int8)
    last = contraction.attempt(network, arrays, kept, points).cost
    overhead = PLANNING_SECONDS * sum(len(found[1]) + 10 + shots.number / 100 for found in networks)
    held = 2 * shots.number * len(lowering.sizes)
    return Attempt(
        Cost(
            "contract",
            share * last.multiply_adds,
            last.peak_bytes + held,
            share * last.seconds + overhead,
        ),
        run,
    )


def _connected(lowering: Lowering, stage: _Stage) -> tuple[Network, list[np.ndarray], list[Index]]:
    """The tensors joined to the drawn indices. With the kept ones fixed, the rest is a constant."""
    holders: dict[Index, list[int]] = {}
    for tensor, term in enumerate(lowering.inputs[: stage.tensors]):
        for index in term:
            holders.setdefault(index, []).append(tensor)
    tensors: set[int] = set()
    queue = list(stage.drawn)
    while queue:
        if (index := queue.pop()) not in stage.kept:
            for tensor in set(holders.pop(index, ())) - tensors:
                tensors.add(tensor)
                queue += lowering.inputs[tensor]
    terms = [lowering.inputs[tensor] for tensor in sorted(tensors)]
    kept = [
        index for index in dict.fromkeys(i for term in terms for i in term) if index in stage.kept
    ]
    network = Network(terms, [*kept, *stage.drawn], lowering.sizes)
    return network, [lowering.arrays[tensor] for tensor in sorted(tensors)], kept


def _distinct(columns: list[np.ndarray], shots: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct histories, and the one that each shot has."""
    if not columns:
        return np.zeros((1, 0), int), np.zeros(shots, int)
    table = np.stack(columns, axis=1)
    _, first, rows = np.unique(
        table.view(f"V{table[0].nbytes}")[:, 0], return_index=True, return_inverse=True
    )
    return table[first], rows


def _draw(
    weights: np.ndarray,
    rows: np.ndarray,
    indices: Sequence[Index],
    lowering: Lowering,
    rng: np.random.Generator,
) -> dict[Index, np.ndarray]:
    """For each shot, joint values of the indices, with the weights of its row."""
    ends = np.cumsum(weights / weights.sum(axis=1, keepdims=True), axis=1, dtype=float)
    ends = ends / ends[:, -1:] + np.arange(len(ends))[:, None]
    targets = np.minimum(rows + rng.random(len(rows)), np.nextafter(rows + 1, 0))
    choices = np.searchsorted(ends.ravel(), targets, side="right") % ends.shape[1]
    shape = [lowering.sizes[index] for index in indices]
    digits = np.unravel_index(choices, shape) if shape else ()
    return {index: digit.astype(np.int16) for index, digit in zip(indices, digits, strict=True)}
