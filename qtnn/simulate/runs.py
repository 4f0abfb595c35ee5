"""Gathers the operations that can come next and need only a few qubits between them."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

Step = TypeVar("Step")


def next_run(
    steps: Sequence[Step],
    wires: Callable[[Step], Collection[int]],
    num_wires: int,
    needs: Callable[[Step], Collection[int]],
    room: int,
) -> tuple[list[Step], set[int], list[Step]]:
    """The run, the qubits that it `needs`, and the steps that wait, each holding up its `wires`.

    Only the first step to need any qubits may need more than `room`.

    >>> next_run([(0, 1), (1, 2), (1,), (0,)], tuple, 3, tuple, room=2)
    ([(0, 1), (0,)], {0, 1}, [(1, 2), (1,)])
    """
    needed: set[int] = set()
    held: set[int] = set()
    run: list[Step] = []
    waiting: list[Step] = []
    for position, step in enumerate(steps):
        own = wires(step)
        if held.isdisjoint(own) and (len(wider := needed.union(needs(step))) <= room or not needed):
            run.append(step)
            needed = wider
            continue
        held.update(own)
        if len(held) == num_wires:
            return run, needed, [*waiting, *steps[position:]]
        waiting.append(step)
    return run, needed, waiting
