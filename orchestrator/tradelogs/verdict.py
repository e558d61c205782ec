"""The verdict on a trade-log grid.

Overlapping trades ride the same prices, so they are no independent sample. Each finalist's open
trades are marked to market at every price instead, which makes a series like a bot's.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import Integers, last_known
from orchestrator.data.bars import YEAR, Floats
from orchestrator.engine.performance import held_total, sharpe_ratio
from orchestrator.kernels.tradelogs.exits import Booking, Exits
from orchestrator.statistics.looks import NO_PAST, BinnedReturns, Past
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from orchestrator.statistics.ticks import costly_ticks
from orchestrator.statistics.verdict import Holdout, Search, TrackRecord, judge
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import Words
from orchestrator.text import counted
from orchestrator.tradelogs.backtest import Backtest, Taken
from orchestrator.tradelogs.log import TradeLog
from orchestrator.tradelogs.prices import Prices


def span_of(log: TradeLog) -> tuple[np.datetime64, np.datetime64]:
    return log.prices.time[log.first].min(), log.prices.time[log.last].max()


def years_of(log: TradeLog) -> float:
    if not len(log):
        return 0.0
    first, last = span_of(log)
    return float((last - first) / YEAR)


class Timeline:
    """The rows of prices during some trades. Rows of one instant make one period."""

    def __init__(self, log: TradeLog) -> None:
        prices, (first, last) = log.prices, span_of(log)
        self._log, self._rows = log, np.flatnonzero((prices.time >= first) & (prices.time <= last))
        # A slice where it can be, which copies nothing.
        start, stop = self._rows[0], self._rows[-1] + 1
        rows = slice(start, stop) if stop - start == len(self._rows) else self._rows
        self._rows = self._rows.astype(np.int32)
        time, tickers = prices.time[rows], prices.ticker_of_row[rows]
        is_rising = bool(np.all(time[1:] > time[:-1]))
        self._period = None if is_rising else np.unique(time, return_inverse=True)[1]
        self._closes = prices.values[rows, -1]
        if (empty := np.isnan(self._closes)).any():
            self._closes = self._closes[last_known(empty)]
        follows = (tickers[1:] == tickers[:-1]) & (time[1:] >= time[:-1])
        self._moves = np.zeros(len(time))
        np.subtract(self._closes[1:], self._closes[:-1], out=self._moves[1:], where=follows)
        self.time = time if is_rising else np.unique(time)
        years = years_of(log)
        self.periods_a_year = (len(self.time) - 1) / years if years else 0.0

    @property
    def market_returns(self) -> Floats:
        return self._by_period(np.nan_to_num(self._moves / (self._closes - self._moves)))

    def returns(self, taken: Taken, scale: float) -> Floats:
        """What the open trades gained in each period. These add up to `sum_return`."""
        side, entry = self._log.side[taken.trades], self._log.entry[taken.trades]
        first, left = self._places(taken)
        gains = self._held(first, left, side / entry)
        gains *= self._moves
        np.add.at(gains, first, side * (self._closes[first] / entry - 1))
        np.add.at(
            gains, left, taken.exits.returns / scale - side * (self._closes[left] / entry - 1)
        )
        return self._by_period(gains)

    def exposures(self, taken: Taken) -> Floats:
        """Long less short trades that are open, averaged over the period's rows."""
        held = self._held(*self._places(taken), self._log.side[taken.trades])
        return self._by_period(held) / self._by_period(np.ones(len(held)))

    def costly_ticks(self, costs: float) -> tuple[float, Floats]:
        """The largest tick that is above the costs, and each row's on such tickers."""
        prices, shares, largest = self._log.prices, np.zeros(len(self._rows)), 0.0
        for places in _places_by_ticker(prices.ticker_of_row[self._rows]):
            shares[places] = costly_ticks(prices.values[self._rows[places]], costs)
            largest = max(largest, float(shares[places].mean()))
        return largest, shares

    def tick_costs(self, taken: Taken, ticks: Floats) -> Floats:
        return self._by_period(np.bincount(self._places(taken)[0], minlength=len(ticks)) * ticks)

    def _places(self, taken: Taken) -> tuple[Integers, Integers]:
        first = np.searchsorted(self._rows, self._log.first[taken.trades].astype(np.int32))
        return first, np.searchsorted(self._rows, taken.exits.rows)

    def _held(self, first: Integers, left: Integers, sizes: Floats) -> Floats:
        return held_total(sizes, first + 1, left + 1, len(self._rows))

    def _by_period(self, values: Floats) -> Floats:
        if self._period is None:
            return values
        return np.asarray(np.bincount(self._period, values), np.float64)


def judge_combinations(
    backtest: Backtest,
    log: TradeLog,
    searched: int,
    finalists: Sequence[int],
    trials: int,
    seed: int = 0,
    past: Past = NO_PAST,
) -> Verdict:
    """`backtest` and `log` have all the trades, of which the first `searched` were searched."""
    notes = []
    if backtest.booking.at_level and finalists:
        # Booking a stop at its level forgives every gap, which alone can pass for an edge.
        backtest = replace(backtest, booking=backtest.booking._replace(at_level=False))
        notes.append(
            'The verdict books exits at the price, not at the level as fill = "level" does.'
        )
    early, late = slice(searched), slice(searched, None)
    chosen = [backtest.over(early).taken(finalist) for finalist in finalists]
    timeline = Timeline(log[early])
    search = _search(timeline, chosen, finalists, trials, backtest.booking.scale)
    holdout = None
    if finalists and searched < len(log):
        tested = [backtest.over(late).taken(finalist) for finalist in finalists]
        unseen = [_after(log[late], *pair) for pair in zip(tested, chosen, strict=True)]
        usual = [_swing(timeline.exposures(taken)) / max(len(taken.trades), 1) for taken in chosen]
        holdout = _holdout(log[late], unseen, usual, backtest.booking)
        if most := max(len(a.trades) - len(b.trades) for a, b in zip(tested, unseen, strict=True)):
            notes.append(
                f"It leaves out up to {counted(most, 'holdout trade')} that began while a trade "
                "of the search was still open."
            )
    del timeline  # It is as large as the market.
    verdict = judge(search, holdout, seed, past, Words("combination", "--fee"))
    verdict["notes"] += notes
    return verdict


def _search(
    timeline: Timeline, chosen: list[Taken], finalists: Sequence[int], trials: int, scale: float
) -> Search:
    ratios, best = [], np.empty(0)
    for taken in chosen:
        returns = timeline.returns(taken, scale)
        ratios.append(sharpe_ratio(returns, timeline.periods_a_year))
        best = best if len(best) else returns
    return Search(trials, finalists, ratios, best, timeline.periods_a_year)


def _holdout(log: TradeLog, tested: list[Taken], usual: list[float], booking: Booking) -> Holdout:
    timeline, records = Timeline(log), []
    market, (largest, ticks) = timeline.market_returns, timeline.costly_ticks(booking.fees / 2)
    for taken, swing in zip(tested, usual, strict=True):
        returns = timeline.returns(taken, booking.scale)
        held = _widened(timeline.exposures(taken), swing * len(taken.trades))
        entries = log.prices.time[log.first[taken.trades]]
        tick_costs = timeline.tick_costs(taken, ticks) if largest else None
        risks, passive = held * market, held.mean() * market
        records.append(TrackRecord(returns, risks, passive, entries, returns.sum(), tick_costs))
    return Holdout.of(records, timeline.time, timeline.periods_a_year, largest)


def binned_returns(backtest: Backtest, log: TradeLog, ids: Sequence[int]) -> BinnedReturns:
    timeline = Timeline(log)
    market = timeline.market_returns
    rows = (
        timeline.returns(taken, backtest.booking.scale) - timeline.exposures(taken).mean() * market
        for taken in map(backtest.taken, ids)
    )
    return BinnedReturns.of(timeline.time, rows)


def fingerprints_of(prices: Prices) -> list[PriceFingerprint]:
    if prices.synthetic:
        return []
    rows, fingerprints = np.flatnonzero(prices.priced), []
    for places in _places_by_ticker(prices.ticker_of_row[rows]):
        time, firsts = np.unique(prices.time[rows[places]], return_index=True)
        fingerprints.append(
            PriceFingerprint.of(time, prices.values[rows[places[firsts]], -1], len(prices.tickers))
        )
    return fingerprints


def _places_by_ticker(tickers: Integers) -> list[Integers]:
    order = np.argsort(tickers, kind="stable")
    return np.split(order, 1 + np.flatnonzero(np.diff(tickers[order])))


def _swing(exposures: Floats) -> float:
    return float(exposures.var()) * len(exposures)


def _widened(exposures: Floats, least_swing: float) -> Floats:
    """Stretched about their mean, until a trade carries as much risk as it did in the search.

    Lucky trades reach a near target at once, so luck would raise the gain and hide the risk too.
    """
    swing, mean = _swing(exposures), float(exposures.mean())
    if not 0 < swing < least_swing:
        return exposures
    return mean + (exposures - mean) * math.sqrt(least_swing / swing)


def _after(log: TradeLog, tested: Taken, chosen: Taken) -> Taken:
    """The holdout's trades on prices that had no say in choosing this finalist."""
    if not len(chosen.trades):
        return tested
    time = log.prices.time
    unseen = time[log.first[tested.trades]] > time[chosen.exits.rows].max()
    return Taken(tested.trades[unseen], Exits(*(field[unseen] for field in tested.exits)))
