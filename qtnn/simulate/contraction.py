"""The `contract` method: each query is one network, or a few, for the engine to plan."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qtnn.arrays import Array, convert
from qtnn.circuit.gates import PAULIS
from qtnn.circuit.lowering import BATCH, Lowering, lower
from qtnn.circuit.paulis import PauliString
from qtnn.circuit.values import Values
from qtnn.engine import pieces
from qtnn.engine.budget import ALWAYS_FITS, memory_budget
from qtnn.engine.plans import cached_plan
from qtnn.engine.search import Effort
from qtnn.network import Index, Network
from qtnn.network.rewrites import Conjugate, doubled, fixed, folded

from .dense import entropy_of_matrix
from .jobs import Attempt, Cost, Options, bounded
from .parts import Part

PLANNING_SECONDS = 6e-5
"""Python's time to lower, plan and run one operation, however small its tensor."""


@dataclass(frozen=True)
class Contraction:
    """Has a method for each kind of `Query` but sampling, which builds on `distribution`."""

    part: Part
    options: Options
    values: Values | None
    """`None` where only the cost is wanted."""
    effort: Effort

    def attempt(
        self,
        network: Network,
        arrays: Sequence[Array],
        pointwise: Sequence[Index] = (),
        points: np.ndarray | None = None,
    ) -> Attempt:
        """The answer's axes are the batch, the points and the rest, each 1 long if absent."""
        options, like = self.options, self.values and self.values.like
        count = 1 if points is None else len(points)
        batch = network.sizes.get(BATCH, 1)
        size = count * math.prod(network.sizes[i] for i in network.output if i not in pointwise)
        if not options.fits(needed := bounded(size * options.dtype.itemsize), like):
            return Attempt(Cost("contract", bounded(size), needed, bounded(size) / 1e9), _never)
        if options.checkpoint is None:  # which knows its job by every bit, on any machine
            network, arrays = folded(network, arrays)
        # A few sizes serve every number of points, so that plans are found in the cache.
        step = 1 << max(0, count.bit_length() - 4)
        plan = cached_plan(
            network, options.dtype, options.memory_limit, self.effort,
            pointwise=tuple(pointwise), num_points=-(-count // step) * step,
        )  # fmt: skip

        def run() -> Array:
            given = [convert(array, options.dtype, like) for array in arrays]
            folder = options.checkpoint if plan.seconds > pieces.WORTH_SHARING else None
            result = plan(*given, points=points, executor=options.executor, checkpoint=folder)
            return result.reshape(count, batch, -1).swapaxes(0, 1)

        peak = bounded(plan.peak_bytes)
        if options.memory_limit is None and peak > ALWAYS_FITS:
            # The free memory may shrink after planning, and a run then takes finer slices.
            peak = min(peak, 0.9 * memory_budget(like=like))
        return Attempt(Cost("contract", bounded(plan.cost), peak, plan.seconds), run)

    def lowered(self) -> Lowering:
        return Lowering(len(self.part.qubits), self.values).extend(self.part.ops)

    def _state(self, pattern: np.ndarray) -> tuple[Network, list[Array]]:
        """The state, with each qubit held at its bit, or open where that is −1."""
        lowering = lower(self.part.ops, len(self.part.qubits), self.values)
        held = {
            leg: bit
            for leg, bit in zip(lowering.outputs, pattern.tolist(), strict=True)
            if bit >= 0
        }
        return fixed(*lowering.network(lowering.outputs), held)

    def statevector(self, pattern: np.ndarray) -> Attempt:
        return self.attempt(*self._state(pattern)).then(lambda answer: answer[:, 0])

    def amplitudes(self, bits: np.ndarray) -> Attempt:
        """Bitstrings that differ on few qubits are one batch with those open."""
        varying = (bits != bits[0]).any(axis=0)
        if 2 ** int(varying.sum()) > 4 * len(bits):
            varying[:] = True
        network, arrays = self._state(np.where(varying, -1, bits[0]))
        legs = [index for index in network.output if index != BATCH]
        return self.attempt(network, arrays, legs, bits[:, varying]).then(
            lambda answer: answer[..., 0]
        )

    def traced(
        self, lowering: Lowering, apart: Collection[int], output: Sequence[Index]
    ) -> tuple[Network, list[Array]]:
        """The doubled network, with every qubit traced out but for those on the legs `apart`."""
        shared = {BATCH, *lowering.records, *lowering.outputs}.difference(apart)
        network, arrays = lowering.network(())
        return doubled(network, arrays, shared, (*network.output, *output))

    def distribution(self, lowering: Lowering, legs: Sequence[int]) -> Attempt:
        """The joint probabilities of some wires' indices."""
        return self.attempt(*self.traced(lowering, (), legs)).then(
            lambda answer: answer[:, 0].real.clip(0)
        )

    def probabilities(self, qubits: Sequence[int]) -> Attempt:
        lowering = self.lowered()
        legs = lowering.open_legs(qubits)
        if self.part.is_pure and len(qubits) == len(self.part.qubits):
            state = self.attempt(*lowering.network(legs))
            cost = replace(
                state.cost,
                peak_bytes=state.cost.peak_bytes
                + bounded(self.options.dtype.itemsize << len(legs)),
            )
            return Attempt(cost, state.run).then(
                lambda answer: answer[:, 0].real ** 2 + answer[:, 0].imag ** 2
            )
        return self.distribution(lowering, legs)

    def density_matrix(self, qubits: Sequence[int]) -> Attempt:
        lowering = self.lowered()
        legs = lowering.open_legs(qubits)
        attempt = self.attempt(*self.traced(lowering, legs, [*legs, *map(Conjugate, legs)]))
        return attempt.then(lambda answer: answer.reshape(len(answer), 2 ** len(legs), -1))

    def entropy(self, qubits: Sequence[int]) -> Attempt:
        rest = sorted(set(range(len(self.part.qubits))).difference(qubits))
        smaller = rest if self.part.is_pure and len(rest) < len(qubits) else qubits
        return self.density_matrix(smaller).then(entropy_of_matrix)

    def expectations(self, strings: Sequence[PauliString]) -> Attempt:
        """Each qubit's operator is chosen by a pointwise index, and each string is a point."""
        letters: dict[int, list[str]] = {}
        for position, string in enumerate(strings):
            for qubit, letter in string:
                letters.setdefault(qubit, ["I"] * len(strings))[position] = letter
        lowering = self.lowered()
        legs = lowering.open_legs(letters)
        terms: list[tuple[Index, ...]] = []
        tensors, sizes, points, apart = [], {}, [], []
        for leg, column in zip(legs, letters.values(), strict=True):
            distinct = sorted(set(column))
            matrices = np.array([PAULIS[letter] for letter in distinct])
            choice = ("choice", leg)
            sizes[choice] = len(distinct)
            points.append(list(map(distinct.index, column)))
            if set(distinct) <= {"I", "Z"}:
                terms.append((choice, leg))
                tensors.append(matrices.diagonal(0, 1, 2))
            else:
                terms.append((choice, Conjugate(leg), leg))
                tensors.append(matrices)
                apart.append(leg)
        network, arrays = self.traced(lowering, apart, ())
        network = Network(
            [*network.inputs, *terms], [*sizes, *network.output], {**network.sizes, **sizes}
        )
        attempt = self.attempt(network, arrays + tensors, list(sizes), np.array(points).T)
        return attempt.then(lambda answer: answer[..., 0].real)


def _never() -> Array:
    raise MemoryError("the result does not fit within the memory limit")
