"""Backtests of a few written-out bots, on the CPU, with the kernels that the search uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.bots.definition import FIELDS, Bot
from orchestrator.bots.encoding import Needs, encode_bots
from orchestrator.bots.numbering import Numbering
from orchestrator.data.arrays import Mask
from orchestrator.data.bars import Floats
from orchestrator.engine.backtester import Backtester
from orchestrator.engine.metrics import TIME, metrics_of, trade_table
from orchestrator.engine.performance import Performance, buy_and_hold, returns_of
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.speedups import NO_SPEEDUPS
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import POSITION, REASONS

TRADE = pa.schema(
    {"side": pa.string()}
    | dict.fromkeys(["entry_bar", "exit_bar"], pa.int64())
    | dict.fromkeys(["entry_time", "exit_time"], TIME)
    | dict.fromkeys(["entry_price", "exit_price", "quantity", "pnl"], pa.float64())
    | {"reason": pa.string()}
    | dict.fromkeys(["margin", "fees", "funding"], pa.float64())
)


@dataclass(frozen=True, eq=False)
class Replay:
    """One bot over one window. Bars count from 0 in the window."""

    bot: Bot
    window: Window
    settings: BacktestSettings
    metrics: dict[str, Any]
    positions: Array  # POSITION records, in the order in which they closed
    cycle_returns: Floats

    @cached_property
    def balance(self) -> Floats:
        """The balance after each bar."""
        steps = np.concatenate([[self.settings.balance], self.positions["balance"]])
        closed = np.searchsorted(self.positions["exit_bar"], np.arange(len(self.window)), "right")
        balance: Floats = steps[closed]
        return balance

    @cached_property
    def equity(self) -> Floats:
        return self.with_open_profit(self.balance)

    def with_open_profit(self, balance: Floats) -> Floats:
        equity, close = balance.copy(), self.window.bars.close
        fields = ["entry_bar", "exit_bar", "side", "quantity", "entry_price"]
        for first, stop, side, quantity, entry in self.positions[fields].tolist():
            equity[first:stop] += side * quantity * (close[first:stop] - entry)
        return equity

    @property
    def returns(self) -> Floats:
        """Each bar's change of equity, over the equity before it."""
        return returns_of(self.equity, self.settings.balance)

    @property
    def account(self) -> dict[str, Any]:
        """As a basket's replay has it."""
        return self.metrics

    def weighted_markets(self) -> Iterator[tuple["Replay", Floats]]:
        """As a basket's replay has them."""
        yield self, np.ones(len(self.window))

    @property
    def is_exposed(self) -> Mask:
        """Whether each bar ends with a position open."""
        entries, exits = (
            np.bincount(self.positions[bar], minlength=len(self.window))
            for bar in ("entry_bar", "exit_bar")
        )
        return np.cumsum(entries - exits) > 0

    @property
    def buy_and_hold(self) -> Performance:
        return buy_and_hold(self.window.bars, bars_a_year(self.window, self.settings))

    @property
    def trades(self) -> list[dict[str, Any]]:
        time_at = self.window.bars.time_at
        return [
            {
                "side": "long" if position["side"] > 0 else "short",
                "entry_bar": int(position["entry_bar"]),
                "exit_bar": int(position["exit_bar"]),
                "entry_time": time_at(position["entry_bar"]).isoformat(),
                "exit_time": time_at(position["exit_bar"]).isoformat(),
                **{
                    name: float(position[name])
                    for name in ("entry_price", "exit_price", "quantity", "pnl")
                },
                "reason": REASONS[position["reason"]],
                "margin": float(position["margin"]),
                "fees": float(position["entry_fee"] + position["exit_fee"]),
                "funding": float(position["funding"]),
            }
            for position in self.positions
        ]

    def trade_table(self) -> pa.Table:
        return trade_table(self.trades, TRADE)

    def to_json(self) -> dict[str, Any]:
        return {
            "bot": self.bot.written(),
            "market": {"symbol": self.window.bars.symbol, "synthetic": self.window.bars.synthetic},
            "metrics": self.metrics,
            "buy_and_hold": self.buy_and_hold,
            "equity": self.equity.tolist(),
            "trades": self.trades,
        }


def score_bots(
    bots: Sequence[Bot], window: Window, settings: BacktestSettings, trade_through: bool = False
) -> list[dict[str, Any]]:
    """Every metric of each bot."""
    if not bots:
        return []
    backtester, records = prepare_bots(bots, window, settings, trade_through)
    return [metrics_of(result) for result in backtester.run(records)]


def replay_bots(bots: Sequence[Bot], window: Window, settings: BacktestSettings) -> list[Replay]:
    return list(replay_each(bots, window, settings))


def replay_each(
    bots: Sequence[Bot], window: Window, settings: BacktestSettings
) -> Iterator[Replay]:
    """One at a time, since a replay keeps its trades and curves, which grow with the history."""
    if not bots:
        return
    backtester, records = prepare_bots(bots, window, settings, trade_through=False)
    for index, (bot, result) in enumerate(zip(bots, backtester.run(records), strict=True)):
        recorded = record_bot(backtester, records[index : index + 1], result["total_trades"])
        yield Replay(bot, window, settings, metrics_of(result), *recorded)


def record_bot(backtester: Backtester, record: Array, count: int) -> tuple[Array, Floats]:
    """One bot's positions and cycle returns. An earlier pass has counted its trades."""
    trades, cycles = np.zeros(count, POSITION), np.zeros((1, backtester.window.cycles))
    backtester.run(record, trades=trades, cycle_returns=cycles)
    return trades, cycles[0]


def prepare_bots(
    bots: Sequence[Bot], window: Window, settings: BacktestSettings, trade_through: bool
) -> tuple[Backtester, Array]:
    numbering = Numbering()
    records = encode_bots(bots, numbering)
    needs = Needs.of({name: [getattr(bot, name) for bot in bots] for name in FIELDS})
    return Backtester(window, settings, numbering, needs, CPU, trade_through, NO_SPEEDUPS), records
