"""Simulated annealing of a contraction tree, with slicing. Each node's indices are a bitset.

A move turns (A·B)·C into (A·C)·B. The new inner node keeps the indices of A and C that B or the
outer node also has, which holds for hyperedges too.
"""

from collections.abc import Collection, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .jit import kernel, popcount, trailing_zeros
from .problem import POINT, Objective, Path, Problem

_HUGE = 1e290  # sizes stop here, so that their sums cannot overflow
_STAGES = 32  # temperatures in one run

Result: TypeAlias = tuple[float, Path, list[int]]
"""A charge over all slices, with the path and the sliced indices that have it."""


class _Indices(NamedTuple):
    """Indices of one size form a class, whose bits fill whole words."""

    ends: np.ndarray  # (classes,) the word after each class
    powers: np.ndarray  # (classes, count + 1) the joint size of so many indices of the class
    sizes: np.ndarray  # (bits,) zero where a bit may not be sliced


class _Tree(NamedTuple):
    children: np.ndarray  # (nodes, 2); leaves come first, and the root is last
    legs: np.ndarray  # (nodes, words)
    kept: np.ndarray  # (words,) the indices that are not sliced
    sizes: np.ndarray  # (nodes,)
    charges: np.ndarray  # (nodes,)
    values: np.ndarray  # (nodes,) of the pointwise indices together, up to the number of points


@kernel
def _charge(objective: Any, work: float, size: float, left: Any, right: Any) -> float:
    """Of one step, as `Schedule.seconds` reckons it. Each operand is its size and its values."""
    write, pack, read, points = objective
    larger = max(left[0], right[0])
    if min(left[1], right[1]) > 1 and left[1] * right[1] > points:
        larger = points * max(left[0] / left[1], right[0] / right[1])
    return max(min(work, _HUGE), read * larger) + write * size + pack * min(left[0], right[0])


@kernel
def _measure(tree: _Tree, indices: _Indices, objective: Any) -> float:
    """Recompute every node's size and charge, and return the charge of one slice."""
    children, legs, kept, sizes, charges, values = tree
    leaves = (len(legs) + 1) // 2
    for node in range(len(legs)):
        a, b = children[node, 0], children[node, 1]
        size = work = 1.0
        word = 0
        for group in range(len(indices.ends)):
            own = involved = np.uint64(0)
            while word < indices.ends[group]:
                own += popcount(legs[node, word] & kept[word])
                involved += popcount((legs[a, word] | legs[b, word]) & kept[word])
                word += 1
            size *= indices.powers[group, own]
            work *= indices.powers[group, involved]
        sizes[node], charges[node] = min(size, _HUGE), work
    total = 0.0
    for node in range(leaves, len(legs)):
        a, b = children[node, 0], children[node, 1]
        left, right = (sizes[a], values[a]), (sizes[b], values[b])
        charges[node] = _charge(objective, charges[node], sizes[node], left, right)
        total += charges[node]
    return total


@kernel
def _sweep(
    tree: _Tree, indices: _Indices, objective: Any, sweeps: int, tolerances: np.ndarray,
    ceiling: float, state: Any,
) -> None:  # fmt: skip
    """Offer every node a move `sweeps` times. No tensor may grow past `ceiling`."""
    children, legs, kept, sizes, charges, values = tree
    ends, powers, _ = indices
    leaves = (len(legs) + 1) // 2
    for _ in range(sweeps):
        for outer in range(leaves, len(legs)):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            side, swap = np.int64(state >> 63), np.int64(state >> 62) & 1
            if children[outer, side] < leaves:
                side = 1 - side
            inner, c = children[outer, side], children[outer, 1 - side]
            if inner < leaves:
                continue
            a, b = children[inner, swap], children[inner, 1 - swap]

            size = inner_work = outer_work = 1.0
            start = 0
            for group in range(len(ends)):
                own = joined = met = np.uint64(0)
                for word in range(start, ends[group]):
                    both = (legs[a, word] | legs[c, word]) & kept[word]
                    outside = (legs[b, word] | legs[outer, word]) & kept[word]
                    own += popcount(both & outside)
                    joined += popcount(both)
                    met += popcount(outside)
                start = ends[group]
                size *= powers[group, own]
                inner_work *= powers[group, joined]
                outer_work *= powers[group, met]
            size = min(size, _HUGE)
            made = size, min(values[a] * values[c], objective[3])
            left, right = (sizes[a], values[a]), (sizes[c], values[c])
            inner_charge = _charge(objective, inner_work, size, left, right)
            outer_charge = _charge(objective, outer_work, sizes[outer], made, (sizes[b], values[b]))

            old, new = charges[inner] + charges[outer], inner_charge + outer_charge
            tolerance = tolerances[np.int64(state >> 52) & 255]
            if new > old * tolerance or size > max(ceiling, sizes[inner]):
                continue
            for word in range(len(kept)):
                legs[inner, word] = (legs[a, word] | legs[c, word]) & (
                    legs[b, word] | legs[outer, word]
                )
            children[inner, 1 - swap], children[outer, 1 - side] = c, b
            sizes[inner], values[inner] = made
            charges[inner], charges[outer] = inner_charge, outer_charge


@kernel
def _add_loads(tree: _Tree, loads: np.ndarray) -> None:
    """For each bit, the charge of the steps that involve its index.

    A kernel that made its own array would load more of numba.
    """
    children, legs, _, _, charges, _ = tree
    for node in range((len(legs) + 1) // 2, len(legs)):
        for word in range(legs.shape[1]):
            bits = legs[children[node, 0], word] | legs[children[node, 1], word]
            while bits:
                loads[64 * word + np.int64(trailing_zeros(bits))] += charges[node]
                bits &= bits - np.uint64(1)


class Annealer:
    """Improves paths over `leaves`, which are terms over a problem's indices."""

    def __init__(
        self,
        problem: Problem,
        leaves: Sequence[Collection[int]],
        objective: Objective,
        max_size: float,
    ) -> None:
        self.objective = tuple(map(float, (*astuple(objective), problem.sizes[POINT])))
        self.values = [problem.values(frozenset(term)) for term in leaves]
        self.max_size = max_size
        classes: dict[tuple[int, bool], list[int]] = {}
        for index in sorted({index for term in leaves for index in term}):
            classes.setdefault((problem.sizes[index], index in problem.pointwise), []).append(index)
        ends = np.cumsum([-(-len(members) // 64) for members in classes.values()])
        powers = np.empty((len(classes), 1 + max(map(len, classes.values()))))
        sizes = np.zeros(64 * ends[-1])
        self.bits: dict[int, int] = {}
        for group, ((size, pointwise), members) in enumerate(classes.items()):
            start = 64 * int(ends[group - 1]) if group else 0
            self.bits |= {index: bit for bit, index in enumerate(members, start)}
            sizes[start : start + len(members)] = 0 if pointwise else size
            with np.errstate(over="ignore"):
                joint = float(size) ** np.arange(powers.shape[1])
            powers[group] = np.minimum(joint, problem.sizes[POINT] if pointwise else _HUGE)
        self.indices = _Indices(ends, powers, sizes)
        self.leaves = [self._bitset(term) for term in leaves]
        self.output = self._bitset(problem.output)

    @property
    def words(self) -> int:
        return int(self.indices.ends[-1])

    def run(
        self,
        path: Path,
        sliced: Collection[int],
        sweeps: int,
        coldness: tuple[float, float],
        seed: Any,
    ) -> Result:
        """Cool through `coldness`, and return the best that was met."""
        rng = np.random.default_rng(seed)
        tree = self._tree(path, sliced)
        inner = slice(len(self.leaves), None)
        best = np.inf, tree.children.copy(), tree.kept.copy()
        quantiles = -np.log((np.arange(256) + 0.5) / 256)
        for stage, beta in enumerate([*np.linspace(*coldness, _STAGES - 1), np.inf]):
            if stage % 2 and stage < _STAGES - 3 and (cut := self._members(~tree.kept)).size:
                self._toggle(
                    tree, rng.choice(cut)
                )  # a slice that is needed comes back, or a better
            _measure(tree, self.indices, self.objective)
            ceiling = max(self.max_size, tree.sizes[inner].max())
            state = rng.integers(2**64, dtype=np.uint64)
            tolerances = np.exp2(quantiles / beta)
            _sweep(
                tree,
                self.indices,
                self.objective,
                -(-sweeps // _STAGES),
                tolerances,
                ceiling,
                state,
            )
            # Slices come in gradually, so that the tree can adapt to each.
            excess = np.log2(max(1, tree.sizes[inner].max() / self.max_size))
            stages_left = 0 if sliced else max(0, _STAGES // 2 - stage)
            if excess and stages_left < _STAGES // 3:
                self._slice(tree, self.max_size * 2 ** (excess * stages_left / (stages_left + 2)))
            if not stages_left:
                with np.errstate(over="ignore"):
                    slices = np.prod(self.indices.sizes[self._members(~tree.kept)])
                    charge = _measure(tree, self.indices, self.objective) * slices
                if charge <= best[0]:
                    best = charge, tree.children.copy(), tree.kept.copy()
        cut_bits = set(self._members(~best[2]).tolist())
        return (
            best[0],
            _path(best[1]),
            [index for index, bit in self.bits.items() if bit in cut_bits],
        )

    def _slice(self, tree: _Tree, max_size: float) -> None:
        """Slice the indices of the largest tensors that add least work, until none is too large."""
        first = len(self.leaves)
        while True:
            total = _measure(tree, self.indices, self.objective)
            largest = first + tree.sizes[first:].argmax()
            if tree.sizes[largest] <= max_size:
                return
            choices = self._members(tree.legs[largest] & tree.kept)
            choices = choices[self.indices.sizes[choices] > 0]
            if not choices.size:
                return
            _add_loads(tree, loads := np.zeros(len(self.indices.sizes)))
            added = (self.indices.sizes[choices] - 1) * (1 - loads[choices] / total)
            self._toggle(tree, choices[added.argmin()])

    def _tree(self, path: Path, sliced: Collection[int]) -> _Tree:
        count = len(self.leaves)
        inside, values = list(self.leaves), list(map(float, self.values))
        for a, b in path:
            inside.append(inside[a] | inside[b])
            values.append(min(values[a] * values[b], self.objective[3]))
        outside = [self.output] * len(inside)
        for node, (a, b) in reversed(list(enumerate(path, count))):
            outside[a], outside[b] = outside[node] | inside[b], outside[node] | inside[a]
        legs = self._words([own & other for own, other in zip(inside, outside, strict=True)])
        children = np.array([(leaf, leaf) for leaf in range(count)] + list(path))
        kept = ~self._words([self._bitset(sliced)])[0]
        return _Tree(
            children, legs, kept, np.empty(len(legs)), np.empty(len(legs)), np.array(values)
        )

    def _bitset(self, term: Collection[int]) -> int:
        return sum(1 << self.bits[index] for index in term if index in self.bits)

    def _words(self, bitsets: list[int]) -> np.ndarray:
        data = bytearray().join(bits.to_bytes(8 * self.words, "little") for bits in bitsets)
        return np.frombuffer(data, "<u8").reshape(len(bitsets), -1)

    @staticmethod
    def _members(words: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))

    @staticmethod
    def _toggle(tree: _Tree, bit: int) -> None:
        tree.kept[bit // 64] ^= np.uint64(1 << int(bit % 64))


def _path(children: np.ndarray) -> Path:
    """The tree's pairs, renumbered so that each comes after its operands."""
    pairs, leaves = children.tolist(), (len(children) + 1) // 2
    order = [len(children) - 1]
    for node in order:
        order += [child for child in pairs[node] if child >= leaves]
    number = {node: position for position, node in enumerate([*range(leaves), *reversed(order)])}
    return [(number[pairs[node][0]], number[pairs[node][1]]) for node in reversed(order)]
