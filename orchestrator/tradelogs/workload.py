"""What workers run for a trade-log grid."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.cluster.top_k import merge
from orchestrator.cluster.workload import Batch, FetchRows, Partial, Plan, joined
from orchestrator.jobs.job import compare_batches
from orchestrator.kernels.device import Device, open_device
from orchestrator.kernels.tradelogs.exits import Exits
from orchestrator.kernels.tradelogs.lattice import Sheets, Tiles, open_tiles
from orchestrator.kernels.tradelogs.scoring import CHANNELS
from orchestrator.tradelogs.backtest import EXIT_TYPES, Backtest
from orchestrator.tradelogs.sheets import LISTED_CELLS, TOP_ROW, OpenSlab, wanted_channels
from orchestrator.tradelogs.tiling import Slab, Tiling

CPU_SLAB_BYTES = 2**24
MOST_GPU_SLAB_BYTES = 2**33
_CHECKED_SHEETS = 16


@dataclass(frozen=True)
class TradeGridWorkload:
    plan: Plan
    backtest: Backtest  # of the search trades alone
    keep: str = "none"

    def prepare(self, device: str) -> "TradeGridEvaluator":
        return TradeGridEvaluator(self, open_device(device))


def buffer_sizes(backtest: Backtest, tiling: Tiling) -> dict[str, int]:
    trades, exit_bytes = backtest.grid.trades, sum(np.dtype(kind).itemsize for kind in EXIT_TYPES)
    return {
        "prices": sum(array.nbytes for array in backtest.paths),
        "filters": trades * (20 + 8 * len(tiling.outer)) + 8 * tiling.cells,
        "exits": exit_bytes * trades * tiling.group,
        "lattices": max(CPU_SLAB_BYTES, _tile_bytes(tiling))
        + 8 * (CHANNELS + 1) * max(LISTED_CELLS, tiling.cells),
    }


def _tile_bytes(tiling: Tiling) -> int:
    return 4 * tiling.grid.trades + 16 * tiling.cells


class TradeGridEvaluator:
    def __init__(self, workload: TradeGridWorkload, device: Device) -> None:
        self.workload, self.device, self.backtest = workload, device, workload.backtest
        self.tiling = Tiling(self.backtest.grid)
        self._paths = device.upload(self.backtest.paths)
        self._lattice = device.upload(self.tiling.lattice())
        self._simulated: tuple[range, Exits] | None = None
        self._slab_size = self._largest_slab()

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return buffer_sizes(self.backtest, self.tiling)

    def _largest_slab(self) -> tuple[int, int]:
        """In tiles and groups of ladders. A GPU wants many sheets at once, each with its slot."""
        tiling, room, sheet_bytes = self.tiling, CPU_SLAB_BYTES, 100
        if self.device.name != "cpu":
            room = min(self.device.free_bytes() // 4, MOST_GPU_SLAB_BYTES)
            channels = len(wanted_channels(self.backtest.scoring))
            sheet_bytes += 8 * (channels * tiling.cells + len(self.workload.plan.histogram_edges))
        tiles = max(1, room // (_tile_bytes(tiling) + tiling.group * sheet_bytes))
        if self.device.name == "cpu" or tiles < tiling.tiles:
            return tiles, 1
        group_bytes = self.buffer_bytes["exits"] + tiling.tiles * tiling.group * sheet_bytes
        return tiles, max(1, room // group_bytes)

    def evaluate(self, first: int, count: int, inputs: Any = None) -> Batch:
        """`first` and `count` are positions in the tiling's order, and whole blocks."""
        plan, keep = self.workload.plan, self.workload.keep
        found, kept = Partial(np.empty(0, TOP_ROW)), list[FetchRows]()
        for slab in self.tiling.slabs(first, count, *self._slab_size):
            opened = self._open(slab)
            band = slab.tiles.start // self.tiling.tiles_a_band
            top = opened.contenders(found.top[found.top["group"] == band], band, plan.top_size)
            found = merge([found, Partial(top, opened.totals())], plan.top_size)
            if keep != "none":
                kept += opened.kept_rows(only_profitable=keep == "profitable")
        fetch = joined(kept)
        return Batch(found, fetch_rows=partial(_in_id_order, fetch) if fetch else None)

    def load_kernels(self) -> None:
        """Compile them, or read them from the cache, by running them on no tiles."""
        self._open(Slab(range(0), range(1))).kept_rows(only_profitable=False)

    def check(self) -> None:
        plan, cells = self.workload.plan, self.tiling.cells
        count = min(plan.total, _CHECKED_SHEETS * cells)
        cpu = self.workload.prepare("cpu")
        for first in {(plan.total - count) * part // 2 // cells * cells for part in range(3)}:
            ours, theirs = (each.evaluate(first, count).fetched() for each in (self, cpu))
            compare_batches(ours, theirs, f"{count:,} test combinations")

    def _open(self, slab: Slab) -> OpenSlab:
        device, grid, count = self.device, self.backtest.grid, len(slab.tiles)
        tile_ids, lows, highs = self.tiling.decode(slab.tiles)
        tiles = Tiles(
            *device.upload((lows, highs)),
            members=device.empty((count, grid.trades), np.int32),
            member_counts=device.empty(count, np.int64),
            trades=device.empty((count, self.tiling.cells), np.int64),
            marks=device.empty((count, self.tiling.cells), np.uint64),
        )
        device.launch(
            open_tiles, count, self._lattice, tiles, steps=grid.trades + self.tiling.cells
        )
        ladders = np.arange(slab.ladders.start, slab.ladders.stop)
        exits, valid = self._exits(slab.ladders), device.upload(grid.ladders.levels(ladders).valid)
        scoring = self.backtest.scoring
        sheets = Sheets(self._lattice, tiles, exits.returns, exits.reasons, valid, scoring)
        ids = (tile_ids[:, None] + ladders * grid.ladder_stride).ravel()
        edges = self.workload.plan.histogram_edges
        return OpenSlab(device, sheets, device.upload(ids), slab.ladders.start, edges)

    def _exits(self, ladders: range) -> Exits:
        """Whole groups are simulated and kept, as the next batch is likely to want the same."""
        known = self._simulated
        if known is None or ladders.start not in known[0] or ladders[-1] not in known[0]:
            self._simulated = known = None  # Frees the memory first.
            groups = self.tiling.whole_groups(ladders)
            numbers = np.arange(groups.start, groups.stop)
            known = groups, self.backtest.simulate(numbers, self.device, self._paths)
            self._simulated = known
        start = ladders.start - known[0].start
        return Exits(*(field[start : start + len(ladders)] for field in known[1]))


def _in_id_order(fetch: FetchRows) -> pa.Table:
    rows = fetch()
    return rows.take(np.argsort(rows["bot_id"].to_numpy()))
