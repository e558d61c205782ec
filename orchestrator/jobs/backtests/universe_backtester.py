"""Where a worker's bots are made and backtested: on one market, or on a basket's in turn."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from orchestrator.bots.encoding import Needs
from orchestrator.bots.numbering import Numbering
from orchestrator.engine.backtester import Backtester
from orchestrator.engine.basket_scores import BasketScores, for_one_market
from orchestrator.engine.schedules import Whole
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.speedups import Speedups
from orchestrator.engine.universe import BasketWindow
from orchestrator.engine.window import Window
from orchestrator.kernels.device import Device
from orchestrator.kernels.records import Array


class BotMaker(Protocol):
    def make(self, backtester: Backtester, first: int, count: int, inputs: Any) -> Any:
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


class MarketBench(NamedTuple):
    backtester: Backtester
    maker: BotMaker

    @classmethod
    def open(
        cls,
        window: Window,
        settings: BacktestSettings,
        source: BotSource,
        device: Device,
        speedups: Speedups,
    ) -> Self:
        tables = source.conditions, source.needs
        backtester = Backtester(window, settings, *tables, device, speedups=speedups)
        window.series.forget()
        return cls(backtester, source.prepare(device))

    @property
    def first(self) -> Self:
        return self

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return self.backtester.buffer_bytes

    def make(self, first: int, count: int, inputs: Any) -> Any:
        return self.maker.make(self.backtester, first, count, inputs)

    def run(self, bots: Any, whole: Whole = "all", cycle_returns: Any = None) -> Any:
        record = {} if cycle_returns is None else {"cycle_returns": cycle_returns}
        return self.backtester.run(bots, whole, **record)

    def across(self, score: Callable[["MarketBench"], Array]) -> Array:
        """The metrics, on the host, of the bots that `score` backtests on a market."""
        return score(self)


@dataclass(frozen=True)
class BasketBots:
    """Some bots of a batch. A grid's records differ by market, as each numbers its own rows."""

    on: Callable[[MarketBench], Any]
    returns: Any  # [bot of the batch, market]: as its latest backtest gave them
    rows: Any = None  # of the batch, if not all

    def __len__(self) -> int:
        return len(self.returns if self.rows is None else self.rows)

    def take(self, rows: Any) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def records(self, bench: MarketBench) -> Any:
        return self.on(bench) if self.rows is None else self.on(bench).take(self.rows)


class BasketBench:
    """The first markets keep their buffers, as far as `room` goes. Others are built in turn."""

    def __init__(
        self,
        window: BasketWindow,
        settings: BacktestSettings,
        source: BotSource,
        device: Device,
        room: int,
        speedups: Speedups,
    ) -> None:
        self._window, self._settings, self._source, self._device = window, settings, source, device
        self._speedups = speedups
        self._held: list[MarketBench] = []
        for member in window.members:
            self._held.append(self._open(member))
            if (room := room - sum(self._held[-1].buffer_bytes.values())) <= 0:
                break

    @property
    def first(self) -> MarketBench:
        return self._held[0]

    @property
    def buffer_bytes(self) -> dict[str, int]:
        sizes: Counter[str] = Counter()
        for bench in self._held:
            sizes.update(bench.buffer_bytes)
        return dict(sizes)

    def make(self, first: int, count: int, inputs: Any) -> BasketBots:
        made = self.first.make(first, count, inputs)
        returns = self._device.empty((len(made), len(self._window.members)), np.float32)
        if self._source.conditions.has_blanks:
            return BasketBots(lambda bench: bench.make(first, count, inputs), returns)
        return BasketBots(lambda bench: made, returns)

    def run(self, bots: BasketBots, whole: Whole = "all", cycle_returns: Any = None) -> Any:
        device, scores = self._device, self._scores(len(bots))
        own_cycles = None
        if cycle_returns is not None:
            own_cycles, cycle_returns[:] = device.xp.zeros(cycle_returns.shape), 0
        for bench in self._benches():
            # Whether the basket gained is not known before its last market.
            scores.add(
                bench.run(bots.records(bench), "all" if whole == "all" else "none", own_cycles)
            )
            if own_cycles is not None:
                cycle_returns += own_cycles / len(self._window.members)
        bots.returns[slice(None) if bots.rows is None else bots.rows] = scores.returns
        results = scores.combined()
        if whole == "profitable":
            lacking = device.xp.flatnonzero((results["brief"] != 0) & (results["total_pnl"] > 0))
            if len(lacking):
                device.words(results)[lacking] = device.words(self.run(bots.take(lacking)))
        return results

    def across(self, score: Callable[[MarketBench], Array]) -> Array:
        scores = None
        for bench in self._benches():
            results = score(bench)
            scores = scores or self._scores(results.size)
            scores.add(self._device.upload(results.ravel()))
        assert scores is not None
        return self._device.download(scores.combined()).reshape(results.shape)

    def _scores(self, bots: int) -> BasketScores:
        return BasketScores(self._device, bots, len(self._window.members), self._settings)

    def _benches(self) -> Iterator[MarketBench]:
        yield from self._held
        yield from map(self._open, self._window.members[len(self._held) :])

    def _open(self, member: Window) -> MarketBench:
        settings = for_one_market(self._settings)
        return MarketBench.open(member, settings, self._source, self._device, self._speedups)
