"""A sample of a job's bots, whose trades workers boil down to sums by period.

`expected_sharpe` and `explain` are both made from these sums.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from orchestrator.bots.parts import Owned, Part
from orchestrator.data.arrays import Integers
from orchestrator.data.bars import Floats
from orchestrator.engine.backtester import Backtester, BaseBacktester
from orchestrator.engine.joined_markets import Layout
from orchestrator.engine.period_returns import PricePath, Trades, period_starts, return_unit
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import UniverseWindow
from orchestrator.jobs.backtests.population import Totals
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.kernels.trading.structures import POSITION

PRODUCTS, _PART_SUMS = "sample_products", "sample_parts"
# The columns of a part's sums that follow its periods.
DRIFT, COST, RISK, RISK_TAKEN, BOTS = range(-5, 0)

MOST_SAMPLED = 1_000_000
_FEWEST_BOTS = 5
_SCALED_LENGTH = 2**16
_LARGEST_FIGURE = 2.0**42  # so that a whole sample's sum has 64 bits
_TRADES_AT_ONCE = {"cpu": 2**14, "cuda": 2**19}
_CELLS_AT_ONCE = 2**20


def sample_size(total: int, bar_visits: int) -> int:
    """A sampled bot takes as long as 4 others, or as 30 that share a trade cache."""
    beside_start_up = 2**24 // bar_visits
    among_uncached = min(total // 256, 1024, 2**28 // bar_visits)
    among_cached = min(total // 1024, 2**26 // bar_visits)
    return min(max(beside_start_up, among_uncached, among_cached, 32), total, 2**13)


@dataclass(frozen=True)
class Sample:
    ids: Integers  # rising
    parts: list[Owned]  # each with the places in `ids` of the bots that have it

    @classmethod
    def of(cls, ids: Integers, parts: Iterable[Owned]) -> Self:
        """Without the parts that hardly any bots have, or nearly all."""
        counts = range(_FEWEST_BOTS, len(ids) - _FEWEST_BOTS + 1)
        return cls(ids, [(part, owners) for part, owners in parts if len(owners) in counts])

    @property
    def listed(self) -> list[Part]:
        return [part for part, _ in self.parts]

    def sums_in(self, totals: Totals, window: UniverseWindow) -> Floats:
        """[part, period + 5]. A part that is not directional has only the periods in which a bot
        was ahead so far. Two last rows are of all bots: in those periods, and in every one."""
        shape = len(self.parts) + 2, len(period_starts(window)) - DRIFT
        return _unpacked(totals, _PART_SUMS, shape)


def products_in(totals: Totals, window: UniverseWindow) -> Floats:
    """[period, period], of the bots' returns once each is scaled to one length."""
    return _unpacked(totals, PRODUCTS, (len(period_starts(window)),) * 2)


class Sampler:
    """Backtests a batch's sampled bots again, as each market passes, to read their trades."""

    def __init__(self, sample: Sample, window: UniverseWindow, settings: BacktestSettings) -> None:
        self._sample, self._window, self._settings = sample, window, settings
        self._unit, self._periods = return_unit(window), len(period_starts(window))
        self._paths: WeakKeyDictionary[BaseBacktester, PricePath] = WeakKeyDictionary()
        self.begin(0, 0)

    def begin(self, first: int, count: int) -> None:
        self._places = self._sample.ids.searchsorted([first, first + count])
        self._ids = self._sample.ids[slice(*self._places)]
        self._returns = np.zeros((len(self._ids), self._periods + 2))
        if not len(self._ids):
            self._paths.clear()

    def add(self, first: int, backtester: BaseBacktester, bots: Any, results: Any) -> None:
        """`bots` and `results` are of one market, or one account, for the ids from `first`."""
        start, stop = self._ids.searchsorted([first, first + len(bots)])
        if start == stop:
            return
        device, path = backtester.device, self._path(backtester)
        rows = device.upload(self._ids[start:stop] - first)
        bots, known = bots.take(rows), device.download(results.take(rows))
        counts = np.where(known["outcome"] == NO_BOT, 0, known["total_trades"])
        kinds = device.download(bots["order_kind"])
        waiting = [*_stretches(counts, _TRADES_AT_ONCE[device.name], _CELLS_AT_ONCE // path.cells)]
        while waiting:
            some = waiting.pop()
            try:
                positions = _record(backtester, bots[some], counts[some])
            except MemoryError:
                # A smaller batch may hold as many sampled trades, so they are halved here.
                if (middle := (some.start + some.stop) // 2) == some.start:
                    raise
                waiting += [slice(some.start, middle), slice(middle, some.stop)]
                continue
            trades = Trades(positions, counts[some], kinds[some])
            self._returns[start:stop][some] += path.returns(trades)

    def totals(self) -> dict[str, list[int]]:
        """Of the batch's sampled bots."""
        if not len(self._ids):
            return {}
        figures = np.clip(self._returns, -_LARGEST_FIGURE, _LARGEST_FIGURE)
        gains, drifts, costs = figures[:, :-2], *figures[:, -2:].T
        risks = np.rint(np.sqrt((gains * gains).sum(axis=1)))
        scaled = np.rint(gains * _SCALED_LENGTH / np.maximum(risks, 1)[:, None])
        is_ahead = np.cumsum(gains, axis=1) - gains > 0
        share = is_ahead.mean(axis=1)
        ahead = [gains * is_ahead, drifts * share, costs * share, risks, risks * share, risks > 0]
        always = [gains, drifts, costs, risks, risks, risks > 0]
        by_bot = [np.rint(np.column_stack(each)).astype(np.int64) for each in (ahead, always)]
        sums = []
        for part, owners in self._sample.parts:
            rows = owners[slice(*owners.searchsorted(self._places))] - self._places[0]
            sums.append(by_bot[part.is_directional][rows].sum(axis=0))
        sums += [each.sum(axis=0) for each in by_bot]
        return {PRODUCTS: [_packed(scaled.T @ scaled)], _PART_SUMS: [_packed(np.array(sums))]}

    def _path(self, backtester: BaseBacktester) -> PricePath:
        if backtester not in self._paths:
            if isinstance(backtester, Backtester):
                members, starts = [backtester.window], [0]
            else:
                members, starts = list(self._window.members), Layout(self._window).starts.tolist()
            slippages = [self._settings.instrument(it.series.bars).slippage.value for it in members]
            path = PricePath(self._window, members, starts, slippages, self._unit)
            self._paths[backtester] = path
        return self._paths[backtester]


def _record(backtester: BaseBacktester, bots: Any, counts: Integers) -> Array:
    """All their trades, on the host."""
    device, starts = backtester.device, np.append(0, np.cumsum(counts, dtype=np.int64))
    positions = device.empty(int(starts[-1]), POSITION)
    backtester.run(bots, trades=positions, trade_starts=device.upload(starts))
    return device.download(positions)


def _stretches(counts: Integers, trades: int, bots: int) -> Iterator[slice]:
    """Of bots with about so many trades together, and no more than so many bots."""
    turns = np.cumsum(counts) // trades + np.arange(len(counts)) // max(bots, 1)
    edges = [0, *(np.flatnonzero(np.diff(turns)) + 1).tolist(), len(counts)]
    return (slice(first, stop) for first, stop in pairwise(edges))


def _packed(table: Any) -> int:
    """One integer with 64 bits for each cell, so that a single addition merges whole tables."""
    cells = table.astype("<i8")
    positive, negative = (np.maximum(sign * cells, 0).tobytes() for sign in (1, -1))
    return int.from_bytes(positive, "little") - int.from_bytes(negative, "little")


def _unpacked(totals: Totals, name: str, shape: tuple[int, ...]) -> Floats:
    """Zeros where no batch has had a sampled bot."""
    (packed,), offsets = totals.get(name, [0]), np.full(shape, 2**63, "<u8")
    raised = packed + int.from_bytes(offsets.tobytes(), "little")
    cells = np.frombuffer(raised.to_bytes(offsets.nbytes, "little"), "<u8").reshape(shape)
    return np.array((cells ^ offsets).view("<i8"), float)
