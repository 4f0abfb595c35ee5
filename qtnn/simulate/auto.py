"""The `auto` method: looks at each method only for as long as the best so far makes worth while."""

import math
from contextlib import nullcontext
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from qtnn.arrays import convert
from qtnn.circuit.gates import GATES
from qtnn.engine.threads import single_threaded_blas

from . import ensemble
from .contraction import PLANNING_SECONDS
from .evolution import Evolver
from .jobs import Attempt, Query
from .parts import Part

if TYPE_CHECKING:
    from .choice import Chooser

LONGEST_TRIAL = 2.0
"""The seconds for an exact MPS when nothing else can answer."""
_MPS_SECONDS = 1e-5  # the least that the `mps` method spends on an operation
_NOISELESS = ("prepare", "measure", "reset")
_DEEP = 4  # gates on several qubits, for each qubit; such a network needs annealing
_ANNEALING = 5  # how many times longer that makes its planning
_WAKES_BLAS = 0.005  # seconds; a shorter trial reaches no large bond
_FOLDED = 0.45  # the part of its planning that a one-qubit gate saves by being folded
_NARROW = 24  # qubits; an amplitude of so few is seldom worth annealing
_FEW_STRETCHES = 3
_STAGE_GATES = 9  # of those that branch, in one stage of sampling


def quickest(chooser: "Chooser", evolver: Evolver) -> Attempt:
    """A quick state vector, else a short trial of the MPS, a contraction's plan, a longer trial."""
    part, query = evolver.part, evolver.query
    known = part.states(chooser.options.dtype) if query.kind != "sample" else {}
    if "mps" in known:
        return chooser.chain(evolver).then(partial(convert, like=chooser.like))
    dense = chooser.dense(evolver)
    seconds, planning = chooser.seconds(dense), _planning(chooser, part, query)
    shifts = 2 * len(part.ops) * bool(chooser.values and chooser.values.needs_gradient)
    runs = evolver.members * (1 + shifts)
    least = runs * (5e-4 + _MPS_SECONDS * len(part.ops))
    # Planning is nearly all that an amplitude costs, and about half for any other query.
    contracting = planning if query.kind == "amplitudes" else 2 * planning
    whole = query.kind == "statevector" and (query.argument < 0).all() and seconds < math.inf
    if whole or "statevector" in known or seconds < min(2 * least, contracting):
        return dense

    single = math.inf  # for one history; measurements are often certain
    if not part.is_pure and len(part.qubits) > ensemble.MOST_QUBITS and math.isfinite(seconds):
        single = evolver.cost("statevector", branching=False).seconds
    if single < 10 * least and (done := chooser.trial(evolver, "statevector", 8 * single)):
        return done
    patience = least + planning
    if query.kind == "amplitudes":  # contraction is at its best, but for open legs
        patience = (0.87 if len(query.argument) > 1 else 0.4) * planning
    elif query.kind == "sample":
        patience = 0.35 * planning
    budget = min(0.3 * seconds, patience) if least < patience and _suits_chain(part, query) else 0
    lost: set[float] = part.remember(("lost", query.kind), set)
    if budget in lost:  # a training loop tries once
        budget = 0
    # Once woken, BLAS's threads would spin against the next method's.
    with single_threaded_blas() if budget > _WAKES_BLAS else nullcontext():
        if budget and (done := chooser.trial(evolver, "mps", budget, runs)):
            return done
    if chooser.may_run and query.kind == "expectations":
        lost.add(budget)

    if query.kind in ("expectations", "sample") and seconds > contracting:
        contracting *= _further_planning(chooser, part, query)
    best = dense if seconds < contracting else _against(chooser, dense, part, query)
    longer = runs * LONGEST_TRIAL + 10 * least
    if chooser.seconds(best) <= chooser.options.time_limit:  # no MPS beats a tiny state vector
        is_tiny = single < 10 * least or len(part.qubits) <= ensemble.MOST_QUBITS
        longer = 0 if is_tiny else min(0.1 * best.cost.seconds, 30 * LONGEST_TRIAL)
    if longer > max(4 * budget, least) and (done := chooser.trial(evolver, "mps", longer, runs)):
        return done
    if best is not dense and single < best.cost.seconds / 4:
        return chooser.trial(evolver, "statevector", best.cost.seconds / 2) or best
    return best


def _suits_chain(part: Part, query: Query) -> bool:
    """Noise gives most shots a history of their own, and scattered qubits a large reduced state."""
    if query.kind in ("density_matrix", "entropy"):
        qubits = set(query.argument)
        return sum(qubit - 1 not in qubits for qubit in qubits) <= _FEW_STRETCHES
    is_tiny = not part.is_pure and len(part.qubits) <= ensemble.MOST_QUBITS
    return not is_tiny and all(op.name in _NOISELESS for op in part.ops if not op.is_gate)


def _planning(chooser: "Chooser", part: Part, query: Query) -> float:
    """The seconds that lowering and planning take, however small the tensors are."""
    tensors: float = len(part.ops)
    if query.kind == "expectations":  # the network is doubled
        tensors *= 2
    elif query.kind == "amplitudes" and len(query.argument) > 1:  # every leg stays open
        tensors += len(part.qubits)
    elif query.kind == "amplitudes" and chooser.like is None:
        pairs = _pairs(part)
        may_anneal = _NARROW < len(part.qubits) <= pairs / (_DEEP - 1)
        tensors -= 0 if may_anneal else _FOLDED * (len(part.ops) - pairs)
    if chooser.like is not None:
        tensors *= 8
    elif query.kind == "sample":  # each stage has a plan
        tensors *= min(8, 1 + sum(_branches(op.name) for op in part.ops) / _STAGE_GATES)
    return 5e-4 + PLANNING_SECONDS * tensors


def _pairs(part: Part) -> int:
    """How many of its operations act on several qubits."""
    return sum(len(op.qubits) > 1 for op in part.ops)


@cache
def _branches(name: str) -> bool:
    """Whether an operation can take a basis state to several."""
    return name not in GATES or bool(GATES[name].matrix.support.sum(axis=0).max() > 1)


def _further_planning(chooser: "Chooser", part: Part, query: Query) -> float:
    """How many times longer it takes with a plan for each light cone, and annealing."""
    cones = [cone for cone, _ in chooser.groups(part, query)] or [part]
    deep = part.is_pure and _pairs(cones[0]) >= _DEEP * len(part.qubits)
    return max(1, sum(len(cone.ops) for cone in cones) / len(part.ops)) * (
        _ANNEALING if deep else 1
    )


def _against(chooser: "Chooser", dense: Attempt, part: Part, query: Query) -> Attempt:
    """Contraction, unless the state vector is quicker. A training loop finds that out once."""
    values, seconds = chooser.values, chooser.seconds(dense)
    verdict: list[Any] = part.remember(
        ("dense wins", query.kind, dense.cost, values and values.batched), list
    )
    if verdict and query.kind == "expectations" and verdict[0] == query.argument:
        return dense
    try:
        contraction = chooser.contract(part, query, min(seconds, chooser.options.time_limit))
    except MemoryError:
        return dense  # whose estimate will explain a refusal
    best = min(contraction, dense, key=chooser.seconds)
    verdict[:] = [query.argument] * (best is dense)
    return best
