"""What a bot holds after the last bar, and what it orders for the next.

The bot is replayed with one more bar on each market, so that the engine alone decides which
orders get a place, and how large they are.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.bots.definition import Bot, ExitLevel
from orchestrator.bots.sides import SIDE_NAMES, Levels, sides_of
from orchestrator.data.bars import Bars
from orchestrator.engine.conclusions import cold_features, conclusions
from orchestrator.engine.instrument import Instrument
from orchestrator.engine.market import Market
from orchestrator.engine.replay import Replay
from orchestrator.engine.replayer import replay_bot
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.universe import Universe
from orchestrator.exports.next_bar import next_times, with_next_bar
from orchestrator.exports.signal_json import SIGNS, MarketSignal, Order, Position
from orchestrator.features.clock import local_days
from orchestrator.kernels.records import Array
from orchestrator.units import Amount

_ENDED = "its bars end over two weeks before the others', so the bot has left it"
_RUINED = "the bot was ruined on these bars, and enters no more; --start skips that"
UNDER_ONE_LOT = "a signal orders nothing, as its size comes to under one lot"


@dataclass(frozen=True)
class BotAccount:
    """As the backtest has it after the last bar: one market's, or the one of a whole basket."""

    markets: list[MarketSignal]
    instruments: list[Instrument]
    fill_costs: list[float]  # over the value that is traded
    leverage: float
    equity: float


def describe_accounts(
    bot: Bot, markets: Sequence[Market], settings: BacktestSettings
) -> list[BotAccount]:
    """The bot has traded all of the bars, in one piece."""
    times = next_times([market.bars for market in markets])

    def replayed(opens: Mapping[str, float]) -> dict[str, Replay]:
        """The next bars stand at these prices, or else at the last close."""
        longer = (
            with_next_bar(it, times[name], opens.get(name, it.bars.close[-1]))
            if (name := it.bars.symbol) in times
            else it
            for it in markets
        )
        universe = Universe.of(*longer)
        return replay_bot(bot, universe.traded_from(universe.warm_up, fewest=1), settings).markets

    unmoved = replayed({})
    states = [_MarketState(own, symbol in times) for symbol, own in unmoved.items()]
    for side in SIDE_NAMES:
        opens = {it.symbol: it.fill_price(side) for it in states if side in it.sides}
        tried = replayed(opens) if bot.entry and opens else unmoved
        for state in states:
            if side in state.sides:
                state.order_entry(side, tried[state.symbol])
    groups = [states] if settings.max_open else [[state] for state in states]
    return [_account(group, bot, settings) for group in groups]


def _account(states: Sequence["_MarketState"], bot: Bot, settings: BacktestSettings) -> BotAccount:
    closed = np.concatenate([state.closed["pnl"] for state in states])
    left_at = np.concatenate([state.bars.time[state.closed["exit_bar"]] for state in states])
    balances = settings.balance + np.cumsum(np.append(0.0, closed[left_at.argsort(kind="stable")]))
    is_ruined = bool(np.any(np.maximum(balances, 0) < settings.ruin.value * settings.balance))
    balance = max(float(balances[-1]), 0.0)
    return BotAccount(
        [state.described(balance, is_ruined) for state in states],
        [state.instrument for state in states],
        [state.instrument.cost_of_a_fill(state.bars[-1:]) for state in states],
        bot.leverage,
        balance + sum(state.open_profit for state in states),
    )


class _MarketState:
    """After its last real bar. `replay` has the made-up one too, unless the market has ended."""

    def __init__(self, replay: Replay, goes_on: bool) -> None:
        self._replay, self._bot, self._goes_on = replay, replay.bot, goes_on
        self._last = last = len(replay.window) - 1 - goes_on
        self.bars: Bars = replay.window.bars[: last + 1]
        self.symbol, self._close = self.bars.symbol, float(self.bars.close[-1])
        self.instrument = replay.settings.instrument(self.bars)
        self._said = {name: values[last] for name, values in conclusions(replay).items()}
        self._entered = entered = replay.positions[replay.positions["entry_bar"] <= last]
        self.closed = entered[entered["exit_bar"] <= last]
        held = entered[entered["exit_bar"] > last]
        self._held = held[np.argsort(held["entry_bar"])]
        self._reasons = list(map(self._reason_to_leave, self._held))
        signal = self._said.get("filtered_signal", self._said["signal"])
        self.sides = [it for it in SIDE_NAMES if signal in (it, "both") and self._may_enter(it)]
        self._entries: list[Order] = []
        self._is_crowded_out = False

    @property
    def open_profit(self) -> float:
        held = self._held
        return float(np.sum(held["side"] * held["quantity"] * (self._close - held["entry_price"])))

    def fill_price(self, side: str) -> float:
        """The last close, or the order's level if that lies beyond it."""
        if (entry := self._bot.entry) is None:
            return self._close
        level = self._reading(entry, side, self._last)
        is_past = (SIGNS[side] * (self._close - level) >= 0) == (entry.order == "stop")
        return self._close if is_past or level <= 0 else level

    def order_entry(self, side: str, tried: Replay) -> None:
        """In `tried`, the next bar stands at `fill_price`."""
        bot, last, positions = self._bot, self._last, tried.positions
        if last in tried.results[0].crowded_out:
            self._is_crowded_out = True
            return
        filled = positions[(positions["entry_bar"] > last) & (positions["side"] == SIGNS[side])]
        price = float(filled["entry_price"][0]) if len(filled) else self.fill_price(side)
        self._entries.append(
            {
                "action": "enter",
                "side": side,
                "price": self._reading(bot.entry, side, last) if bot.entry else None,
                "type": bot.entry.order if bot.entry else "market",
                "quantity": float(filled["quantity"][0]) if len(filled) else None,
                "stop": _reachable(self._away(bot.stop_loss, side, -1, price, last)),
                "target": _reachable(self._away(bot.take_profit, side, 1, price, last)),
                "margin": float(filled["margin"].sum()),
            }
        )

    def described(self, balance: float, is_ruined: bool) -> MarketSignal:
        positions = list(map(self._position, self._held))
        exits: list[Order] = [
            {
                "action": "exit",
                "side": it["side"],
                "price": None,
                "type": "market",
                "quantity": it["quantity"],
                "reason": reason,
                "entry_time": it["entry_time"],
            }
            for it, reason in zip(positions, self._reasons, strict=True)
            if reason
        ]
        signalled = [] if is_ruined else self._entries
        entries = [it for it in signalled if it["quantity"] or not self.instrument.lot_size]
        warnings = (
            cold_features(self._replay),
            None if self._goes_on else _ENDED,
            _RUINED if is_ruined else None,
            UNDER_ONE_LOT if len(entries) < len(signalled) else None,
        )
        return {
            "symbol": self.symbol,
            "time": self.bars.time_at(-1).isoformat(),
            "date": self._date(self._last),
            "close": self._close,
            "balance": balance,
            "positions": positions,
            "orders": exits + entries,
            "net_quantity": 0.0,  # known once the quantities are in lots
            "crowded_out": self._is_crowded_out,
            "warnings": list(filter(None, warnings)),
        }

    def _reading(self, value: Levels | Amount, side: str, bar: int) -> float:
        """A level, or what a distance is a multiple of, at a bar of the window."""
        window = self._replay.window.only
        series, bar = window.series, window.first + bar
        if isinstance(value, Levels):
            level = sides_of(value.in_zone(self._bot.timezone)).get(side)
            return float(level.values(series)[bar]) if level else math.nan
        if not value.unit.startswith("atr"):
            return 1.0
        return float(series.feature("atr_14" if value.unit == "atr" else value.unit)[bar])

    def _away(self, value: ExitLevel, side: str, way: int, price: float, signal: int) -> float:
        """The price of a target (`way` 1) or a stop (-1); infinitely far if there is none."""
        way *= SIGNS[side]
        if value is None:
            return way * math.inf
        reading = self._reading(value, side, signal)
        if isinstance(value, Levels):
            return reading
        return price + way * (value.value * (price if value.unit == "%" else reading))

    def _position(self, position: Any) -> Position:
        bot, bars, side = self._bot, self.bars, _side_of(position)
        entry, first, sign = float(position["entry_price"]), int(position["entry_bar"]), SIGNS[side]
        target, stop, even = (
            self._away(value, side, way, entry, first - 1)
            for value, way in ((bot.take_profit, 1), (bot.stop_loss, -1), (bot.break_even, 1))
        )
        # Signed, so that higher is better.
        extremes: Array = sign * (bars.high if sign > 0 else bars.low)[first:]
        if bot.entry and bot.entry.order == "limit" and entry != bars.open[first]:
            extremes[0] = sign * bars.close[first]
        best, tightest = float(extremes.max()), sign * stop
        if bot.trailing:
            tightest = max(tightest, best - sign * (entry - stop))
        if best >= sign * even:
            tightest = max(tightest, sign * entry)
        maintenance = self.instrument.maintenance.value
        liquidation = entry * (1 - sign / bot.leverage) / (1 - sign * maintenance)
        return {
            "side": side,
            "entry_time": bars.time_at(first).isoformat(),
            "entry_date": self._date(first),
            "entry_price": entry,
            "stop": _reachable(sign * tightest),
            "target": _reachable(target),
            "quantity": float(position["quantity"]),
            "margin": float(position["margin"]),
            "liquidation": None if self.instrument.margin == "cross" else liquidation or None,
        }

    def _date(self, bar: int) -> str | None:
        bars = self._replay.window.bars
        return str(bars.dates[bar]) if bars.is_daily else None

    def _reason_to_leave(self, position: Any) -> str | None:
        bot, said, side = self._bot, self._said, _side_of(position)
        if bot.exit_on_opposite and said["signal"] not in (side, "both", "none"):
            return "signal"
        if any(holds for name, holds in said.items() if re.match(rf"exit rule \d+ {side}:", name)):
            return "rule"
        is_due = bot.max_bars and len(self.bars) - position["entry_bar"] >= bot.max_bars
        return "timeout" if is_due else None

    def _may_enter(self, side: str) -> bool:
        bot, last, reasons = self._bot, self._last, self._reasons
        for level in filter(None, (bot.entry, bot.take_profit, bot.stop_loss, bot.break_even)):
            reading = self._reading(level, side, last)
            if math.isnan(reading) or (isinstance(level, Amount) and reading <= 0):
                return False
        if not self._goes_on or reasons.count(None) >= bot.max_positions:
            return False
        if bot.cooldown and (any(reasons) or np.any(last - self.closed["exit_bar"] < bot.cooldown)):
            return False
        if bot.max_entries_a_day is None:
            return True
        window = self._replay.window.only
        days = local_days(window.series, bot.timezone)[window.first :]
        return bool(np.sum(days[self._entered["entry_bar"]] == days[-1]) < bot.max_entries_a_day)


def _side_of(position: Any) -> str:
    return "long" if position["side"] > 0 else "short"


def _reachable(price: float) -> float | None:
    """A wide distance can lead below 0, where no order can be placed."""
    return price if 0 < price < math.inf else None
