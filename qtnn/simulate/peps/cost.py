"""The gates of a PEPS, the limits of their bonds, and what they cost."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from qtnn.circuit import Operation
from qtnn.engine.threads import num_threads
from qtnn.states.chain import FACTORING_COPIES

from ..blocks import Block, as_block, fuse
from ..mps.cost import at_generic_values, operator_ranks
from .faces import SHARES, SLAB_ELEMENTS

GATE_WORK = 5e6
"""Python's time for one gate, in multiply-adds."""
NEAR, FAR_RATIO, FAR_FLOOR = 4, 8, 32
"""Beyond this many bonds from the observed qubits, the limit falls by this ratio, to this floor."""


def gate_elements(sizes: Sequence[int], bond: int, max_bond: int) -> int:
    """The scratch space of a gate on tensors of these sizes, whose bond may grow fourfold."""
    merged = math.prod(2 * min(2 * bond, size // (2 * bond)) for size in sizes)
    grown = min(4 * bond, max(bond, max_bond))
    slabs = min(max(sizes), SLAB_ELEMENTS * min(SHARES, num_threads()))
    return (sum(sizes) + 2 * slabs) * grown // bond + FACTORING_COPIES * merged


def pair_blocks(gates: Sequence[Operation]) -> list[Block]:
    for gate in gates:
        if len(gate.qubits) > 2:
            raise ValueError(
                f"the peps method takes gates on one or two qubits, and {gate.name} acts on "
                f"{len(gate.qubits)}; decompose it, or use another method"
            )
    return fuse(as_block(gate, gate.qubits) for gate in gates if gate.qubits)


def bond_limits(blocks: Sequence[Block], max_bond: int, observed: Collection[int]) -> list[int]:
    """The limit for each block. Truncation far from an observable hardly changes it."""
    pairs = {block.qubits for block in blocks}
    near = set(observed)
    for _ in range(NEAR - 1):
        near = near.union(*(pair for pair in pairs if not near.isdisjoint(pair)))
    far = min(max_bond, max(FAR_FLOOR, max_bond // FAR_RATIO)) if near else max_bond
    return [far if near.isdisjoint(block.qubits) else max_bond for block in blocks]


def peps_cost(
    gates: Sequence[Operation], num_qubits: int, max_bond: int, observed: Collection[int] = ()
) -> tuple[float, float]:
    """Bounds on the work and on the elements in memory, for these gates on |0…0⟩."""
    blocks = [block for block in pair_blocks(at_generic_values(gates)) if len(block.qubits) == 2]
    bonds: dict[int, dict[int, int]] = defaultdict(dict)
    work, scratch = 0, 0
    limits = bond_limits(blocks, max_bond, observed)
    for block, ranks, limit in zip(blocks, operator_ranks(blocks), limits, strict=True):
        first, second = block.qubits
        bond = bonds[first].get(second, 1)
        sizes = [2 * math.prod(bonds[qubit].values()) for qubit in block.qubits]
        # Two Gram matrices and two products, then the split of a matrix of 4 bond × 4 bond.
        work += 4 * bond * sum(sizes) + 4 * (4 * bond) ** 3
        scratch = max(scratch, gate_elements(sizes, bond, limit))
        grown = min(bond * max(ranks), min(sizes) // bond, limit)
        bonds[first][second] = bonds[second][first] = max(bond, grown)
    held = 2 * num_qubits + sum(2 * math.prod(around.values()) for around in bonds.values())
    ceiling = 2**1000  # of a float's range
    return min(work, ceiling) + GATE_WORK * len(blocks), float(min(held + scratch, ceiling))
