"""A grid over some of a log's trades, and the direct way to score any of its combinations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from orchestrator.data.arrays import Integers
from orchestrator.data.bars import Floats
from orchestrator.errors import InputError
from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.records import Array
from orchestrator.kernels.tradelogs.exits import (
    LONG_BLOCK,
    SHORT_BLOCK,
    Booking,
    Exits,
    Paths,
    simulate_exits,
)
from orchestrator.kernels.tradelogs.scoring import CHANNELS, FIGURES, TradeScoring, add_up
from orchestrator.tradelogs.grid import TradeGrid
from orchestrator.tradelogs.log import TradeLog
from orchestrator.tradelogs.metrics import MetricColumns
from orchestrator.tradelogs.settings import TradeGridSettings
from orchestrator.tradelogs.tiling import combination_keys, trade_marks

EXIT_TYPES = (np.int64, np.int8, np.int8, np.int32)  # of the fields of `Exits`
_ROOM = 2**62  # half of what an int64 holds
# Decimal, so that 0.1% + 0.2% ties with 0.3%.
_FINEST_RETURNS, _FINEST_SQUARES, _COARSEST = 12, 18, 6


class Taken(NamedTuple):
    """The trades of one combination."""

    trades: Integers
    exits: Exits  # one value for each of them


@dataclass(frozen=True, eq=False)
class Backtest:
    grid: TradeGrid
    paths: Paths
    booking: Booking
    scoring: TradeScoring

    @classmethod
    def of(cls, settings: TradeGridSettings, log: TradeLog) -> Self:
        prices = log.prices.values
        blocks = _extremes(prices, SHORT_BLOCK)
        longer = _extremes(blocks, LONG_BLOCK // SHORT_BLOCK)
        trades = log.first, log.last, log.entry, log.side, log.inside, log.final
        paths = Paths(prices, blocks, longer, *trades)
        scale, square_scale = _scales(log, settings.fees)
        limits = tuple(float(settings.limits.get(name, -math.inf)) for name in FIGURES)
        objective, is_limited = FIGURES.index(settings.objective), bool(settings.limits)
        scoring = TradeScoring(
            objective, settings.min_trades, is_limited, limits, scale, square_scale
        )
        booking = Booking(settings.fill == "level", settings.fees, scale)
        return cls(TradeGrid.of(settings, log), paths, booking, scoring)

    def over(self, trades: slice) -> Self:
        cut = {
            name: getattr(self.paths, name)[trades]
            for name in ("first", "last", "entry", "side", "inside", "final")
        }
        return replace(self, grid=self.grid.over(trades), paths=self.paths._replace(**cut))

    def simulate(self, ladders: Integers, device: Device = CPU, paths: Any = None) -> Exits:
        """Every trade under each valid one of these ladders. `paths` are those on the device."""
        shape = (len(ladders), self.grid.trades)
        exits = Exits(*(device.empty(shape, kind) for kind in EXIT_TYPES))
        levels = device.upload(self.grid.ladders.levels(ladders))
        arguments = (paths or self.paths, levels, self.booking, exits)
        longest = int((self.paths.last - self.paths.first).max(initial=0))
        device.launch(simulate_exits, math.prod(shape), *arguments, steps=longest // SHORT_BLOCK)
        return exits

    def taken(self, combination: int) -> Taken:
        return next(self._each(np.array([combination])))[1]

    def score(self, ids: Integers) -> MetricColumns:
        """Trade by trade, without the lattice. The combinations must be valid."""
        counts, sums = np.zeros(len(ids), np.int64), np.zeros((len(ids), CHANNELS), np.int64)
        all_marks, marks = trade_marks(self.grid.trades), np.zeros(len(ids), np.uint64)
        for row, (trades, exits) in self._each(ids):
            counts[row], marks[row] = len(trades), all_marks[trades].sum()
            CPU.launch(add_up, CHANNELS, exits.returns, exits.reasons, self.scoring, sums[row])
        keys = combination_keys(marks, self.grid.ladder_of(ids))
        return MetricColumns.of(counts, sums, keys, self.scoring)

    def score_returns(self, returns: Floats) -> MetricColumns:
        """Of trades that left in their own way, with these returns before fees."""
        fixed = np.floor((returns - self.booking.fees) * self.booking.scale + 0.5).astype(np.int64)
        sums, reasons = np.zeros((1, CHANNELS), np.int64), np.zeros(len(fixed), np.int8)
        CPU.launch(add_up, CHANNELS, fixed, reasons, self.scoring, sums[0])
        return MetricColumns.of(np.array([len(fixed)]), sums, np.zeros(1, np.uint64), self.scoring)

    def _each(self, ids: Integers) -> Iterator[tuple[int, Taken]]:
        ladders, simulated = self.grid.ladder_of(ids), -1
        for row in np.argsort(ladders).tolist():
            if ladders[row] != simulated:
                simulated, exits = ladders[row], self.simulate(ladders[row : row + 1])
            trades = np.flatnonzero(self.grid.takes(int(ids[row])))
            yield row, Taken(trades, Exits(*(field[0, trades] for field in exits)))


def _extremes(values: Array, rows: int) -> Floats:
    """The lowest and highest of each block of rows, passing over NaN."""
    flat, starts = values.ravel(), np.arange(0, values.size, rows * values.shape[1])
    return np.stack([np.fmin.reduceat(flat, starts), np.fmax.reduceat(flat, starts)], axis=1)


def _scales(log: TradeLog, fees: float) -> tuple[float, float]:
    """The finest fixed points at which no sum of returns, or of their squares, can overflow.

    A level is booked only after a price has passed it, or one beyond, so the prices bound all.
    """
    values = log.prices.values
    runs = (values[first : last + 1] for first, last in zip(log.first, log.last, strict=True))
    highest = np.array([np.fmax.reduce(run, axis=None) for run in runs])
    with np.errstate(over="ignore"):
        sizes = np.maximum(np.fmax(highest, log.exit) / log.entry - 1, 1) + fees
        bounds = (sizes.sum(), np.square(sizes).sum())
    if max(bounds) * 10**_COARSEST > _ROOM:
        worst = int(sizes.argmax())
        raise InputError(
            f"row {log.row[worst]} of the trade log gains or loses {sizes[worst]:.3g} times its "
            "entry price, too much to add up; correct its prices"
        )
    digits = [math.floor(math.log10(_ROOM / bound)) for bound in bounds]
    return 10.0 ** min(digits[0], _FINEST_RETURNS), 10.0 ** min(digits[1], _FINEST_SQUARES)
