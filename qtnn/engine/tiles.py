"""The compiled loop that takes each tile of a tensor through several steps while it is in cache."""

from typing import Any

import numpy as np

from .gemm import at, from_address, multiply, prefetch
from .jit import kernel

_TURN = 48  # rows, which the blocks of `multiply` divide


@kernel
def _pack(
    packed: Any,
    stride: int,
    source: Any,
    terms: Any,
    depth: int,
    columns: Any,
    width: int,
    is_complex: bool,
) -> None:
    """Copy a matrix into rows `stride` apart. A complex row z becomes the real rows z and i·z."""
    for k in range(depth):
        row = at(source, terms[k])
        if is_complex:
            plain, turned = at(packed, 2 * k * stride), at(packed, (2 * k + 1) * stride)
            for j in range(width):
                real, imaginary = row[columns[j]], row[columns[j] + 1]
                plain[2 * j], plain[2 * j + 1] = real, imaginary
                turned[2 * j], turned[2 * j + 1] = -imaginary, real
        else:
            for j in range(width):
                packed[k * stride + j] = row[columns[j]]


@kernel
def run_tiles(
    addresses: np.ndarray,
    origins: np.ndarray,
    start: int,
    stop: int,
    run: int,
    stages: np.ndarray,
    tables: np.ndarray,
    lines: np.ndarray,
    scratch: np.ndarray,
    buffer: int,
    is_complex: bool,
    streams: bool,
) -> None:
    """Compute tiles `start` to `stop`, of which each `run` in a row are summed into one result.

    `addresses` and the rows of `origins` belong to the source, the result, and each stage's side
    operand. Stages hand a tile on through two buffers at the start of `scratch`, while the cache
    `lines` of the next tile, which lie too far apart for the processor to foresee, are fetched.
    With `streams`, the result is written past the caches.
    """
    parts = 2 if is_complex else 1
    work = 0
    for s in range(len(stages)):
        work += stages[s, 0] * stages[s, 1] * stages[s, 2] * stages[s, 3]
    pace = 1.2 * len(lines) / work
    for tile in range(start, stop):
        upcoming = at(from_address(addresses[0], scratch), origins[0, min(tile + 1, stop - 1)])
        fetched, due = 0, 0.0
        source = at(from_address(addresses[0], scratch), origins[0, tile])
        for s in range(len(stages)):
            stage = stages[s]
            batch, rows, depth, width = stage[0], stage[1], stage[2], stage[3]
            stride, packed = stage[4], at(scratch, stage[5])
            batches = at(tables, stage[6])  # in the source, the result and the side
            row_table = at(batches, 3 * batch)  # in the source and the result
            source_terms = at(row_table, 2 * rows)
            side_terms = at(source_terms, parts * depth)
            side_columns = at(side_terms, depth)

            result, add, is_last = at(scratch, s % 2 * buffer), False, s == len(stages) - 1
            if is_last:
                result = at(from_address(addresses[1], scratch), origins[1, tile])
                add = tile % run != 0
            side = at(from_address(addresses[2 + s], scratch), origins[2 + s, tile])
            changed = tile == start or origins[2 + s, tile] != origins[2 + s, tile - 1]
            size = parts * depth * stride
            for b in range(batch if changed else 0):
                block = at(side, batches[2 * batch + b])
                _pack(
                    at(packed, b * size),
                    stride,
                    block,
                    side_terms,
                    depth,
                    side_columns,
                    width,
                    is_complex,
                )
            # Members of a batch may share cache lines, so they take turns over a few rows.
            for row in range(0, rows, _TURN):
                count = min(_TURN, rows - row)
                for b in range(batch):
                    due += pace * count * depth * width
                    while fetched < min(int(due), len(lines)):
                        prefetch(at(upcoming, lines[fetched]))
                        fetched += 1
                    multiply(
                        at(result, batches[batch + b]), at(row_table, rows + row),
                        at(source, batches[b]), at(row_table, row), count,
                        source_terms, parts * depth,
                        at(packed, b * size), stride, parts * width, add, streams and is_last,
                    )  # fmt: skip
            source = result
