"""Where a worker's bots are made and backtested: on each market in turn, or in one account."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from orchestrator.bots.encoding import Needs
from orchestrator.bots.numbering import Numbering
from orchestrator.engine.backtester import Backtester, BaseBacktester
from orchestrator.engine.basket_scores import BasketScores, combines_markets, for_one_market
from orchestrator.engine.schedules import Whole
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.shared_backtester import SharedBacktester
from orchestrator.engine.speedups import Speedups
from orchestrator.engine.window import UniverseWindow, Window
from orchestrator.kernels.device import Device
from orchestrator.kernels.records import Array


class BotMaker(Protocol):
    def make(self, backtester: BaseBacktester, first: int, count: int, inputs: Any) -> Any:
        """Bot records on the device for the ids from `first`: at least one, at most `count`.

        It may first give the backtester the conditions that these bots need.
        """


class BotSource(Protocol):
    @property
    def needs(self) -> Needs: ...

    @property
    def conditions(self) -> Numbering:
        """The rows that the market arrays start with."""

    def prepare(self, device: Device) -> BotMaker: ...


class MarketBacktester(NamedTuple):
    """For one market, or for all that share an account."""

    backtester: BaseBacktester
    maker: BotMaker

    def make(self, first: int, count: int, inputs: Any) -> Any:
        return self.maker.make(self.backtester, first, count, inputs)


@dataclass(frozen=True)
class BatchBots:
    """Some bots of a batch. A grid's records differ by market, as each numbers its own rows."""

    on: Callable[[MarketBacktester], Any]
    count: int  # in the batch
    returns: Any = None  # in a basket, [bot of the batch, market]: from its latest backtest
    rows: Any = None  # of the batch, if not all

    def __len__(self) -> int:
        return self.count if self.rows is None else len(self.rows)

    def take(self, rows: Any) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def records(self, market: MarketBacktester) -> Any:
        return self.on(market) if self.rows is None else self.on(market).take(self.rows)


class UniverseBacktester:
    """The first markets keep their buffers, as far as `room` goes. Others are built in turn."""

    def __init__(
        self,
        window: UniverseWindow,
        settings: BacktestSettings,
        source: BotSource,
        device: Device,
        room: int,
        speedups: Speedups,
    ) -> None:
        self.window, self._settings, self._source, self._device = window, settings, source, device
        self._own_settings, self._speedups = for_one_market(settings, window), speedups
        self._held: list[MarketBacktester] = []
        self._apart = () if settings.max_open else window.members
        self._combines = combines_markets(settings, window)
        if settings.max_open:
            self._held.append(self._open_together())
        for member in self._apart:
            self._held.append(self._open(member))
            if (room := room - sum(self._held[-1].backtester.buffer_bytes.values())) <= 0:
                break
        self.first = self._held[0]

    @property
    def longest(self) -> MarketBacktester:
        """Of those that keep their buffers."""
        return max(self._held, key=lambda each: len(each.backtester.sweep.market.bars))

    @property
    def buffer_bytes(self) -> dict[str, int]:
        sizes: Counter[str] = Counter()
        for market in self._held:
            sizes.update(market.backtester.buffer_bytes)
        return dict(sizes)

    def make(self, first: int, count: int, inputs: Any) -> BatchBots:
        made, has_blanks = self.first.make(first, count, inputs), self._source.conditions.has_blanks

        def on(market: MarketBacktester) -> Any:
            is_other = has_blanks and market is not self.first
            return market.make(first, count, inputs) if is_other else made

        shape = len(made), len(self.window.members)
        returns = self._device.empty(shape, np.float32) if self._combines else None
        return BatchBots(on, len(made), returns)

    def run(
        self,
        bots: BatchBots,
        whole: Whole = "all",
        cycle_returns: Any = None,
        after_each: Callable[[BaseBacktester, Any, Any], None] | None = None,
    ) -> Any:
        """Metrics on the device. `cycle_returns` gets the mean over the markets, if it is given.

        `after_each` gets each market's backtester, with the bots' records and metrics there.
        """
        device, scores, record = self._device, self._scores(len(bots)), {}
        if cycle_returns is not None:
            record["cycle_returns"], cycle_returns[:] = device.xp.zeros(cycle_returns.shape), 0
        # Whether a basket gained is not known before its last market.
        runs_twice = whole == "profitable" and self._combines
        for market in self._markets():
            records = bots.records(market)
            own = market.backtester.run(records, "none" if runs_twice else whole, **record)
            scores.add(own)
            if after_each:
                after_each(market.backtester, records, own)
            if record:
                cycle_returns += record["cycle_returns"] / max(len(self._apart), 1)
        if bots.returns is not None:
            bots.returns[slice(None) if bots.rows is None else bots.rows] = scores.returns
        results = scores.combined()
        if runs_twice:
            lacking = device.xp.flatnonzero((results["brief"] != 0) & (results["total_pnl"] > 0))
            if len(lacking):
                device.words(results)[lacking] = device.words(self.run(bots.take(lacking)))
        return results

    def across(self, score: Callable[[MarketBacktester], Array]) -> Array:
        """The metrics, on the host, of the bots that `score` backtests on a market."""
        scores = None
        for market in self._markets():
            results = score(market)
            scores = scores or self._scores(results.size)
            scores.add(self._device.upload(results.ravel()))
        assert scores is not None
        return self._device.download(scores.combined()).reshape(results.shape)

    def _scores(self, bots: int) -> BasketScores:
        return BasketScores(self._device, bots, self.window, self._settings)

    def _markets(self) -> Iterator[MarketBacktester]:
        yield from self._held
        yield from map(self._open, self._apart[len(self._held) :])

    def _open_together(self) -> MarketBacktester:
        source, device = self._source, self._device
        tables = self._settings, source.conditions, source.needs
        backtester = SharedBacktester(self.window, *tables, device, speedups=self._speedups)
        for member in self.window.members:
            member.series.forget()
        return MarketBacktester(backtester, source.prepare(device))

    def _open(self, member: Window) -> MarketBacktester:
        source, device = self._source, self._device
        tables = self._own_settings, source.conditions, source.needs
        backtester = Backtester(member, *tables, device, speedups=self._speedups)
        member.series.forget()
        return MarketBacktester(backtester, source.prepare(device))
