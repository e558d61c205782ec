"""What a bot holds after a market's last bar, and what it orders for the next."""

import math
import re
from dataclasses import replace
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from orchestrator.bots.definition import Bot, ExitLevel
from orchestrator.bots.sides import SIDE_NAMES, Levels, sides_of
from orchestrator.data.bars import PRICE_COLUMNS, SPREAD_COLUMN, Bars
from orchestrator.data.days import ONE_DAY
from orchestrator.data.funding import HOURS_COLUMN
from orchestrator.data.timeframes import bar_seconds
from orchestrator.engine.conclusions import cold_features, conclusions
from orchestrator.engine.market import Market
from orchestrator.engine.replay import Replay
from orchestrator.engine.replayer import replay_bot
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.universe import Universe
from orchestrator.features.clock import local_days
from orchestrator.kernels.trading.structures import END
from orchestrator.units import Amount

_SIGNS = dict(zip(SIDE_NAMES, (1, -1), strict=True))
_LASTING = (HOURS_COLUMN, SPREAD_COLUMN)  # Of other columns, the next bar has no value yet.


class Position(TypedDict):
    side: str
    entry_time: str
    entry_price: float
    stop: float | None
    target: float | None
    quantity: float  # in units of the asset
    contracts: NotRequired[float]  # the same, where a contract is not one unit
    margin: float
    liquidation: float | None


class Order(TypedDict):
    action: Literal["enter", "exit"]
    side: str
    price: float | None  # None: at the open
    type: str
    quantity: float | None
    contracts: NotRequired[float]
    stop: NotRequired[float | None]  # These two are an entry's, and the last two an exit's.
    target: NotRequired[float | None]
    reason: NotRequired[str]
    entry_time: NotRequired[str]


class MarketSignal(TypedDict):
    symbol: str
    time: str
    close: float
    balance: float
    positions: list[Position]
    orders: list[Order]
    warnings: list[str]


class Signal(TypedDict):
    """What `signal --json` prints."""

    source: str
    bot: dict[str, Any]
    markets: list[MarketSignal]
    warnings: list[str]


def describe_market(bot: Bot, market: Market, settings: BacktestSettings) -> MarketSignal:
    """The bot has traded all of the bars, in one piece."""
    replay = _replayed(bot, market, settings)
    bars, said = (
        replay.window.bars,
        {name: values[-1] for name, values in conclusions(replay).items()},
    )
    held = replay.positions[replay.positions["reason"] == END]
    held = held[np.argsort(held["entry_bar"])]
    balance = float(replay.balance[-1] - held["pnl"].sum())
    positions = [_position(replay, each) for each in held]
    reasons = [_reason_to_leave(replay, said, each) for each in held]
    orders: list[Order] = [
        {
            "action": "exit",
            "side": it["side"],
            "price": None,
            "type": "market",
            "quantity": it["quantity"],
            "reason": reason,
            "entry_time": it["entry_time"],
        }
        for it, reason in zip(positions, reasons, strict=True)
        if reason
    ]
    settled = settings.balance + np.cumsum(
        replay.positions["pnl"][replay.positions["reason"] != END]
    )
    is_ruined = bool(np.any(np.maximum(settled, 0) < settings.ruin.value * settings.balance))
    instrument = settings.instrument(bars)
    warnings = list(filter(None, [cold_features(replay)]))
    if is_ruined:
        warnings.append("the bot was ruined on these bars, and enters no more; --start skips that")
    elif _may_enter(replay, market, reasons):
        sides = [
            side
            for side in SIDE_NAMES
            if said.get("filtered_signal", said["signal"]) in (side, "both")
        ]
        for order in filter(None, (_entry(replay, market, side) for side in sides)):
            if order["quantity"] is None and instrument.lot_size:
                warnings.append("a signal orders nothing, as its size may come to under one lot")
            else:
                orders.append(order)
    entries: list[Position | Order] = [*positions, *orders]
    for entry in entries:
        if instrument.multiplier != 1 and (quantity := entry["quantity"]):
            entry["contracts"] = float(f"{quantity / instrument.multiplier:.12g}")
    return {
        "symbol": bars.symbol,
        "time": bars.time_at(-1).isoformat(),
        "close": float(bars.close[-1]),
        "balance": balance,
        "positions": positions,
        "orders": orders,
        "warnings": warnings,
    }


def _replayed(bot: Bot, market: Market, settings: BacktestSettings) -> Replay:
    return replay_bot(bot, Universe.of(market).traded_from(market.warm_up), settings)


def _side_of(position: Any) -> str:
    return "long" if position["side"] > 0 else "short"


def _reading(replay: Replay, value: Levels | Amount, side: str, bar: int) -> float:
    """A level, or what a distance is a multiple of, at a bar of the window."""
    series, bar = replay.window.only.series, replay.window.first + bar
    if isinstance(value, Levels):
        level = sides_of(value.in_zone(replay.bot.timezone)).get(side)
        return float(level.values(series)[bar]) if level else math.nan
    if not value.unit.startswith("atr"):
        return 1.0
    return float(series.feature("atr_14" if value.unit == "atr" else value.unit)[bar])


def _away(
    replay: Replay, value: ExitLevel, side: str, way: int, price: float, signal: int
) -> float:
    """The price of a target (`way` 1) or a stop (-1); infinitely far if there is none."""
    way *= _SIGNS[side]
    if value is None:
        return way * math.inf
    reading = _reading(replay, value, side, signal)
    if isinstance(value, Levels):
        return reading
    return price + way * (value.value * (price if value.unit == "%" else reading))


def _position(replay: Replay, position: Any) -> Position:
    bot, bars, side = replay.bot, replay.window.bars, _side_of(position)
    entry, first, sign = float(position["entry_price"]), int(position["entry_bar"]), _SIGNS[side]
    target, stop, even = (
        _away(replay, value, side, way, entry, first - 1)
        for value, way in ((bot.take_profit, 1), (bot.stop_loss, -1), (bot.break_even, 1))
    )
    # Signed, so that higher is better.
    extremes = sign * (bars.high if sign > 0 else bars.low)[first:]
    if bot.entry and bot.entry.order == "limit" and entry != bars.open[first]:
        extremes[0] = sign * bars.close[first]
    best, tightest = float(extremes.max()), sign * stop
    if bot.trailing:
        tightest = max(tightest, best - sign * (entry - stop))
    if best >= sign * even:
        tightest = max(tightest, sign * entry)
    instrument = replay.settings.instrument(bars)
    liquidation = entry * (1 - sign / bot.leverage) / (1 - sign * instrument.maintenance.value)
    return {
        "side": side,
        "entry_time": bars.time_at(first).isoformat(),
        "entry_price": entry,
        "stop": _finite(sign * tightest),
        "target": _finite(target),
        "quantity": float(position["quantity"]),
        "margin": float(position["margin"]),
        "liquidation": None if instrument.margin == "cross" else liquidation or None,
    }


def _reason_to_leave(replay: Replay, said: dict[str, Any], position: Any) -> str | None:
    bot, side = replay.bot, _side_of(position)
    if bot.exit_on_opposite and said["signal"] not in (side, "both", "none"):
        return "signal"
    if any(holds for name, holds in said.items() if re.match(rf"exit rule \d+ {side}:", name)):
        return "rule"
    is_due = bot.max_bars and len(replay.window) - position["entry_bar"] >= bot.max_bars
    return "timeout" if is_due else None


def _may_enter(replay: Replay, market: Market, reasons: list[str | None]) -> bool:
    bot, last, positions = replay.bot, len(replay.window) - 1, replay.positions
    distances = [
        it for it in (bot.take_profit, bot.stop_loss, bot.break_even) if isinstance(it, Amount)
    ]
    if reasons.count(None) >= bot.max_positions or not all(
        _reading(replay, it, "long", last) > 0 for it in distances
    ):
        return False
    exits = positions["exit_bar"][positions["reason"] != END]
    if bot.cooldown and (any(reasons) or np.any(last - exits < bot.cooldown)):
        return False
    if bot.max_entries_a_day is None:
        return True
    days = local_days(_with_next_bar(market, 1.0).series(), bot.timezone)[replay.window.first :]
    return bool(np.sum(days[positions["entry_bar"]] == days[-1]) < bot.max_entries_a_day)


def _entry(replay: Replay, market: Market, side: str) -> Order | None:
    """Its size, stop and target are for a fill at the last close, or at a level beyond that."""
    bot, last, sign = replay.bot, len(replay.window) - 1, _SIGNS[side]
    levels = [it for it in (bot.entry, bot.take_profit, bot.stop_loss) if isinstance(it, Levels)]
    if any(math.isnan(_reading(replay, each, side, last)) for each in levels):
        return None
    level, fill = None, float(replay.window.bars.close[-1])
    if bot.entry:
        level = _reading(replay, bot.entry, side, last)
        is_past = (sign * (fill - level) >= 0) == (bot.entry.order == "stop")
        fill = fill if is_past or level <= 0 else level
    # The engine sizes it, on a bar that opens there.
    tried = _replayed(bot, _with_next_bar(market, fill), replay.settings).positions
    filled = tried[(tried["entry_bar"] > last) & (tried["side"] == sign)]
    price = float(filled["entry_price"][0]) if len(filled) else fill
    return {
        "action": "enter",
        "side": side,
        "price": level,
        "type": bot.entry.order if bot.entry else "market",
        "quantity": float(filled["quantity"][0]) if len(filled) else None,
        "stop": _finite(_away(replay, bot.stop_loss, side, -1, price, last)),
        "target": _finite(_away(replay, bot.take_profit, side, 1, price, last)),
    }


def _with_next_bar(market: Market, price: float) -> Market:
    bars = market.bars
    prices: dict[str, Any] = {name: np.append(getattr(bars, name), price) for name in PRICE_COLUMNS}
    longer: Bars = replace(
        bars,
        time=np.append(bars.time, _next_time(bars)),
        volume=None if bars.volume is None else np.append(bars.volume, 0.0),
        extras={
            name: np.append(values, values[-1] if name in _LASTING else np.nan)
            for name, values in bars.extras.items()
        },
        **prices,
    )
    return replace(market, bars=longer)


def _next_time(bars: Bars) -> np.datetime64:
    """After a session's last bar, the next session is taken to open as that one did."""
    step = np.timedelta64(round(1e6 * bar_seconds(bars.time)) or 1, "us")
    following: np.datetime64 = bars.time[-1] + step
    dates = bars.dates
    if bars.is_daily or following < bars.day.closing(dates[-1:])[0]:
        return following
    tomorrow = dates[-1] + ONE_DAY
    reopens = np.busday_offset(tomorrow, 0, "forward") if bars.day.weekdays else tomorrow
    opened = bars.time[dates.searchsorted(dates[-1])]
    return np.datetime64(max(following, opened + (reopens - dates[-1])))


def _finite(price: float) -> float | None:
    return price if math.isfinite(price) else None
