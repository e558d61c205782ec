"""Scoring every setting of the filters at a few additions each, whatever the number of trades.

The inner filters are thresholds, strictest first, and span a lattice of cells. A trade is added to
the strictest cell that takes it; running sums along each axis then carry it to all the others.
A tile is one setting of the outer filters, and a sheet is one tile's lattice under one ladder.
"""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.tradelogs.scoring import (
    CHANNELS,
    GAINS,
    SQUARES,
    TOTAL,
    WINS,
    Sums,
    TradeScoring,
    fitness,
    share_of,
)


class Lattice(NamedTuple):
    sizes: Array  # of the inner axes, the fastest first
    cell_ids: Array  # [cell]: its part of a combination's id
    cell_of_trade: Array  # -1 where no cell takes it
    marks: Array  # [trade]: random words, whose sum names a set of trades
    codes: Array  # [outer axis, trade]


class Tiles(NamedTuple):
    lows: Array  # [tile, outer axis]
    highs: Array
    members: Array  # [tile, trade]: the trades that pass, listed from the start
    member_counts: Array  # [tile]
    trades: Array  # [tile, cell]
    marks: Array  # [tile, cell]


class Sheets(NamedTuple):
    """Some tiles by some ladders; a sheet's number is `tile * ladders + ladder`."""

    lattice: Lattice
    tiles: Tiles
    returns: Array  # [ladder, trade]
    reasons: Array
    valid: Array  # [ladder]
    scoring: TradeScoring


class LatticeScratch(NamedTuple):
    """Threads that run at once have a slot each. A CPU runs them in turn, all in one slot."""

    sums: Array  # [slot, place, cell]
    places: tuple[int, ...]  # of each channel; -1 if it is not wanted


class SheetSummaries(NamedTuple):
    best_scores: Array  # [sheet]; -inf if nothing qualified
    best_ids: Array  # [sheet]: from `cell_ids`
    profitable: Array  # [sheet]: a count
    too_few: Array  # [sheet]: a count
    histograms: Array  # [slot, bin]
    lowest_edge: float
    bins_a_unit: float


@shared
def is_within(code: Array, low: float, high: float) -> Array:
    """Also for arrays of codes. A missing one is -inf; a span that ends first wraps around."""
    if low <= high:
        return (code >= low) & (code <= high)
    return (code >= low) | ((code <= high) & (code > -math.inf))


@shared
def _run_sums(cells: Array, sizes: Array) -> None:
    stride = 1
    for axis in range(len(sizes)):
        span = stride * sizes[axis]
        for start in range(0, len(cells), span):
            for cell in range(start + stride, start + span):
                cells[np.uint64(cell)] += at(cells, cell - stride)
        stride = span


@Kernel
def open_tiles(tile: int, lattice: Lattice, tiles: Tiles) -> None:
    """Find what no ladder changes: which trades each cell takes."""
    trades, marks, count = tiles.trades[tile], tiles.marks[tile], 0
    for cell in range(len(trades)):
        trades[cell] = 0
        marks[cell] = 0
    for trade in range(len(lattice.cell_of_trade)):
        cell, axis = lattice.cell_of_trade[trade], 0
        while cell >= 0 and axis < len(lattice.codes):
            if not is_within(
                lattice.codes[axis, trade], tiles.lows[tile, axis], tiles.highs[tile, axis]
            ):
                cell = -1
            axis += 1
        if cell >= 0:
            tiles.members[tile, count] = trade
            count += 1
            trades[cell] += 1
            marks[cell] += lattice.marks[trade]
    tiles.member_counts[tile] = count
    _run_sums(trades, lattice.sizes)
    _run_sums(marks, lattice.sizes)


@shared
def _fill(sheets: Sheets, tile: int, ladder: int, scratch: LatticeScratch, slot: int) -> None:
    members = sheets.tiles.members[tile]
    returns, reasons = sheets.returns[ladder], sheets.reasons[ladder]
    for channel in range(CHANNELS):
        if scratch.places[channel] >= 0:
            cells = scratch.sums[slot, scratch.places[channel]]
            for cell in range(len(cells)):
                cells[cell] = 0
            for member in range(sheets.tiles.member_counts[tile]):
                trade = at(members, member)
                share = share_of(channel, at(returns, trade), at(reasons, trade), sheets.scoring)
                cells[np.uint64(at(sheets.lattice.cell_of_trade, trade))] += share
            _run_sums(cells, sheets.lattice.sizes)


@shared
def _sums_at(trades: Array, scratch: LatticeScratch, slot: int, cell: int) -> Sums:
    # A channel that is not wanted reads as another, and no figure looks at it.
    sums, places, index = scratch.sums[slot], scratch.places, np.uint64(cell)
    return Sums(
        trades[index],
        sums[max(places[TOTAL], 0), index],
        sums[max(places[WINS], 0), index],
        sums[max(places[GAINS], 0), index],
        sums[max(places[SQUARES], 0), index],
    )


@Kernel
def summarise_sheets(
    sheet: int, sheets: Sheets, scratch: LatticeScratch, out: SheetSummaries
) -> None:
    """Each sheet's best cell, and some counts."""
    tile, ladder = sheet // len(sheets.valid), sheet % len(sheets.valid)
    best_score, best_id, profitable, too_few = -math.inf, 0, 0, 0
    if sheets.valid[ladder]:
        slot = sheet % len(scratch.sums)
        _fill(sheets, tile, ladder, scratch, slot)
        trades, histogram = sheets.tiles.trades[tile], out.histograms[slot]
        last_bin = float(len(histogram) - 1)
        for cell in range(len(trades)):
            sums = _sums_at(trades, scratch, slot, cell)
            profitable += 1 if sums.total > 0 else 0
            too_few += 1 if sums.trades < sheets.scoring.min_trades else 0
            score = fitness(sums, sheets.scoring)
            if not math.isnan(score):
                place = times(score - out.lowest_edge, out.bins_a_unit)
                histogram[np.uint64(int(min(place, last_bin)) if place > 0 else 0)] += 1
                if score >= best_score:
                    cell_id = at(sheets.lattice.cell_ids, cell)
                    if score > best_score or cell_id < best_id:
                        best_score, best_id = score, cell_id
    out.best_scores[sheet], out.best_ids[sheet] = best_score, best_id
    out.profitable[sheet], out.too_few[sheet] = profitable, too_few


@Kernel
def list_sheets(
    slot: int, chosen: Array, sheets: Sheets, scratch: LatticeScratch, scores: Array
) -> None:
    """Keep every cell of a few valid sheets: the sums in `scratch`, and `scores[slot, cell]`."""
    tile, ladder = chosen[slot] // len(sheets.valid), chosen[slot] % len(sheets.valid)
    _fill(sheets, tile, ladder, scratch, slot)
    trades = sheets.tiles.trades[tile]
    for cell in range(len(trades)):
        scores[slot, cell] = fitness(_sums_at(trades, scratch, slot, cell), sheets.scoring)
