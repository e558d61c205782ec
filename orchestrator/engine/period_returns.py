"""What many bots' trades made in each period of a window, before costs.

Every trade has the same stake, and an order that filled inside a bar counts at that bar's close.
So on a market without an edge, no rule and no exit has an expected gain. Figures are whole
numbers of a small return, which add up exactly in any order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orchestrator.data.arrays import Integers, Mask
from orchestrator.data.bars import Floats
from orchestrator.engine.timeline import steps_of
from orchestrator.engine.window import UniverseWindow, Window
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import AT_OPEN, LIMIT_ORDER, TARGET

PERIODS = 64
PATH_BYTES_A_BAR = 24
_UNITS_A_BAR = 1024  # in a bar's usual move


def period_starts(window: UniverseWindow) -> Integers:
    """The first step of each period. A window with few steps has as few periods."""
    count = min(PERIODS, len(window))
    return np.arange(count) * len(window) // count


def return_unit(window: UniverseWindow) -> float:
    closes = (member.bars.close for member in window.members)
    usual = max(np.abs(np.diff(close) / close[:-1]).sum() / len(close) for close in closes)
    return float(2.0 ** np.frexp(usual)[1]) / _UNITS_A_BAR


def costs_of(positions: Array, slippage: float | Floats, slips_in: bool | Mask) -> Floats:
    """In money. `slips_in` is false where the entry is a limit order."""
    fills = (positions["reason"] != TARGET).astype(float) + slips_in
    slipped = slippage * fills * positions["quantity"] * positions["entry_price"]
    costs: Floats = positions["entry_fee"] + positions["exit_fee"] + positions["funding"] + slipped
    return costs


class Trades(NamedTuple):
    """Of some bots, one after another."""

    positions: Array
    counts: Integers  # This and the next are for each bot.
    order_kinds: Integers


class PricePath:
    """The opens and closes of one market, or of several that lie end to end.

    A point is an open or a close, and a cell is one period of one market.
    """

    def __init__(
        self,
        window: UniverseWindow,
        members: Sequence[Window],
        starts: Sequence[int],
        slippages: Sequence[float],
        unit: float,
    ) -> None:
        """`starts` are the numbers that trades give to each member's first bar."""
        periods, points = period_starts(window), 2 * (starts[-1] + len(members[-1]))
        self.periods, self._unit, self._slippages = len(periods), unit, np.array(slippages)
        # Each point's cell, and the sum of the returns up to it from that cell's start.
        self._cells, self._into_cell = np.zeros(points, np.int32), np.zeros(points)
        self._moves, self._drifts = np.zeros((len(members), len(periods))), np.zeros(len(members))
        for market, (member, start) in enumerate(zip(members, starts, strict=True)):
            own, bars = slice(2 * start, 2 * (start + len(member))), member.bars
            levels = self._into_cell[own]
            levels[1::2] = np.rint((bars.close / bars.open - 1) / unit)
            levels[2::2] = np.rint((bars.open[1:] / bars.close[:-1] - 1) / unit)
            self._drifts[market] = np.cumsum(levels, out=levels)[-1] / len(levels)
            firsts = 2 * steps_of(window.time, member.time).searchsorted([*periods, len(window)])
            before, lengths = np.where(firsts > 0, levels[firsts - 1], 0.0), np.diff(firsts)
            cells = market * len(periods) + np.arange(len(periods), dtype=np.int32)
            self._cells[own], self._moves[market] = np.repeat(cells, lengths), np.diff(before)
            levels -= np.repeat(before[:-1], lengths)

    @property
    def cells(self) -> int:
        return self._moves.size

    def returns(self, trades: Trades) -> Floats:
        """[bot, period + 2]. The last two are what the markets' drift gave, and what costs took."""
        positions, bots = trades.positions, len(trades.counts)
        owners = np.repeat(np.arange(bots), trades.counts)
        kinds, sides = np.repeat(trades.order_kinds, trades.counts), positions["side"].copy()
        entries = 2 * positions["entry_bar"].astype(np.int64) + (kinds != 0)
        exits = 2 * positions["exit_bar"].astype(np.int64) + (positions["phase"] != AT_OPEN)
        exits = np.maximum(entries, exits)

        points, bought = np.append(entries, exits), np.append(sides, -sides)
        cells = self._cells[points]
        places, size = np.tile(owners * self.cells, 2) + cells, bots * self.cells
        held = np.cumsum(np.bincount(places, bought, size)) * np.tile(self._moves.ravel(), bots)
        gains = held - np.bincount(places, bought * self._into_cell[points], size)

        markets = cells[: len(entries)] // self.periods
        drifts = sides * (exits - entries) * self._drifts[markets]
        stakes = positions["quantity"] * positions["entry_price"] * self._unit
        costs = costs_of(positions, self._slippages[markets], kinds != LIMIT_ORDER) / stakes
        totals = (np.bincount(owners, np.rint(each), bots) for each in (drifts, costs))
        return np.column_stack([gains.reshape(bots, -1, self.periods).sum(axis=1), *totals])
