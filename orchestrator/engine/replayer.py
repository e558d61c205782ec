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
from orchestrator.engine.account import curve_metrics, trade_metrics
from orchestrator.engine.basket_scores import BasketScores, for_one_market
from orchestrator.engine.metrics import metrics_of, trade_table
from orchestrator.engine.performance import Performance, buy_and_hold, over_equity, returns_of
from orchestrator.engine.replay import (
    TRADE,
    Replay,
    prepare_bots,
    record_bot,
    replay_each,
    score_bots,
)
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.universe import AnyWindow, BasketWindow
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.errors import located
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array

BotFigures: TypeAlias = dict[str, Any]  # every metric of one bot

BASKET_TRADE = TRADE.insert(0, pa.field("symbol", pa.string()))
# Replays keep their trades, so a long list of bots is replayed in groups.
_BAR_VISITS_A_GROUP, _SMALLEST_GROUP = 2**25, 20
_REMEMBERED = 10


@dataclass(frozen=True, eq=False)
class BasketReplay:
    """One bot over a basket, with an account for each market. Curves are on the timeline."""

    bot: Bot
    window: BasketWindow
    settings: BacktestSettings
    metrics: BotFigures  # combined from the markets' own, as a search ranks and stores them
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
        # Gains are summed, so that a curve on which nothing happened is exactly flat.
        gains = (self.window.held(it.window, it.equity - start, 0.0) for it in self.each_market())
        return np.asarray(start + sum(gains) / len(self.markets))

    @property
    def returns(self) -> Floats:
        return returns_of(self.equity, self.settings.balance)

    def weighted_markets(self) -> Iterator[tuple[Replay, Floats]]:
        """Each with the share of the equity that it has before each of its bars.

        Their returns times those shares add up to `returns`.
        """
        start, parts = self.settings.balance, np.full(len(self.window), 1 / len(self.markets))
        scale = over_equity(parts, self.equity, start)
        for each in self.each_market():
            yield each, np.append(start, each.equity[:-1]) * scale[self.window.steps(each.window)]

    @property
    def is_exposed(self) -> Mask:
        """Whether each step ends with a position open on any market."""
        counts = (
            self.window.held(each.window, each.is_exposed.astype(float), 0.0)
            for each in self.markets.values()
        )
        return np.asarray(sum(counts)) > 0

    @cached_property
    def account(self) -> BotFigures:
        """Every metric of `equity`, which is what compares with holding the basket."""
        return self.metrics | self.measured()

    def measured(self) -> BotFigures:
        """The metrics that the curve and the trades give."""
        window, start, positions = self.window, self.settings.balance, self.positions
        pace = bars_a_year(window, self.settings)
        exits = [it.window.bars.time[it.positions["exit_bar"]] for it in self.markets.values()]
        closing_order = np.lexsort((positions["phase"], np.concatenate(exits)))
        of_curve = curve_metrics(self.equity, self.is_exposed, start, window.cycles, pace)
        return of_curve | trade_metrics(positions["pnl"][closing_order])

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
            "account": {"metrics": self.account},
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
    """Every metric of each bot's one curve."""
    if isinstance(window, Window):
        return score_bots(bots, window, settings, trade_through)
    return [each.account for each in replay_basket(bots, window, settings, trade_through)]


def score_basket(
    bots: Sequence[Bot],
    window: BasketWindow,
    settings: BacktestSettings,
    detailed: int,
) -> tuple[list[BotFigures], list[dict[str, BotFigures]]]:
    """Each bot's metrics on the basket, and by market for the first `detailed` bots."""
    scores = BasketScores(CPU, len(bots), len(window.members), settings)
    by_market: list[dict[str, BotFigures]] = [{} for _ in bots[:detailed]]
    for symbol, member in zip(window.symbols, window.members, strict=True):
        with located(symbol):
            backtester, records = prepare_bots(bots, member, for_one_market(settings), False)
        scores.add(results := backtester.run(records))
        for markets, result in zip(by_market, results, strict=False):
            markets[symbol] = _as_if_alone(result, settings)
    return list(map(metrics_of, scores.combined())), by_market


def replay_on(
    bots: Sequence[Bot], window: AnyWindow, settings: BacktestSettings
) -> Iterator[AnyReplay]:
    if isinstance(window, Window):
        return replay_each(bots, window, settings)
    return replay_basket(bots, window, settings)


def replay_basket(
    bots: Sequence[Bot],
    window: BasketWindow,
    settings: BacktestSettings,
    trade_through: bool = False,
) -> Iterator[BasketReplay]:
    """A run's leaders are asked for by its leaderboard, its looks and its verdict in turn, and
    each pass over many markets is slow. So the window remembers the first few bots' trades."""
    size = max(_SMALLEST_GROUP, _BAR_VISITS_A_GROUP // sum(map(len, window.members)))
    for first in range(0, len(bots), size):
        group = bots[first : first + size]
        keys = [repr((bot.written(), settings, trade_through)) for bot in group]
        known = dict(window.replayed)
        if new := {key: bot for key, bot in zip(keys, group, strict=True) if key not in known}:
            traded = _trade_markets(list(new.values()), window, settings, trade_through)
            known.update(zip(new, traded, strict=True))
            if not first:
                window.replayed.clear()
                window.replayed.update({key: known[key] for key in keys[:_REMEMBERED]})
        for bot, key in zip(group, keys, strict=True):
            yield BasketReplay(bot, window, settings, *known[key])


def _trade_markets(
    bots: Sequence[Bot], window: BasketWindow, settings: BacktestSettings, trade_through: bool
) -> list[tuple[BotFigures, dict[str, Replay]]]:
    scores = BasketScores(CPU, len(bots), len(window.members), settings)
    by_market: list[dict[str, Replay]] = [{} for _ in bots]
    for symbol, member in zip(window.symbols, window.members, strict=True):
        with located(symbol):
            backtester, records = prepare_bots(
                bots, member, for_one_market(settings), trade_through
            )
        scores.add(results := backtester.run(records))
        for place, (bot, result) in enumerate(zip(bots, results, strict=True)):
            recorded = record_bot(backtester, records[place : place + 1], result["total_trades"])
            by_market[place][symbol] = Replay(
                bot, member, settings, _as_if_alone(result, settings), *recorded
            )
    return list(zip(map(metrics_of, scores.combined()), by_market, strict=True))


def _as_if_alone(result: Any, settings: BacktestSettings) -> BotFigures:
    is_short_of_trades = result["total_trades"] < settings.min_trades
    return metrics_of(result) | ({"fitness_score": None} if is_short_of_trades else {})
