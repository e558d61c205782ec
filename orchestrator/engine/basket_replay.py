"""Backtests of a few written-out bots on a basket, and on whatever kind of window a job has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from orchestrator.bots.definition import Bot
from orchestrator.data.arrays import Mask
from orchestrator.data.bars import Floats
from orchestrator.engine.basket import AnyWindow, BasketWindow
from orchestrator.engine.basket_scores import BasketScores, for_one_market
from orchestrator.engine.metrics import metrics_of, trade_table
from orchestrator.engine.performance import Performance, buy_and_hold, performance
from orchestrator.engine.replay import (
    TRADE,
    Replay,
    prepare_bots,
    record_bot,
    replay_each,
    score_bots,
)
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.errors import located
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array

BotFigures: TypeAlias = dict[str, Any]  # every metric of one bot

BASKET_TRADE = TRADE.insert(0, pa.field("symbol", pa.string()))


@dataclass(frozen=True, eq=False)
class BasketReplay:
    """One bot over a basket, with an account for each market. Curves are on the timeline."""

    bot: Bot
    window: BasketWindow
    settings: BacktestSettings
    metrics: BotFigures
    markets: dict[str, Replay]  # by symbol, for those that take part

    @property
    def by_market(self) -> dict[str, dict[str, Any]]:
        return {symbol: {"metrics": each.metrics} for symbol, each in self.markets.items()}

    @property
    def accounts(self) -> int:
        return len(self.markets)

    @property
    def account_text(self) -> str:
        return "Each market has an account of its own, with the whole balance."

    def each_market(self) -> Iterator[Replay]:
        """Copies, whose curves are not kept: a basket may have hundreds."""
        return map(replace, self.markets.values())

    @cached_property
    def equity(self) -> Floats:
        """The mean of the accounts."""
        start = self.settings.balance
        curves = (self.window.held(each.window, each.equity, start) for each in self.each_market())
        return np.asarray(sum(curves) / len(self.markets))

    @cached_property
    def returns(self) -> Floats:
        """The one series that the verdict tests."""
        return self.window.mean_return(each.returns for each in self.each_market())

    @property
    def is_exposed(self) -> Mask:
        """Whether each row of the timeline ends with a position open on any market."""
        counts = (
            self.window.held(each.window, each.is_exposed.astype(float), 0.0)
            for each in self.markets.values()
        )
        return np.asarray(sum(counts)) > 0

    @property
    def combined(self) -> Performance:
        """Of `equity`, which is what compares with holding the basket."""
        pace = bars_a_year(self.window, self.settings)
        return performance(self.equity / self.settings.balance, self.is_exposed, pace)

    @property
    def buy_and_hold(self) -> Performance:
        return buy_and_hold(self.window.bars, bars_a_year(self.window, self.settings))

    @property
    def positions(self) -> Array:
        return np.concatenate([each.positions for each in self.markets.values()])

    @property
    def trades(self) -> list[dict[str, Any]]:
        """In the order of their exits. Bars count from 0 in each market's own window."""
        trades = [
            {"symbol": s, **trade} for s, each in self.markets.items() for trade in each.trades
        ]
        return sorted(trades, key=lambda trade: trade["exit_time"])

    def trade_table(self) -> pa.Table:
        return trade_table(self.trades, BASKET_TRADE)

    def to_json(self) -> dict[str, Any]:
        return {
            "bot": self.bot.written(),
            "market": {"symbol": self.window.name, "synthetic": self.window.bars.synthetic},
            "metrics": self.metrics,
            "buy_and_hold": self.buy_and_hold,
            "markets": self.by_market,
            "times": [f"{time.isoformat()}+00:00" for time in self.window.time.tolist()],
            "equity": self.equity.tolist(),
            "trades": self.trades,
        }


AnyReplay: TypeAlias = Replay | BasketReplay


def score_on(
    bots: Sequence[Bot], window: AnyWindow, settings: BacktestSettings, trade_through: bool = False
) -> list[BotFigures]:
    if isinstance(window, Window) or not bots:
        return score_bots(bots, window.members[0], settings, trade_through)
    return score_basket(bots, window, settings, 0, trade_through)[0]


def score_basket(
    bots: Sequence[Bot],
    window: BasketWindow,
    settings: BacktestSettings,
    detailed: int,
    trade_through: bool = False,
) -> tuple[list[BotFigures], list[dict[str, BotFigures]]]:
    """Each bot's metrics on the basket, and by market for the first `detailed` bots."""
    scores = BasketScores(CPU, len(bots), len(window.members), settings)
    by_market: list[dict[str, BotFigures]] = [{} for _ in bots[:detailed]]
    for symbol, member in zip(window.symbols, window.members, strict=True):
        with located(symbol):
            backtester, records = prepare_bots(
                bots, member, for_one_market(settings), trade_through
            )
        scores.add(results := backtester.run(records))
        for markets, result in zip(by_market, results, strict=False):
            markets[symbol] = _as_if_alone(result, settings)
    return list(map(metrics_of, scores.combined())), by_market


def replay_on(
    bots: Sequence[Bot], window: AnyWindow, settings: BacktestSettings
) -> Iterator[AnyReplay]:
    if isinstance(window, Window) or not bots:
        yield from replay_each(bots, window.members[0], settings)
        return
    scores = BasketScores(CPU, len(bots), len(window.members), settings)
    by_market: list[dict[str, Replay]] = [{} for _ in bots]
    for symbol, member in zip(window.symbols, window.members, strict=True):
        with located(symbol):
            backtester, records = prepare_bots(bots, member, for_one_market(settings), False)
        scores.add(results := backtester.run(records))
        for place, (bot, result) in enumerate(zip(bots, results, strict=True)):
            recorded = record_bot(backtester, records[place : place + 1], result["total_trades"])
            by_market[place][symbol] = Replay(
                bot, member, settings, _as_if_alone(result, settings), *recorded
            )
    for bot, result in zip(bots, scores.combined(), strict=True):
        yield BasketReplay(bot, window, settings, metrics_of(result), by_market.pop(0))


def _as_if_alone(result: Any, settings: BacktestSettings) -> BotFigures:
    is_short_of_trades = result["total_trades"] < settings.min_trades
    return metrics_of(result) | ({"fitness_score": None} if is_short_of_trades else {})
