"""A pass takes a large tensor through one or more steps, a cache-sized tile at a time.

Each step multiplies the tile by a smaller side operand. The axes that no step touches, and that do
not fit in the tile, count the tiles. Axes are prime-sized here, so a tile can be cut anywhere.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .layouts import Layout, Sizes, offsets, only, strides, volume
from .products import Coordinates, Points
from .threads import num_threads, parallel_ranges, thread_scratch

TILE_BYTES = 2**17
"""A tile between two steps. Two of them and the packed side operands share the L2 cache."""
SIDE_BYTES = 2**16
"""The side operands' parts that one tile needs."""
RUN_BYTES = 2**8
"""Memory is read in contiguous runs at least this long."""
_SUMMED = 128  # terms in one sum, before rows get their share of the tile
_LONE_TILE = 2**17  # elements, where there is one step and so no buffer
_LEAST_TILES = 8
_STREAMED_BYTES = 2**25  # a result this large would not stay in any cache


class Stage(NamedTuple):
    side: Layout
    result: frozenset[int]


def fits_in_tile(source: Layout, stages: Sequence[Stage], sizes: Sizes, itemsize: int) -> bool:
    """Whether these steps can share one pass."""
    tile = _Tile(source, stages, sizes, itemsize)
    tile.add(_fastest(source, sizes, RUN_BYTES // itemsize), force=True)
    return tile.fits()


def _fastest(layout: Layout, sizes: Sizes, elements: int) -> Layout:
    """The fewest of the fastest axes that span so many elements, fastest first."""
    spans = strides(layout, sizes)
    return tuple(axis for axis in spans if spans[axis] < elements)


class _Tile:
    """The axes inside a tile, as they are chosen."""

    def __init__(
        self, source: Layout, stages: Sequence[Stage], sizes: Sizes, itemsize: int
    ) -> None:
        self.sizes = sizes
        self.stems = [frozenset(source), *(stage.result for stage in stages)]
        self.sides = [frozenset(stage.side) for stage in stages]
        self.side_limit = SIDE_BYTES // itemsize
        self.inner: set[int] = set()
        if len(stages) > 1:
            self.inner = set().union(*self.stems, *self.sides) - frozenset.intersection(*self.stems)
            self.stems, self.limit = self.stems[1:-1], TILE_BYTES // itemsize
        else:
            largest = max(volume(stem, sizes) for stem in self.stems)
            self.limit = min(_LONE_TILE, max(largest // _LEAST_TILES, 2**10))

    def fits(self) -> bool:
        return sum(
            volume(side & self.inner, self.sizes) for side in self.sides
        ) <= self.side_limit and all(
            volume(stem & self.inner, self.sizes) <= self.limit for stem in self.stems
        )

    def add(self, axes: Sequence[int] | Iterator[int], force: bool = False) -> None:
        for axis in axes:
            if axis not in self.inner:
                self.inner.add(axis)
                if not force and not self.fits():
                    self.inner.remove(axis)


class Pass:
    """Runs its stages in the compiled kernel.

    `next_use` ranks axes by the step that sums them, and those summed soonest are laid fastest.
    With `layout`, the last stage only copies, into that layout.
    """

    writes_in_place = True

    def __init__(
        self,
        operands: tuple[int, ...],
        source: Layout,
        stages: Sequence[Stage],
        points: Points,
        sizes: Sizes,
        dtype: np.dtype,
        next_use: Mapping[int, int],
        layout: Layout | None = None,
    ) -> None:
        self.operands, self.sizes, self.dtype, self.points = operands, sizes, dtype, points
        self.parts = 2 if dtype.kind == "c" else 1
        result = stages[-1].result
        self.stored = [source, *(stage.side for stage in stages)]
        self.picked = [points.picked(stored, result) for stored in self.stored]
        source, *sides = (
            points.axes + tuple(axis for axis in stored if axis not in picked) if picked else stored
            for stored, picked in zip(self.stored, self.picked, strict=True)
        )
        stages = [Stage(side, stage.result) for side, stage in zip(sides, stages, strict=True)]
        inner = self._choose_tile(source, stages, layout)

        # A side operand is packed again whenever one of its axes moves, so those move slowest.
        everything = dict.fromkeys(itertools.chain(source, *sides))
        in_sides = set().union(*sides)
        outer = [axis for axis in everything if axis not in inner]
        kept = sorted(
            (axis for axis in outer if axis in result), key=lambda axis: axis not in in_sides
        )
        summed = [axis for axis in outer if axis not in result]
        self.shared: list[
            int
        ] = []  # summed last, so that a small result still occupies all threads
        while summed and volume(kept + self.shared, sizes) < _LEAST_TILES:
            self.shared.append(summed.pop(0))
        self.outer, self.run = (*self.shared, *kept, *summed), volume(summed, sizes)

        def by_use(axes: Sequence[int]) -> Layout:
            return tuple(sorted(axes, key=lambda axis: -next_use[axis]))

        self.tiles = [only(source, inner)]
        for side, made in stages:
            old = self.tiles[-1]
            new = [axis for axis in side if axis in inner and axis not in old]
            self.tiles.append(by_use(only(old, made)) + by_use(new))
        self.layout = layout or (*kept, *self.tiles[-1])
        self.size = volume(self.layout, sizes)
        self.buffer = self.parts * max(
            (volume(tile, sizes) for tile in self.tiles[1:-1]), default=0
        )
        self.buffer += -self.buffer % 16
        self.sides = [only(side, inner) for side in sides]
        self.count = volume(self.outer, sizes)
        self.tile_cost = sum(
            volume({*tile, *side}, sizes) + 8 * volume(tile, sizes)
            for tile, side in zip(self.tiles, self.sides, strict=False)
        )
        packed = sum(2 * self.parts * volume(side, sizes) for side in self.sides)
        tables = 8 * (
            self.count * (4 + len(stages)) + 3 * sum(volume(tile, sizes) for tile in self.tiles)
        )
        self.scratch = (
            num_threads() * (2 * self.buffer + packed)
            + (self.size * volume(self.shared, sizes) if self.shared else 0)
            + tables // dtype.itemsize
        )

    def _choose_tile(self, source: Layout, stages: list[Stage], layout: Layout | None) -> set[int]:
        sizes, itemsize = self.sizes, self.dtype.itemsize
        tile = _Tile(source, stages, sizes, itemsize)
        if layout is not None or self.picked[0]:
            tile.limit = TILE_BYTES // itemsize
        wanted = [*_fastest(source, sizes, RUN_BYTES // itemsize)]
        wanted += _fastest(
            layout or stages[0].side, sizes, (RUN_BYTES if layout else 64) // itemsize
        )
        side, result = stages[0]
        columns = [axis for axis in reversed(side) if axis not in source]
        summed = _fastest(tuple(axis for axis in source if axis not in result), sizes, _SUMMED)
        pairs = (
            itertools.zip_longest(columns, summed)
            if layout is None
            else zip(layout[::-1], source[::-1], strict=False)
        )
        wanted += [axis for pair in pairs for axis in pair if axis is not None]
        in_sides = {axis for stage in stages for axis in stage.side}
        wanted += sorted(source[::-1], key=lambda axis: axis in in_sides)
        gathering = self.points.axes if any(self.picked) else ()
        tile.add(axis for axis in wanted if axis not in gathering)
        return tile.inner

    @cached_property
    def _strides(self) -> list[dict[int, int]]:
        """Of the source, the result and the sides, in real numbers."""
        source, *sides = self.stored
        layouts = [source, (*self.shared, *self.layout), *sides]
        return [strides(layout, self.sizes, self.parts) for layout in layouts]

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The stages, tables and lines that `run_tiles` reads, and the length of its scratch."""
        sizes, parts = self.sizes, self.parts
        source, result, *sides = self._strides
        stems = [source, *(strides(tile, sizes, parts) for tile in self.tiles[1:-1]), result]
        stages, tables, free, start = [], [], 2 * self.buffer, 0
        for s, side in enumerate(self.sides):
            old, new = self.tiles[s : s + 2]
            batch = [axis for axis in old if axis in side and axis in new]
            rows = [axis for axis in old if axis not in side]
            terms = offsets([axis for axis in old if axis not in new], sizes, stems[s], sides[s])
            columns = offsets([axis for axis in new if axis not in old], sizes, sides[s])[0]
            own = [
                offsets(batch, sizes, stems[s], stems[s + 1], sides[s]),
                offsets(rows, sizes, stems[s], stems[s + 1]),
                terms[0, :, None] + np.arange(parts),
                terms[1],
                columns,
            ]
            shape = own[0].shape[1], own[1].shape[1], terms.shape[1], len(columns)
            stride = parts * len(columns)
            stride += 16 * (stride >= 64)  # a power of two would crowd a few cache sets
            stages.append((*shape, stride, free, start))
            free += -(-shape[0] * parts * shape[2] * stride // 16) * 16
            start += sum(table.size for table in own)
            tables += own
        line = 64 * parts // self.dtype.itemsize
        lines = offsets(
            [axis for axis in self.tiles[0] if source.get(axis, 0) >= line], sizes, source
        )[0]
        lines = lines[: 0 if 64 * len(lines) > 2 * TILE_BYTES else None]
        return np.array(stages), np.concatenate(tables, axis=None), lines, free

    def _origins(self, coordinates: Coordinates) -> np.ndarray:
        """Where each tile starts in the source, the result and the sides."""
        numbering = strides(self.points.axes, self.sizes)
        origins = offsets(self.outer, self.sizes, *self._strides, *[numbering] * any(self.picked))
        for row, picked in zip([0, *range(2, len(self._strides))], self.picked, strict=True):
            if picked:
                starts = np.sum([coordinates[i] * self._strides[row][i] for i in picked], axis=0)
                origins[row] += starts[origins[-1]]
                if row == 0:  # points that read the same part find it in cache
                    origins = origins.take(starts[origins[-1]].argsort(kind="stable"), axis=1)
        return origins

    def __call__(
        self, tensors: list[np.ndarray], coordinates: Coordinates, out: np.ndarray
    ) -> np.ndarray:
        from .tiles import run_tiles

        stages, tables, lines, length = self._tables
        source, *sides = (np.ascontiguousarray(tensor) for tensor in tensors)
        sides += [np.ones(1, self.dtype)] * (len(stages) - len(sides))
        shares = volume(self.shared, self.sizes)
        target = np.empty((shares, self.size), self.dtype) if self.shared else out
        addresses = np.array([array.ctypes.data for array in (source, target, *sides)])
        origins = self._origins(coordinates)

        whole_lines = not (stages[-1, 3] * self.dtype.itemsize % 64 or addresses[1] % 64)
        streams = whole_lines and self.run == 1 and target.nbytes >= _STREAMED_BYTES

        def work(first_run: int, last_run: int) -> None:
            span = first_run * self.run, last_run * self.run
            scratch = thread_scratch(length, np.finfo(self.dtype).dtype)
            run_tiles(
                addresses,
                origins,
                *span,
                self.run,
                stages,
                tables,
                lines,
                scratch,
                self.buffer,
                self.parts == 2,
                streams,
            )

        parallel_ranges(work, self.count // self.run, self.count * self.tile_cost)
        return target.sum(axis=0, out=out) if self.shared else out
