"""A slab of sheets on a device: one pass over all their cells, then a close look at a few."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from orchestrator.cluster.top_k import best_indices, merge
from orchestrator.cluster.workload import FetchRows, Partial
from orchestrator.kernels.device import Device
from orchestrator.kernels.records import Array
from orchestrator.kernels.tradelogs.lattice import (
    LatticeScratch,
    Sheets,
    SheetSummaries,
    list_sheets,
    summarise_sheets,
)
from orchestrator.kernels.tradelogs.scoring import CHANNEL_OF_FIGURE, CHANNELS, TOTAL, TradeScoring
from orchestrator.tradelogs.metrics import MetricColumns
from orchestrator.tradelogs.tiling import combination_keys

LISTED_CELLS = 2**18  # at once
TOP_ROW = np.dtype(
    [
        ("id", "i8"),
        ("score", "f8"),
        ("key", "u8"),
        ("group", "i8"),
        ("sum_return", "f8"),
        ("total_trades", "i8"),
    ]
)


def wanted_channels(scoring: TradeScoring) -> set[int]:
    """The sums that ranking needs."""
    limited = [figure for figure, least in enumerate(scoring.limits) if least > -np.inf]
    return {TOTAL, *(CHANNEL_OF_FIGURE[figure] for figure in (scoring.objective, *limited))}


class Listing(NamedTuple):
    """Every cell of some sheets."""

    sheets: Any
    sums: Any  # [slot, place, cell]; TOTAL comes first
    scores: Any  # [slot, cell]


class Cells(NamedTuple):
    ids: Any
    keys: Any
    trades: Any


class OpenSlab:
    def __init__(
        self, device: Device, sheets: Sheets, ids: Any, first_ladder: int, edges: Sequence[float]
    ) -> None:
        """`ids` holds each sheet's part of a combination's id."""
        self.device, self.xp, self.sheets = device, device.xp, sheets
        self._ids, self._first_ladder = ids, first_ladder
        self._cells, self._ladders = len(sheets.lattice.cell_ids), len(sheets.valid)
        self._steps = self._cells + len(sheets.lattice.cell_of_trade)
        slots, bins = 1 if device.name == "cpu" else len(ids), len(edges) - 1
        self._summaries = SheetSummaries(
            device.empty(len(ids), np.float64),
            *(device.empty(len(ids), np.int64) for _ in range(3)),
            histograms=self.xp.zeros((slots, bins), np.int64),
            lowest_edge=float(edges[0]),
            bins_a_unit=bins / (edges[-1] - edges[0]),
        )  # type: ignore[misc]
        scratch = self._scratch(slots, wanted_channels(sheets.scoring))
        device.launch(
            summarise_sheets, len(ids), sheets, scratch, self._summaries, steps=self._steps
        )

    def totals(self) -> dict[str, list[int]]:
        valid_sheets = int(self.sheets.valid.sum()) * len(self.sheets.tiles.trades)
        return {
            "evaluated": [valid_sheets * self._cells],
            "profitable": [int(self._summaries.profitable.sum())],
            "too_few": [int(self._summaries.too_few.sum())],
            "histogram": self._summaries.histograms.sum(axis=0).tolist(),
        }

    def contenders(self, top: Array, band: int, size: int) -> Array:
        """The band's `top` so far, with whatever these sheets add to it.

        Sheets are listed best first, until none has a cell that could displace the last row.
        """
        scores, ids = self._summaries.best_scores, self._ids + self._summaries.best_ids
        waiting = self.xp.flatnonzero(_beats(scores, ids, top, size))
        waiting = waiting[self.xp.argsort(ids[waiting])]
        waiting = waiting[self.xp.argsort(0.0 - scores[waiting], kind="stable")]
        count = 1 + size // self._cells
        while len(waiting):
            count = min(count, self._most_listed)
            rows = self._best_rows(waiting[:count], top, size)
            rows["group"] = band
            top = merge([Partial(top), Partial(rows)], size).top
            waiting, count = waiting[count:], 4 * count
            waiting = waiting[_beats(scores[waiting], ids[waiting], top, size)]
        return top

    def kept_rows(self, only_profitable: bool) -> list[FetchRows]:
        xp = self.xp
        valid = xp.tile(self.sheets.valid, len(self.sheets.tiles.trades))
        chosen = xp.flatnonzero(self._summaries.profitable > 0 if only_profitable else valid)
        parts: list[FetchRows] = []
        # Once even for no sheets, so that the table has its columns.
        for start in range(0, max(len(chosen), 1), self._most_listed):
            listing = self._list(chosen[start : start + self._most_listed], range(CHANNELS))
            slots, cells = xp.nonzero((listing.sums[:, TOTAL] > 0) | (not only_profitable))
            sums = xp.ascontiguousarray(listing.sums.transpose(0, 2, 1)[slots, cells])
            download = self.device.download_later(*self._describe(listing, slots, cells), sums)
            parts.append(partial(_table, download, self.sheets.scoring))
        return parts

    @property
    def _most_listed(self) -> int:
        return max(1, LISTED_CELLS // self._cells)

    def _best_rows(self, chosen: Any, top: Array, size: int) -> Array:
        xp, download = self.xp, self.device.download
        listing = self._list(chosen, wanted_channels(self.sheets.scoring))
        ids = self._ids[chosen][:, None] + self.sheets.lattice.cell_ids
        slots, cells = xp.nonzero(_beats(listing.scores, ids, top, size))
        by_id = xp.argsort(ids[slots, cells])
        slots, cells = slots[by_id], cells[by_id]
        found, scores = self._describe(listing, slots, cells), listing.scores[slots, cells]
        best = best_indices(xp, scores, found.keys, size)
        rows = np.zeros(len(best), TOP_ROW)
        rows["id"], rows["key"], rows["total_trades"] = (download(field[best]) for field in found)
        rows["score"] = download(scores[best])
        totals = download(listing.sums[:, TOTAL][slots[best], cells[best]])
        rows["sum_return"] = totals / self.sheets.scoring.scale
        return rows

    def _list(self, chosen: Any, channels: Collection[int]) -> Listing:
        scratch = self._scratch(len(chosen), channels)
        scores = self.device.empty((len(chosen), self._cells), np.float64)
        self.device.launch(
            list_sheets, len(chosen), chosen, self.sheets, scratch, scores, steps=self._steps
        )
        return Listing(chosen, scratch.sums, scores)

    def _describe(self, listing: Listing, slots: Any, cells: Any) -> Cells:
        sheets, tiles = listing.sheets[slots], self.sheets.tiles
        tile, ladder = sheets // self._ladders, self._first_ladder + sheets % self._ladders
        ids = self._ids[sheets] + self.sheets.lattice.cell_ids[cells]
        keys = combination_keys(tiles.marks[tile, cells], ladder)
        return Cells(ids, keys, tiles.trades[tile, cells])

    def _scratch(self, slots: int, channels: Collection[int]) -> LatticeScratch:
        ordered, shape = sorted(channels), (slots, len(channels), self._cells)
        places = tuple(ordered.index(c) if c in channels else -1 for c in range(CHANNELS))
        if self.device.name == "cpu":
            return LatticeScratch(self.device.empty(shape, np.int64), places)
        # Slots side by side, so that neighbouring threads read neighbouring words.
        return LatticeScratch(self.device.empty(shape[::-1], np.int64).T, places)


def _table(download: Callable[[], list[Array]], scoring: TradeScoring) -> pa.Table:
    ids, keys, trades, sums = download()
    return MetricColumns.of(trades, sums, keys, scoring).table(ids)


def _beats(scores: Any, ids: Any, top: Array, size: int) -> Any:
    if len(top) < size:
        return scores > -np.inf
    score, last_id = float(top["score"][-1]), int(top["id"][-1])
    return (scores > score) | ((scores == score) & (ids < last_id))
