"""Plan a contraction once, from labels and sizes alone, and run it on any arrays."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from qtnn import checks
from qtnn.arrays import Array, convert, is_tensor, is_transformed, namespace, numpy_dtype
from qtnn.network import Index, Network

from .budget import ALWAYS_FITS, memory_budget, require_memory
from .checkpoint import Checkpoint
from .execute import peak_elements, reduce_inputs, sum_slices
from .operands import checked_arrays, checked_points
from .pieces import PIECES, for_fewer_points, with_more_slices
from .problem import OBJECTIVES, Path, Problem, Schedule, Step
from .products import Coordinates
from .program import Program
from .records import read_plan, write_plan
from .search import Effort, search
from .spread import sum_ranges
from .tasks import check_executor, ordered_map

_WORTH_COMPILING = 0.002  # nominal seconds; a shorter job does not wait for numba to load
_KERNEL_ROOM = 2**22  # bytes; under a lower limit, the kernels' tiles would crowd out the tensors
_MOST_SLOWING = 1e4  # a limit that would slow a job more than this is too small for it
_WAYS_OUT = "ask for fewer open indices, use a smaller dtype, or raise memory_limit"
_KERNEL_TYPES = tuple(map(np.dtype, ("float32", "float64", "complex64", "complex128")))


class Plan:
    """An order of contraction, with the indices to slice. Call it with the network's arrays."""

    def __init__(
        self,
        network: Network,
        schedule: Schedule,
        dtype: np.dtype,
        memory_limit: int | None,
        pointwise: tuple[Index, ...] = (),
    ) -> None:
        self.network, self.schedule, self.dtype = network, schedule, dtype
        self.memory_limit, self.pointwise = memory_limit, pointwise
        self._programs: dict[tuple[np.dtype, bool], Program] = {}

    @property
    def cost(self) -> int:
        """Multiply-adds over all slices. Work that the slices share counts once."""
        return self.schedule.cost

    @property
    def width(self) -> float:
        """log₂ of the elements in the largest tensor of a slice."""
        return math.log2(max(self.schedule.largest, 1))

    @property
    def num_slices(self) -> int:
        """How many times the sliced steps run."""
        return self.schedule.num_slices

    @property
    def sliced(self) -> tuple[Index, ...]:
        """The indices that take one value in each slice."""
        return tuple(self.schedule.problem.labels[index] for index in self.schedule.sliced)

    @cached_property
    def seconds(self) -> float:
        """A rough estimate of the running time."""
        schedule = self.schedule
        repeated = sum(schedule.varies[len(self.network.inputs) :])
        calls = len(schedule.steps) + repeated * min(schedule.num_slices, 2**200)
        return schedule.seconds() * (2 if self.dtype.itemsize > 8 else 1) + 5e-6 * calls

    @property
    def peak_bytes(self) -> int:
        """The most memory that a run on NumPy arrays takes, beside the arrays themselves."""
        return peak_elements(self._program(self.dtype, on_numpy=True)) * self.dtype.itemsize

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The pairwise products, in the order in which they run."""
        labels = (*self.schedule.problem.labels, "point")
        return tuple(
            replace(step, term=tuple(labels[index] for index in sorted(step.term)))  # type: ignore[type-var,call-overload]
            for step in self.schedule.steps
        )

    @cached_property
    def tree(self) -> Any:
        """The same order and slices as a `cotengra.ContractionTree`.

        cotengra needs one character for an index, so any others are renamed by `get_symbol`.
        """
        import cotengra

        network = self.network
        plain = all(isinstance(index, str) and len(index) == 1 for index in network.sizes)
        names = {
            index: index if plain else cotengra.get_symbol(i)
            for i, index in enumerate(network.sizes)
        }
        tree = cotengra.ContractionTree.from_path(
            [tuple(map(names.get, term)) for term in network.inputs],
            tuple(map(names.get, network.output)),
            {names[index]: size for index, size in network.sizes.items()},
            ssa_path=self.schedule.path,
        )
        for index in self.sliced:
            tree.remove_ind_(names[index])
        return tree

    def __repr__(self) -> str:
        return (
            f"<Plan: {len(self.network.inputs)} tensors, "
            f"cost 10^{math.log10(max(self.cost, 1)):.2f}, width {self.width:.3g}, "
            f"{self.num_slices} slice(s)>"
        )

    def _repr_svg_(self) -> str:
        from qtnn.diagrams import to_svg

        return to_svg(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network, the order and the slices as JSON."""
        write_plan(path, self.network, self.schedule, self.dtype, self.memory_limit)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Plan":
        """Read what `save` wrote."""
        return cls(*read_plan(path))

    def __call__(
        self,
        *arrays: Array,
        points: np.ndarray | None = None,
        executor: Executor | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Array:
        """Contract the arrays. With a torch tensor among them, the result is differentiable.

        `points` holds, row by row, the values of the plan's pointwise indices, and the result then
        has a first axis for them. An `executor` is handed ranges of slices. The file `checkpoint`,
        or the job's own file in that folder, keeps their sum so far for a later run to go on from.
        """
        check_executor(executor)
        network, problem = self.network, self.schedule.problem
        given, dtype, like = checked_arrays(network, arrays)
        coordinates = checked_points(network, problem, self.pointwise, points)
        shape = [network.sizes[index] for index in network.output if index not in self.pointwise]
        if 0 in problem.sizes or 0 in network.sizes.values():
            zeros = np.zeros(shape if points is None else (len(points), *shape), dtype)
            nothing = (x.flatten()[:0].sum() for x in given if is_tensor(x))  # keeps the graph
            return sum(nothing, convert(zeros, like=like))

        gradients = like is not None and any(is_tensor(x) and x.requires_grad for x in given)
        copied = sum(
            x.size for x in given if like is None and (x.dtype != dtype or not x.flags.c_contiguous)
        )
        is_spread = executor is not None or checkpoint is not None
        copied += 2 * is_spread * math.prod(problem.output_shape)  # the sum, and a copy in transit
        fit = partial(Plan._fitted, dtype=dtype, like=like, gradients=gradients, extra=copied)
        fitted = fit(self._in_pieces if is_spread else self._thrifty if like is None else self)
        by_points = executor is not None and points is not None and not (gradients or checkpoint)
        if by_points and (part := for_fewer_points(fitted.schedule)):
            groups = filter(len, np.array_split(np.asarray(points), PIECES))
            parts = ordered_map(executor, partial(_at_points, self._with(part), given), groups)
            return namespace(like).concatenate(list(parts))

        reduced = reduce_inputs(network, problem, [convert(array, dtype, like) for array in given])
        if is_spread:
            result = fitted._spread(reduced, coordinates, executor, checkpoint, fit)
        else:
            program = fitted._program(dtype, like is None)
            result = sum_slices(program, reduced, coordinates, range(fitted.num_slices))
        if len(given) == 1:  # never a view of the caller's array
            result = result * 1
        if points is None:
            return result.reshape(shape)[()]
        rows = slice(len(points)) if problem.pointwise else [0] * len(points)
        return result.reshape(-1, *shape)[rows]

    def _spread(
        self,
        arrays: list[Array],
        coordinates: Coordinates,
        executor: Executor | None,
        path: str | os.PathLike[str] | None,
        fit: Callable[["Plan"], "Plan"],
    ) -> Array:
        """Sum by ranges of slices, in the order that a checkpoint began with."""
        if any(map(is_transformed, arrays)):
            raise ValueError("torch.func and forward mode need no executor and no checkpoint")
        plan, saved = self, None
        if path is not None:
            saved = Checkpoint(path, self.schedule.problem, [*arrays, *coordinates.values()])
            plan = self._with(saved.schedule) if saved.schedule else self
            if fit(plan) is not plan:
                raise MemoryError(f"{path} was begun with more memory; raise memory_limit")
        program = plan._program(numpy_dtype(arrays[0]), not is_tensor(arrays[0]))
        if saved is None and plan.num_slices == 1:
            return sum_slices(program, arrays, coordinates, range(1))
        return sum_ranges(program, arrays, coordinates, executor, saved)

    def _with(self, schedule: Schedule) -> "Plan":
        return Plan(self.network, schedule, self.dtype, self.memory_limit, self.pointwise)

    @cached_property
    def _in_pieces(self) -> "Plan":
        finer = with_more_slices(self.schedule)
        return self if finer is self.schedule else self._with(finer)

    @cached_property
    def _thrifty(self) -> "Plan":
        finer = self.schedule.thrifty
        return self if finer is self.schedule else self._with(finer)

    def _program(self, dtype: np.dtype, on_numpy: bool) -> Program:
        compiled = on_numpy and dtype in _KERNEL_TYPES and self._is_long
        if (dtype, compiled) not in self._programs:
            self._programs[dtype, compiled] = Program(self.schedule, dtype, compiled)
        return self._programs[dtype, compiled]

    @cached_property
    def _is_long(self) -> bool:
        roomy = (self.memory_limit or math.inf) > _KERNEL_ROOM
        return (
            roomy and len(self.network.inputs) != 2 and self.schedule.seconds() > _WORTH_COMPILING
        )

    def _fitted(
        self, dtype: np.dtype, like: Array = None, gradients: bool = False, extra: int = 0
    ) -> "Plan":
        """This plan, or the same order in more slices, so that a run stays within the limit."""
        fitted, limit = self, self.memory_limit
        output = math.prod(self.schedule.problem.output_shape)
        while True:
            schedule = fitted.schedule
            needed = (schedule.largest + extra) * dtype.itemsize
            if limit is None or needed <= limit:
                peak = peak_elements(fitted._program(dtype, like is None), gradients)
                needed = (peak + extra) * dtype.itemsize
            if limit is None and needed > ALWAYS_FITS:
                limit = memory_budget(like=like)
            if limit is None or needed <= limit:
                return fitted
            require_memory((output + extra) * dtype.itemsize, limit, "the result", _WAYS_OUT)
            if finer := schedule.with_one_more_slice():
                fitted = self._with(finer)
            if not finer or fitted.seconds > _MOST_SLOWING * max(self.seconds, 0.01):
                require_memory(needed, limit, "even in slices, the contraction", _WAYS_OUT)


def _at_points(plan: Plan, arrays: Sequence[Array], points: np.ndarray) -> Array:
    return plan(*arrays, points=points)


def plan(
    network: Network,
    minimize: str = "time",
    search_time: float | None = None,
    memory_limit: int | None = None,
    seed: int = 0,
    *,
    tree: Any = None,
    dtype: Any = "complex128",
    executor: Executor | None = None,
) -> Plan:
    """Find an order of contraction, or take that of a `cotengra.ContractionTree`.

    `minimize` is `"time"`, which counts memory traffic too, or `"flops"`. The search takes
    `search_time` seconds or, by default, an effort in proportion to the job that one seed repeats.
    Indices are sliced until a run on arrays of `dtype` fits in `memory_limit` bytes. With no limit,
    a plan for time fits the free memory, and one for flops is sliced only when it runs. An
    `executor` shares the search.

    >>> network = Network.from_equation("ab,bc,cd->ad", (2, 50), (50, 50), (50, 3))
    >>> plan(network).cost
    5300
    """
    if not isinstance(network, Network):
        raise TypeError(f"plan takes a Network, not a {type(network).__name__}")
    checks.choice(minimize, "minimize", OBJECTIVES)
    if search_time is not None:
        checks.real(search_time, "search_time", minimum=0)
    limit = None if memory_limit is None else memory_budget(memory_limit)
    if tree is not None:
        return _from_tree(network, tree, np.dtype(dtype), limit)
    check_executor(executor)
    effort = Effort(deadline=search_time, executor=executor)
    return cached_plan(
        network, np.dtype(dtype), limit, effort, minimize, checks.integer(seed, "seed")
    )


@lru_cache(maxsize=256)
def cached_plan(
    network: Network,
    dtype: np.dtype,
    memory_limit: int | None,
    effort: Effort = Effort(),  # noqa: B008
    minimize: str = "time",
    seed: int = 0,
    pointwise: tuple[Index, ...] = (),
    num_points: int = 1,
    start: Path | None = None,
) -> Plan:
    """`plan` for checked arguments, with pointwise outputs and a path to improve upon."""
    problem = Problem.of(network, pointwise, num_points)
    unlimited = memory_limit is None and minimize == "flops"
    output = math.prod(problem.output_shape) * dtype.itemsize
    if not unlimited and output > ALWAYS_FITS:
        require_memory(output, memory_budget(memory_limit), "the result", _WAYS_OUT)

    def max_size(start: Schedule) -> float:  # a step holds its result and an operand as large
        if unlimited or (memory_limit is None and 8 * start.largest * dtype.itemsize < ALWAYS_FITS):
            return math.inf
        room = memory_budget(memory_limit) / dtype.itemsize / 2
        return max(1, room if memory_limit else 2 ** math.floor(math.log2(room)))

    def fit(schedule: Schedule) -> Schedule:
        if minimize == "time":
            schedule = schedule.thrifty
        found = plans[schedule] = Plan(network, schedule, dtype, memory_limit, pointwise)
        if unlimited:
            return schedule
        found = found._fitted(dtype)
        return plans.setdefault(found.schedule, found).schedule

    plans: dict[Schedule, Plan] = {}
    return plans[search(problem, OBJECTIVES[minimize], effort, fit, max_size, seed, start)]


def contract(equation: str | Network, *arrays: Array, memory_limit: int | None = None) -> Array:
    """Contract arrays by an einsum equation or a network.

    >>> float(contract("a,ab,b->", np.ones(2), np.eye(2), np.ones(2)))
    2.0
    """
    network = equation
    if not isinstance(network, Network):
        network = _parsed(network, *(tuple(np.shape(array)) for array in arrays))
    given, dtype, _ = checked_arrays(network, arrays)
    return cached_plan(
        network, dtype, None if memory_limit is None else memory_budget(memory_limit)
    )(*given)


_parsed = lru_cache(maxsize=256)(Network.from_equation)


def _from_tree(network: Network, tree: Any, dtype: np.dtype, memory_limit: int | None) -> Plan:
    if not hasattr(tree, "get_ssa_path"):
        raise TypeError(f"tree must be a cotengra.ContractionTree, not a {type(tree).__name__}")
    theirs = Network(tree.inputs, tree.output, tree.size_dict)
    names = dict(zip(theirs.sizes, network.sizes, strict=False))
    if theirs.shapes != network.shapes or network.inputs != tuple(
        tuple(map(names.get, t)) for t in theirs.inputs
    ):
        raise ValueError("the tree was made for another network: its terms or sizes differ")
    problem = Problem.of(network)
    cut = {names[index] for index in tree.sliced_inds}
    sliced = [index for index, label in enumerate(problem.labels) if label in cut]
    path = tree.get_ssa_path() if len(network.inputs) > 1 else ()
    found = Plan(network, Schedule(problem, path, sliced), dtype, memory_limit)
    return found if memory_limit is None else found._fitted(dtype)
