"""The order in which combinations are worked through, which is not the order of their ids.

Ids follow the file, where the ladders may change fastest or slowest, and a run of them may cut
across the lattice in any direction. So the cluster hands out positions instead: through groups of
ladders, a group's tiles, a tile's ladders, and last a sheet's cells. A block is one sheet, so every
batch is whole lattices under few ladders, whatever its size. Rows carry their true ids.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from orchestrator.data.arrays import Integers
from orchestrator.data.bars import Floats
from orchestrator.kernels.records import Array
from orchestrator.kernels.tradelogs.lattice import Lattice
from orchestrator.runs.manifest import TilingEntry
from orchestrator.tradelogs.grid import TradeGrid, strides_of
from orchestrator.tradelogs.lists import THRESHOLDS

EXITS_A_GROUP = 2**18  # trades times ladders: what a worker simulates before it can start
FEWEST_CELLS = 256
MOST_CELLS = 2**20


class Slab(NamedTuple):
    """The sheets of some tiles under some ladders."""

    tiles: range
    ladders: range


class Tiling:
    def __init__(self, grid: TradeGrid) -> None:
        self.grid = grid
        self.inner = self._choose_inner()
        outer = [place for place in range(len(grid.filters)) if place not in self.inner]
        # The bands change slowest, so that each is one run of tiles.
        self.outer = sorted(outer, key=lambda place: place != grid.band)
        self.cells = math.prod(len(grid.filters[place]) for place in self.inner)
        self.tiles = grid.filter_count // self.cells
        self.tiles_a_band = self.tiles // (1 if grid.band is None else len(grid.filters[grid.band]))
        self.group = min(max(1, EXITS_A_GROUP // grid.trades), grid.ladders.count)

    def _choose_inner(self) -> list[int]:
        """Enough cells that adding up a sheet's trades costs less than its cells, and no more."""
        filters, wanted = self.grid.filters, max(FEWEST_CELLS, 2 * self.grid.trades)
        inner, cells = [], 1
        for place in sorted(range(len(filters)), key=lambda place: -len(filters[place])):
            fits = cells < wanted and cells * len(filters[place]) <= MOST_CELLS
            if fits and filters[place].kind in THRESHOLDS:
                inner.append(place)
                cells *= len(filters[place])
        return inner

    def describe(self) -> TilingEntry:
        """What gives the positions in a run's checkpoints their meaning."""
        return {"inner": self.inner, "outer": self.outer, "group": self.group}

    def lattice(self) -> Lattice:
        grid = self.grid
        sizes, cell_ids = [1], np.zeros(1, np.int64)
        cell_of_trade, taken = np.zeros(grid.trades, np.int64), np.ones(grid.trades, bool)
        for place in self.inner:
            trade_filter = grid.filters[place]
            if trade_filter.kind == "min":
                limits, codes = -trade_filter.lows, -trade_filter.codes
            else:
                limits, codes = (
                    trade_filter.highs,
                    np.where(trade_filter.codes > -np.inf, trade_filter.codes, np.inf),
                )
            strictest_first = np.argsort(limits, kind="stable")
            ranks = np.searchsorted(limits[strictest_first], codes)
            taken &= ranks < len(trade_filter)
            cell_of_trade += ranks * len(cell_ids)
            steps = strictest_first * grid.filter_axes[place].stride
            cell_ids = (steps[:, None] + cell_ids).ravel()
            sizes.append(len(trade_filter))
        # The last row passes everything, and spares a device an empty array.
        outer = np.stack([*(grid.filters[p].codes for p in self.outer), np.zeros(grid.trades)])
        cells = np.where(taken, cell_of_trade, -1).astype(np.int32)
        return Lattice(np.array(sizes), cell_ids, cells, trade_marks(grid.trades), outer)

    def decode(self, tiles: range) -> tuple[Integers, Floats, Floats]:
        """Each tile's part of an id, and its spans as [tile, outer axis]."""
        numbers, ids = np.arange(tiles.start, tiles.stop), np.zeros(len(tiles), np.int64)
        lows, highs = np.zeros((2, len(tiles), len(self.outer) + 1))
        filters = [self.grid.filters[place] for place in self.outer]
        for axis, stride in enumerate(strides_of([len(trade_filter) for trade_filter in filters])):
            places = numbers // stride % len(filters[axis])
            ids += places * self.grid.filter_axes[self.outer[axis]].stride
            lows[:, axis], highs[:, axis] = filters[axis].lows[places], filters[axis].highs[places]
        return ids, lows, highs

    def slabs(self, first: int, count: int, most_tiles: int, most_groups: int) -> Iterator[Slab]:
        """These positions in pieces of a bounded size, each within one band."""
        if first % self.cells or count % self.cells:
            raise ValueError(f"a batch must be whole blocks of {self.cells} combinations")
        for tiles, ladders in self._rectangles(first // self.cells, count // self.cells):
            for some_ladders in _cut(ladders, most_groups * self.group):
                for band in _cut(tiles, self.tiles_a_band):
                    for start in band[::most_tiles]:
                        yield Slab(range(start, min(start + most_tiles, band.stop)), some_ladders)

    def _rectangles(self, sheet: int, count: int) -> Iterator[Slab]:
        stop, group_sheets = sheet + count, self.group * self.tiles
        while sheet < stop:
            start, left = sheet // group_sheets * self.group, stop - sheet
            width = min(self.group, self.grid.ladders.count - start)
            tile, ladder = divmod(sheet % group_sheets, width)
            if ladder or left < width:
                ladders = range(start + ladder, start + min(width, ladder + left))
                slab = Slab(range(tile, tile + 1), ladders)
            elif tile or left < group_sheets:
                tiles = range(tile, min(self.tiles, tile + left // width))
                slab = Slab(tiles, range(start, start + width))
            else:
                ladders = range(start, start + left // group_sheets * self.group)
                slab = Slab(range(self.tiles), ladders)
            yield slab
            sheet += len(slab.tiles) * len(slab.ladders)

    def whole_groups(self, ladders: range) -> range:
        stop = min(-(-ladders.stop // self.group) * self.group, self.grid.ladders.count)
        return range(ladders.start // self.group * self.group, stop)


def _cut(numbers: range, size: int) -> Iterator[range]:
    """At the multiples of `size`."""
    for start in range(numbers.start // size * size, numbers.stop, size):
        yield range(max(start, numbers.start), min(start + size, numbers.stop))


def trade_marks(count: int) -> Array:
    # PCG64's raw stream is the same in every NumPy release.
    return np.asarray(np.random.PCG64(0).random_raw(count))


def combination_keys(marks: Any, ladders: Any) -> Any:
    """Alike for combinations with one ladder and the same trades. Also for arrays on a device."""
    return marks + (ladders + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
