"""Trade by trade against backtesting.py."""

import numpy as np
import pytest

from tests import markets
from tests.engine.backtesting_peer import BALANCE, run_backtesting_py
from tests.engine.scenarios import replay_one


def both(bars, **fields):
    account = {"balance": BALANCE, "fee": "0.06%", "ruin": "0%"}
    replay = replay_one(bars, account, size="20%", leverage=2, **fields)
    atr = replay.window.only.series["atr_14"]
    theirs = run_backtesting_py(bars, replay.bot, bars.extras["go"], atr, fee=0.0006)["_trades"]
    return replay.trades, list(theirs.itertuples())


def gapped_to_target_then_stopped(bars, trade, other):
    bar, side = trade["exit_bar"], np.sign(other.Size)
    worst = bars.low[bar] if side > 0 else bars.high[bar]
    return side * bars.open[bar] >= side * other.TP and side * worst <= side * other.SL


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("target", "stop"), [("2%", "1%"), ("0.4%", "0.6%"), ("1.5atr", "3%"), ("4atr", "2atr")]
)
def test_the_same_trades(target, stop, seed):
    go = np.random.default_rng(seed).choice([-1, 0, 0, 0, 1], 1500)
    go[0] = 0  # Its strategies start at the second bar.
    bars = markets.with_columns(markets.market(1500, seed, volatility=0.004), go=go)
    ours, theirs = both(bars, take_profit=target, stop_loss=stop)
    assert len(ours) == len(theirs) > 30
    same_balance = True
    for trade, other in zip(ours, theirs, strict=True):
        side = "long" if other.Size > 0 else "short"
        assert (trade["side"], trade["entry_bar"]) == (side, other.EntryBar)
        assert (trade["exit_bar"], trade["entry_price"]) == (other.ExitBar, other.EntryPrice)
        # It closes what is left at the last open, not the last close.
        if trade["exit_bar"] == len(bars) - 1 or gapped_to_target_then_stopped(bars, trade, other):
            same_balance = False
            continue
        assert trade["exit_price"] == pytest.approx(other.ExitPrice, rel=1e-14)
        assert trade["pnl"] / trade["quantity"] == pytest.approx(other.PnL / abs(other.Size))
        assert not same_balance or trade["pnl"] == pytest.approx(other.PnL)


@pytest.mark.parametrize("seed", range(3))
def test_exposure_is_its_exposure_time_less_the_bars_that_end_after_an_exit(seed):
    go = np.random.default_rng(seed).choice([-1, *[0] * 20, 1], 1500)
    go[0] = 0
    bars = markets.with_columns(markets.market(1500, seed, volatility=0.004), go=go)
    replay = replay_one(bars, {"balance": BALANCE}, take_profit="2%", stop_loss="1%")
    theirs = run_backtesting_py(bars, replay.bot, go, replay.window.only.series["atr_14"])
    expected = theirs["Exposure Time [%]"] / 100 - theirs["# Trades"] / len(bars)
    assert 0.1 < replay.metrics["exposure"] == pytest.approx(expected)


def test_it_differs_where_a_bar_gaps_through_the_target_and_then_reaches_the_stop():
    bars = markets.written_market([100, 100, 100, (115, 116, 90, 91), 100], go=[0, 1, 0, 0, 0])
    [ours], [theirs] = both(bars, take_profit="10%", stop_loss="5%")
    assert (ours["exit_price"], theirs.ExitPrice) == (115, 95)
