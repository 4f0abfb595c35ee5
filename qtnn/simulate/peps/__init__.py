"""The `peps` method: a state on the circuit's coupling graph, in the belief-propagation gauge."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from qtnn.arrays import Array, convert, namespace, to_numpy
from qtnn.circuit import Operation
from qtnn.circuit.gates import PAULIS, I
from qtnn.circuit.paulis import PauliString
from qtnn.engine.budget import require_memory
from qtnn.engine.split import rounding_weight, split
from qtnn.progress import progress
from qtnn.states.entropy import entropy_of

from ..jobs import Options, Query
from ..mps.update import lowered
from ..parts import Part
from .cost import bond_limits, gate_elements, pair_blocks, peps_cost
from .faces import SLAB_ELEMENTS, Face, turn

GRAM_ELEMENTS = 2**15
"""Tensors this large are factored through Gram matrices, which blur weights below the precision."""
DEVICE_ELEMENTS = 2**18
"""Gates on tensors this large run on the GPU, where there is one."""
CLUSTER_WORK = 1e9
"""The multiply-adds that an observable may spend on qubits beyond its own."""
WAYS_OUT = "lower max_bond, ask about fewer or closer qubits, or raise memory_limit"


def start(part: Part, query: Query, options: Options, work_limit: float) -> "GraphState":
    return GraphState(len(part.qubits), observed=_observed(part, query), **options.for_truncation())


def estimate(part: Part, query: Query, options: Options) -> tuple[float, float]:
    return peps_cost(part.gates, len(part.qubits), options.max_bond or 1, _observed(part, query))


def _observed(part: Part, query: Query) -> list[int]:
    if query.kind == "expectations":
        return sorted({qubit for string in query.argument for qubit, _ in string})
    return list(query.argument or range(len(part.qubits)))


class GraphState:
    """A tensor for each qubit, a bond for each coupled pair, and Schmidt values on each bond.

    The values stand for everything beyond their bond, which is exact on a tree and ignores loops.
    Gates are truncated by them. An observable is contracted exactly on as large a cluster around
    its qubits as is cheap, and the values close the cluster.

    Where `observed` names the only qubits to be asked about, bonds far from them are held lower.

    >>> state = GraphState(3, dtype=complex, max_bond=2, memory_limit=1e6)
    >>> state.apply([Operation("h", (0,)), Operation("cx", (0, 2))])
    >>> state.probabilities([0, 2]).round(2)
    array([0.5, 0. , 0. , 0.5])
    """

    def __init__(
        self,
        num_qubits: int,
        *,
        dtype: DTypeLike,
        max_bond: int,
        cutoff: float | None = None,
        memory_limit: float,
        observed: Collection[int] = (),
        device: Array = None,
    ) -> None:
        import networkx as nx
        import quimb.tensor as qtn

        self.dtype: np.dtype = np.dtype(dtype)
        self.max_bond, self.cutoff, self.memory_limit = max_bond, cutoff or 0.0, memory_limit
        self.observed, self.device = observed, device
        self.fidelity = 1.0
        self._graph, self._is_forest = nx.empty_graph(num_qubits), True
        self._elements = 2 * num_qubits
        self._gauges: dict[str, np.ndarray] = {}
        self._tensors = [qtn.Tensor(I[0].astype(dtype), [f"k{qubit}"]) for qubit in self._graph]

    def apply(self, gates: Sequence[Operation]) -> None:
        """Apply gates on one or two qubits. A pair that has no bond gains one."""
        import networkx as nx

        blocks = pair_blocks(gates)
        limits = bond_limits(blocks, self.max_bond, self.observed)
        with progress("PEPS", len(blocks), "gate") as tick:
            for block, max_bond in zip(blocks, limits, strict=True):
                matrix = np.zeros((len(block.matrix),) * 2, complex)
                matrix[:, : block.matrix.shape[1]] = block.matrix
                if len(block.qubits) == 1:
                    self._apply_to_one(matrix, block.qubits[0])
                else:
                    self._apply_to_pair(matrix, block.qubits[0], block.qubits[1], max_bond)
                tick()
        for tensor in self._tensors:
            tensor.modify(apply=to_numpy)
        self._is_forest = nx.is_forest(self._graph)

    def _apply_to_one(self, matrix: np.ndarray, qubit: int) -> None:
        data = self._tensors[qubit].data
        turn(data.reshape(2, 1, 1, -1), convert(matrix, self.dtype, data))

    def _apply_to_pair(self, matrix: np.ndarray, first: int, second: int, max_bond: int) -> None:
        """The simple update, on the small factors of the two tensors that face their bond."""
        gate = matrix.reshape(2, 2, 2, 2)
        if self._tensors[first].size > self._tensors[second].size:  # a wide split is cheaper
            first, second, gate = second, first, gate.transpose(1, 0, 3, 2)
        pair = self._tensors[first], self._tensors[second]
        bond = _bond(first, second)
        if bond not in self._gauges:
            self._graph.add_edge(first, second)
            self._gauges[bond] = np.ones(1, np.finfo(self.dtype).dtype)
            for tensor in pair:
                tensor.new_ind(bond, axis=-1)
        sizes, gauge = [tensor.size for tensor in pair], self._gauges[bond]
        self._require(gate_elements(sizes, len(gauge), max_bond), "a gate on the PEPS")
        like = self.device if max(sizes) >= DEVICE_ELEMENTS else None
        for tensor in pair:
            tensor.modify(apply=to_numpy if like is None else partial(convert, like=like))
        slack = float(np.finfo(self.dtype).eps) if max(sizes) >= GRAM_ELEMENTS else 0.0
        faces = []
        for qubit in first, second:
            parted = _turn_before(gate) if slack else None
            if parted and (parted[0][0, 1] or parted[0][1, 0]):
                self._apply_to_one(parted[0], qubit)
                gate = parted[1]
            faces.append(self._face(qubit, bond, apart=bool(parted), slack=slack))
            gate = gate.transpose(1, 0, 3, 2)

        inner = faces[0].factor * convert(gauge[:, None], like=like)
        joined = inner.swapaxes(1, 2)[:, None] @ faces[1].factor  # (u, v, a, c)
        merged = convert(gate.reshape(4, 4), self.dtype, like) @ joined.reshape(4, -1)
        merged = merged.reshape(joined.shape).swapaxes(1, 2)
        parts = split(
            merged.reshape(2 * joined.shape[2], -1),
            max_bond=max_bond,
            cutoff=max(self.cutoff, slack, rounding_weight(self.dtype)),
            slack=slack,
        )
        self.fidelity = lowered(self.fidelity, max(parts.discarded_weight, slack), self.dtype)
        values = parts.singular_values
        self._gauges[bond] = to_numpy(values / namespace(values).linalg.norm(values))
        factors = parts.left.T, parts.right / values[:, None]
        for tensor, face, factor in zip(pair, faces, factors, strict=True):
            data = face.replaced(factor.reshape(len(values), 2, -1).swapaxes(0, 1))
            tensor.modify(data=data.reshape(2, *(len(self._gauges[b]) for b in tensor.inds[1:])))
        self._elements += pair[0].size + pair[1].size - sum(sizes)

    def _face(self, qubit: int, bond: str, *, apart: bool, slack: float) -> Face:
        """Towards this bond, with the values of the tensor's other bonds as weights."""
        tensor = self._tensors[qubit]
        gauges = [self._gauges[name] for name in tensor.inds[1:]]
        axis, one = tensor.inds.index(bond) - 1, np.ones(1, np.finfo(self.dtype).dtype)
        before, after = (
            convert(reduce(np.outer, values, one).ravel(), like=tensor.data)
            for values in (gauges[:axis], gauges[axis + 1 :])
        )
        data = tensor.data.reshape(2, len(before), -1, len(after))
        return Face(data, before, after, apart=apart, slack=slack)

    def _require(self, elements: float, job: str) -> None:
        needed = (elements + self._elements) * self.dtype.itemsize
        require_memory(needed, self.memory_limit, job, WAYS_OUT)

    def expectations(self, strings: Sequence[PauliString]) -> np.ndarray:
        values = np.ones(len(strings), np.finfo(self.dtype).dtype)
        for index, string in enumerate(strings):
            if string:
                # One more index holds the string's value beside the norm.
                operators = {
                    qubit: (np.array([I, PAULIS[name]]), ("term", f"bra{qubit}", f"k{qubit}"))
                    for qubit, name in string
                }
                norm, value = self._contract(operators, ["term"])
                values[index] = (value / norm).real
        return values

    def probabilities(self, qubits: Sequence[int]) -> np.ndarray:
        operators = {qubit: (I, (f"bra{qubit}", f"k{qubit}")) for qubit in qubits}
        weights = abs(self._contract(operators, [f"k{qubit}" for qubit in qubits]).ravel())
        return weights / weights.sum()

    def density_matrix(self, qubits: Sequence[int]) -> np.ndarray:
        operators = {qubit: (np.ones(2), (f"bra{qubit}",)) for qubit in qubits}
        output = [f"{side}{qubit}" for side in ("k", "bra") for qubit in qubits]
        matrix = self._contract(operators, output).reshape(2 ** len(qubits), -1)
        return matrix / matrix.trace()

    def entropy(self, qubits: Sequence[int]) -> float:
        return entropy_of(np.linalg.eigvalsh(self.density_matrix(qubits)))

    def _contract(self, operators: dict[int, tuple[Any, Any]], output: list[str]) -> np.ndarray:
        """A cluster and its conjugate, with a tensor (data, indices) between on some qubits."""
        import quimb.tensor as qtn

        if not operators:
            return np.ones(1, self.dtype)
        job = f"an observable on {len(operators)} qubits of the PEPS"
        self._require(2 ** len(output), job)
        between = [qtn.Tensor(data.astype(self.dtype), inds) for data, inds in operators.values()]
        best = None
        for cluster in self._clusters(list(operators)):
            tensors = [
                self._tensors[qubit] if best else self._seen_from(cluster, qubit)
                for qubit in sorted(cluster)
            ]
            copies = 2 * sum(tensor.size for tensor in tensors)
            if best and (copies > CLUSTER_WORK / 100 or not self._fits(copies)):
                break
            self._require(copies, job)
            ket = qtn.TensorNetwork(tensors)
            ket.gauge_simple_insert(self._gauges)
            ket.squeeze_()  # bonds of size 1 cost nothing, and would pile up past NumPy's 64 axes
            renamed = [*ket.inner_inds(), *(f"k{qubit}" for qubit in operators)]
            bra = ket.conj().reindex({name: f"bra{name[1:]}" for name in renamed})
            doubled = qtn.TensorNetwork([*ket, *bra, *between])
            tree = doubled.contraction_tree("greedy", output_inds=output)
            elements = copies + 2 * tree.peak_size()
            if best and (tree.contraction_cost() > CLUSTER_WORK or not self._fits(elements)):
                break
            self._require(elements, job)
            best = doubled, tree
        assert best is not None
        doubled, tree = best
        return tree.contract(doubled.arrays, strip_exponent=True)[0]

    def _seen_from(self, cluster: set[int], qubit: int) -> Any:
        """Its tensor or, for a large one at an end of the cluster, the small factor facing it."""
        tensor = self._tensors[qubit]
        inner = [_bond(qubit, other) for other in self._graph[qubit] if other in cluster]
        if len(inner) > 1 or tensor.ndim < 4 or tensor.size < SLAB_ELEMENTS:
            return tensor
        bond = inner[0] if inner else min(tensor.inds[1:], key=tensor.ind_size)
        face = self._face(qubit, bond, apart=False, slack=float(np.finfo(self.dtype).eps))
        return type(tensor)(face.factor, (f"k{qubit}", bond, f"rest{qubit}"))

    def _fits(self, elements: float) -> bool:
        try:
            self._require(elements, "a cluster")
        except MemoryError:
            return False
        return True

    def _clusters(self, qubits: list[int]) -> Iterable[set[int]]:
        """The qubits with paths that join them, then ever wider balls that close more loops."""
        import networkx as nx

        graph, cluster = self._graph, set[int]()
        for qubit in qubits:
            near = (end for layer in nx.bfs_layers(graph, qubit) for end in layer if end in cluster)
            cluster.update(nx.shortest_path(graph, qubit, next(near, qubit) if cluster else qubit))
        yield cluster
        if self._is_forest:
            return
        excess = graph.subgraph(cluster).number_of_edges() - len(cluster)
        layers = list(nx.bfs_layers(graph, list(cluster)))
        for radius, layer in enumerate(layers[1:], 1):
            cluster = cluster.union(layer)
            if radius.bit_count() == 1 or radius == len(layers) - 1:
                inner, excess = excess, graph.subgraph(cluster).number_of_edges() - len(cluster)
                if excess > inner:
                    yield cluster


def _bond(first: int, second: int) -> str:
    return f"b{min(first, second)},{max(first, second)}"


def _turn_before(gate: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The gate as one on the first qubit and then one that keeps its value, where it is such."""
    left, values, right = np.linalg.svd(gate.swapaxes(1, 2).reshape(2, 2, 4))
    if values[:, 1].max() > 1e-14:
        return None
    return left[:, :, 0], np.einsum("uk,u,uvl->uvkl", I, values[:, 0], right[:, 0].reshape(2, 2, 2))
