"""The real freqtrade bot, set up by the manual's commands, against `signal`."""

from dataclasses import replace

import numpy as np
import pytest

import orchestrator
from orchestrator.data.bars import Bars
from orchestrator.data.demo import synthetic_market
from tests.exports.dry_run import dry_run, ticks_of
from tests.exports.engines import TRADABLE, export_for, seconds_of, trades_from

pytestmark = pytest.mark.slow

FIRST, END = 200, 245
COSTS = {"slippage": "0%", "interest": "0%"}
BOTS = {
    "market": {
        "rules": [{"long": "rsi_2 < 45", "short": "rsi_2 > 55"}],
        "stop_loss": "1.5atr",
        "take_profit": "1.5atr",
        "trailing": True,
        "max_bars": 3,
        "sizing": "martingale",
        "size": "5%",
        "leverage": 2,
    },
    "stop": {
        "rules": [{"long": "close > 0", "short": "close > 0"}],
        "entry": {"order": "stop", "long": "highest(high, 3)", "short": "lowest(low, 3)"},
        "exit_rules": [{"long": "close < low[1]", "short": "close > high[1]"}],
        "stop_loss": "2atr",
        "break_even": "1atr",
    },
    "limit": {
        "rules": [{"long": "close > 0", "short": "close > 0"}],
        "entry": {"order": "limit", "long": "close - atr_14", "short": "close + atr_14"},
        "stop_loss": "2atr",
        "max_bars": 2,
    },
}


def signalled(bot, markets, bar):
    """Before this bar, for an account that was flat at `FIRST`."""
    data = {coin: replace(bars[:bar], symbol=coin).to_arrow() for coin, bars in markets.items()}
    start = markets["BTC"].time_at(FIRST).isoformat()
    said = orchestrator.signal(bot, data, start=start, warm_up=True, **COSTS)
    return {market["symbol"]: market for market in said["markets"]}


def fills_of(order, bars, bar):
    """Its price, if this bar reaches it."""
    if order["type"] == "market":
        return [bars.open[bar]]
    rises = (order["type"] == "stop") == (order["side"] == "long")
    if bars.high[bar] >= order["price"] if rises else bars.low[bar] <= order["price"]:
        return [(max if rises else min)(order["price"], bars.open[bar])]
    return []


def exits_of(position, orders, bars, bar):
    """The prices at which it may leave in this bar."""
    side = "short" if position["side"] == "long" else "long"
    levels = {"stop": position["stop"], "limit": position["target"]}
    leaving = [it for it in orders if it["action"] == "exit"] or [
        {"type": kind, "side": side, "price": price} for kind, price in levels.items() if price
    ]
    return [price for order in leaving for price in fills_of(order, bars, bar)]


@pytest.mark.parametrize("kind", BOTS)
def test_its_orders_are_signals_through_a_late_start_and_a_restart(kind, tmp_path):
    bot, coins = BOTS[kind], ("BTC", "ETH") if kind == "market" else ("BTC",)
    markets = {coin: synthetic_market(seed, END + 1) for seed, coin in enumerate(coins)}
    pairs = ",".join(f"{coin}/USDT" for coin in coins)
    orchestrator.export(bot, "freqtrade", file := tmp_path / "Bot.py", timeframe="15m", pairs=pairs)
    ours = {coin: trades_from(FIRST, bot, bars) for coin, bars in markets.items()}
    # It starts at the end of a bar, and is stopped and started again while it holds a position.
    ticks = ticks_of(markets, [FIRST], {})[-1:] + ticks_of(markets, range(FIRST + 1, END), ours)
    held = next(it for it in ours["BTC"][2:] if it["exit_bar"] > it["entry_bar"] + 1)
    stopped = seconds_of(markets["BTC"])[held["entry_bar"] + 1] + 60
    sessions = [it for it in ticks if it[0] < stopped], [it for it in ticks if it[0] > stopped]
    trades = dry_run(file, markets, *sessions)["trades"]
    assert len(trades) >= 8 * len(coins) and {it["side"] for it in trades} == {"long", "short"}
    assert min(it["entry_bar"] for it in trades) > FIRST

    for bar in range(FIRST + 2, END):
        for coin, said in signalled(bot, markets, bar).items():
            bars, own = markets[coin], [it for it in trades if it["coin"] == coin]
            holding = [it for it in own if it["entry_bar"] < bar <= it["exit_bar"]]
            assert [it["side"] for it in holding] == [it["side"] for it in said["positions"]]
            for trade, position in zip(holding, said["positions"], strict=True):
                assert trade["quantity"] == pytest.approx(TRADABLE * position["quantity"], rel=1e-3)
                exits = exits_of(position, said["orders"], bars, bar)
                assert (trade["exit_bar"] == bar and bool(trade["left"])) == bool(exits)
                assert not exits or pytest.approx(trade["exit_price"], rel=1e-6) in exits
            fills = [
                (order["side"], pytest.approx(price, rel=1e-6))
                for order in said["orders"]
                if order["action"] == "enter"
                for price in fills_of(order, bars, bar)
            ]
            fills.sort(key=lambda fill: abs(fill[1].expected - bars.open[bar]))
            entries = [(it["side"], it["entry_price"]) for it in own if it["entry_bar"] == bar]
            assert entries == fills[:1], (coin, bar)


def daily(closes):
    """Each day opens at the last close, and has no wicks."""
    close = np.array([100.0] * 60 + closes)
    opens, days = np.append(100.0, close[:-1]), np.arange(len(close)) * np.timedelta64(1, "D")
    time = np.datetime64("2024-01-01", "us") + days
    extremes = np.maximum(opens, close), np.minimum(opens, close)
    return Bars("BTC", time, opens, *extremes, close, np.ones(len(close)))


def traded(bot, bars, folder, *sessions):
    """Each look is hours into the day after the flat ones, and the price."""
    export_for("freqtrade", bot, file := folder / "Bot.py", bars)
    opening = int(seconds_of(bars)[60])
    ticks = [
        [(opening + 3600 * hours + 1, {"BTC": price}) for hours, price in it] for it in sessions
    ]
    return [
        (it["entry_bar"] - 60, it["entry_price"], it["exit_price"], it["reason"])
        for it in dry_run(file, {"BTC": bars}, *ticks)["trades"]
    ]


ALWAYS = {"rules": [{"long": "close > 0"}], "stop_loss": "5%"}


def test_a_daily_bot_does_not_buy_22_hours_late(tmp_path):
    looks = [(22, 112), (24, 113)]
    assert traded(ALWAYS, daily([113, 114]), tmp_path, looks) == [(1, 113, None, None)]


def test_a_level_that_was_passed_unseen_is_not_chased(tmp_path):
    bot = ALWAYS | {"entry": {"order": "stop", "long": "close + 2"}}
    looks = [(20, 112), (21, 101), (21.001, 102.01)]
    assert traded(bot, daily([113]), tmp_path, looks) == [(0, 102.01, None, None)]


def test_a_stop_that_was_missed_while_it_was_down_closes_the_position(tmp_path):
    found = traded(ALWAYS, daily([101, 90, 99, 99]), tmp_path, [(0, 100)], [(80, 99)])
    assert found == [(0, 100, 99, "missed_exit")]


def test_a_limit_order_rests_for_its_whole_candle_however_far_away(tmp_path):
    bot = ALWAYS | {"entry": {"order": "limit", "long": "0.9 * close"}}
    looks = [(0, 100), (5, 97), (20, 89)]
    assert traded(bot, daily([89]), tmp_path, looks) == [(0, 90, None, None)]
