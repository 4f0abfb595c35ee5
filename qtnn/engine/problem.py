"""A network as the planner sees it, and the steps that an order makes of it."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from qtnn.network import Index, Network

Path: TypeAlias = Sequence[tuple[int, int]]
"""Pairs to contract. The inputs are tensors 0…n−1, and pair i makes tensor n + i."""

Legs: TypeAlias = dict[int, int]
"""A tensor's indices, each with the number of inputs inside the tensor that hold it."""

POINT = -1
"""The axis that replaces pointwise indices once they have more values than there are points."""


@dataclass(frozen=True)
class Problem:
    """Terms over numbered indices, with none of size 1, repeated, or summed within one tensor.

    The `pointwise` output indices are wanted only at `num_points` joint values, such as a list of
    bitstrings. A tensor that holds few of them serves all the points at once.
    """

    inputs: tuple[tuple[int, ...], ...]
    output: tuple[int, ...]
    labels: tuple[Index, ...]
    """The network's name for each index."""
    sizes: tuple[int, ...]
    """By index, with the number of points last, where `POINT` finds it."""
    pointwise: frozenset[int]

    @classmethod
    def of(
        cls, network: Network, pointwise: Collection[Index] = (), num_points: int = 1
    ) -> "Problem":
        holders = Counter(
            index for term in (*network.inputs, network.output) for index in set(term)
        )
        labels = tuple(i for i, size in network.sizes.items() if size != 1 and holders[i] > 1)
        numbers = {label: number for number, label in enumerate(labels)}

        def numbered(term: Iterable[Index]) -> tuple[int, ...]:
            return tuple([numbers[index] for index in dict.fromkeys(term) if index in numbers])

        return cls(
            tuple(map(numbered, network.inputs)),
            numbered(network.output),
            labels,
            (*(network.sizes[label] for label in labels), num_points),
            frozenset(numbered(pointwise)),
        )

    @cached_property
    def holders(self) -> Counter[int]:
        """How many terms hold each index, the output included."""
        return Counter(index for term in (*self.inputs, self.output) for index in term)

    @cached_property
    def output_shape(self) -> tuple[int, ...]:
        """The points, if any, and then the other output indices."""
        dense = [self.sizes[index] for index in self.output if index not in self.pointwise]
        return (self.sizes[POINT], *dense) if self.pointwise else tuple(dense)

    def join(self, left: Legs, right: Legs) -> Legs:
        """The legs of two tensors' product."""
        if len(left) < len(right):
            left, right = right, left
        legs, holders = dict(left), self.holders
        for index, count in right.items():
            legs[index] = count = count + legs.get(index, 0)
            if count == holders[index]:
                del legs[index]
        return legs

    def size(self, indices: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, indices))

    def values(self, axes: frozenset[int]) -> int:
        """How many joint values of pointwise indices a tensor with these axes serves."""
        return min(self.size(axes & self.pointwise | axes & {POINT}), self.sizes[POINT])

    def stored(self, indices: frozenset[int]) -> frozenset[int]:
        """The axes of an intermediate tensor with these indices."""
        if self.pointwise and self.size(indices & self.pointwise) > self.sizes[POINT]:
            return indices - self.pointwise | {POINT}
        return indices


@dataclass(frozen=True)
class Step:
    """One product of two tensors. The inputs are tensors 0…n−1, and step i makes tensor n + i."""

    left: int
    right: int
    term: Collection[Index]
    size: int
    """The elements of the result, in one slice."""
    cost: int
    """Multiply-adds, over all slices."""


@dataclass(frozen=True)
class Objective:
    """What the search minimises: multiply-adds, plus a charge in multiply-adds for moving data."""

    write: int
    """For each element that a step writes."""
    pack: int
    """For each element of a step's smaller operand, which is copied before it is used."""
    read: int
    """The least for each element of the larger operand: fewer products leave lanes idle."""


OBJECTIVES = {"time": Objective(write=5, pack=16, read=8), "flops": Objective(0, 0, 0)}
RATE = 2.2e10
"""Charged multiply-adds in a nominal second. Estimates use it, never a clock, so they repeat."""
_LARGE_TENSOR = 2**22  # elements
_FIRST_TOUCH = 192  # the charge for an element of the largest tensor, whose pages must be mapped


class Schedule:
    """The steps of a path, for one slice, in an order that keeps few large tensors alive."""

    def __init__(self, problem: Problem, path: Path, sliced: Iterable[int] = ()) -> None:
        self.problem, self.given_path, self.sliced = problem, path, tuple(sliced)
        self.num_slices = problem.size(self.sliced)
        count, cut = len(problem.inputs), frozenset(self.sliced)
        legs = {t: dict.fromkeys(term, 1) for t, term in enumerate(problem.inputs)}
        terms = [frozenset(term) - cut for term in problem.inputs]
        sizes = list(map(problem.size, terms))
        varies = [not cut.isdisjoint(term) for term in problem.inputs]
        peaks, pairs, costs = [0] * count, {}, {}
        for tensor, (a, b) in enumerate(path, count):
            first, second = legs.pop(a), legs.pop(b)
            legs[tensor] = problem.join(first, second)
            terms.append(problem.stored(frozenset(legs[tensor]) - cut))
            sizes.append(problem.size(terms[-1]))
            varies.append(varies[a] or varies[b])
            work = problem.size(problem.stored(frozenset(first.keys() | second.keys()) - cut))
            costs[tensor] = work * (self.num_slices if varies[-1] else 1)
            # The operand that needs more room than it leaves taken is made first.
            pairs[tensor] = (a, b) = (
                (a, b) if peaks[a] - sizes[a] >= peaks[b] - sizes[b] else (b, a)
            )
            peaks.append(max(peaks[a], sizes[a] + peaks[b], sizes[a] + sizes[b] + sizes[-1]))

        order, stack = [], [len(terms) - 1]
        while stack:
            if (tensor := stack.pop()) >= count:
                order.append(tensor)
                stack += pairs[tensor]
        order = [*range(count), *sorted(order[::-1], key=varies.__getitem__)]
        number = {tensor: position for position, tensor in enumerate(order)}
        self.terms = [terms[tensor] for tensor in order]
        self.sizes = [sizes[tensor] for tensor in order]
        self.varies = [varies[tensor] for tensor in order]
        """Whether each tensor differs between slices. The steps that do not come first."""
        self.steps = [
            Step(number[pairs[t][0]], number[pairs[t][1]], terms[t], sizes[t], costs[t])
            for t in order[count:]
        ]

    @property
    def path(self) -> Path:
        return [(step.left, step.right) for step in self.steps]

    @cached_property
    def cost(self) -> int:
        return sum(step.cost for step in self.steps)

    @cached_property
    def largest(self) -> int:
        """The elements of the largest tensor made, in one slice."""
        return max((step.size for step in self.steps), default=self.sizes[0])

    def seconds(self, objective: Objective = OBJECTIVES["time"]) -> float:
        """The objective's value, in nominal seconds."""
        total = 0
        for tensor, step in enumerate(self.steps, len(self.problem.inputs)):
            smaller, larger = sorted((self.sizes[step.left], self.sizes[step.right]))
            if POINT in step.term:  # each point reads its own part of both operands
                values = {t: self.problem.values(self.terms[t]) for t in (step.left, step.right)}
                if min(values.values()) > 1:
                    parts = (self.sizes[t] // count for t, count in values.items())
                    larger = self.problem.sizes[POINT] * max(parts)
            repeats = self.num_slices if self.varies[tensor] else 1
            moved = objective.write * step.size + objective.pack * smaller
            total += max(step.cost, objective.read * larger * repeats) + moved * repeats
        return total / RATE if total < 2**1000 else math.inf

    @cached_property
    def thrifty(self) -> "Schedule":
        """With the slices of large tensors that cost less than touching their memory does."""
        size = max(_LARGE_TENSOR, 4 * math.prod(self.problem.output_shape))
        if self.largest > size and (finer := self.with_one_more_slice()):
            saved = _FIRST_TOUCH * (self.largest - finer.largest) / RATE
            if finer.seconds() - self.seconds() < saved:
                return finer.thrifty
        return self

    def with_one_more_slice(self) -> "Schedule | None":
        """Slice the index of a largest tensor that adds least work, if any is left."""
        problem = self.problem
        work: Counter[int] = Counter()
        for step in self.steps:
            work.update(dict.fromkeys(self.terms[step.left] | self.terms[step.right], step.cost))
        for _, term in sorted(zip(self.sizes, self.terms, strict=True), key=lambda pair: -pair[0]):
            if choices := sorted(term - problem.pointwise - {POINT}):
                best = min(choices, key=lambda i: (problem.sizes[i] - 1) * (self.cost - work[i]))
                return Schedule(problem, self.path, (*self.sliced, best))
        return None
