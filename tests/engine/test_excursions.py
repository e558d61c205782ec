"""MAE and MFE, on a few bars and against the path that the bars were made of."""

import numpy as np
import pandas as pd
import pytest

import orchestrator

FREE = {"fee": "0%", "slippage": "0%", "looks": "off", "asset_class": "crypto"}
BARS = [(100, 101, 99, 100), (100, 104, 97, 102), (103, 106, 101, 105), (104, 120, 90, 95)]
LIMIT, STOP = {"order": "limit", "long": "close - 2"}, {"order": "stop", "long": "close + 1"}


def frame(rows):
    times = pd.date_range("2024-01-01", periods=len(rows), freq="h")
    return pd.DataFrame(rows, times, ["open", "high", "low", "close"], dtype=float)


@pytest.mark.parametrize(
    ("side", "fields", "entry", "worst", "best"),
    [
        ("long", {}, 100, 90, 120),  # to the last close
        ("short", {}, 100, 120, 90),
        ("long", {"max_bars": 1}, 100, 97, 104),
        ("long", {"stop_loss": "5%"}, 100, 95, 106),  # The high of 120 may have come later.
        ("long", {"take_profit": "3%"}, 100, 100, 103),
        ("long", {"entry": LIMIT, "max_bars": 1}, 98, 97, 103),  # 104 may have come before.
        ("long", {"entry": STOP, "max_bars": 1}, 101, 101, 104),
    ],
)
def test_only_prices_that_the_trade_saw_count(side, fields, entry, worst, best):
    bot = {"rules": [{side: "hour == 0"}], **fields}
    (trade,) = orchestrator.replay(bot, frame(BARS), **FREE).trades
    expected = [entry, abs(worst / entry - 1), abs(best / entry - 1)]
    assert [trade[key] for key in ("entry_price", "mae", "mfe")] == pytest.approx(expected)


def test_overlapping_trades_at_the_open_have_their_bars_extremes():
    path = 100 * np.exp(np.random.default_rng(0).normal(0, 0.002, 8000).cumsum()).reshape(-1, 10)
    bars = frame(np.column_stack([path[:, 0], path.max(1), path.min(1), path[:, -1]]))
    bot = {"rules": [{"long": "rsi_7 < 40", "short": "rsi_7 > 60"}], "max_bars": 7}
    trades = orchestrator.replay(bot | {"max_positions": 3}, bars, **FREE).trades
    assert len(trades) > 100
    for trade in (it for it in trades if it["reason"] == "timeout"):
        seen = path.ravel()[10 * trade["entry_bar"] : 10 * trade["exit_bar"] + 1]
        gains = (seen / trade["entry_price"] - 1) * (1 if trade["side"] == "long" else -1)
        assert (trade["mae"], trade["mfe"]) == pytest.approx((-gains.min(), gains.max()))
