"""A stock, a future and an FX pair with brokers' costs, trade by trade against backtrader.

Its broker fills the orders, slips them, counts the days and keeps the account. Only the formulas
of costs that it lacks are given to it, through the methods that it offers for that.
"""

import math
from dataclasses import replace

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

from tests import markets
from tests.engine.scenarios import replay_one

BARS, BALANCE, HELD_BARS, STOP = 600, 250_000, 6, 0.015


class StockBroker(bt.CommInfoBase):
    """Half a cent a share and at least $5, 6% on the borrowed half of a long, and 3% to short."""

    params = (("stocklike", True), ("leverage", 4), ("interest", 0.06 / 2), ("interest_long", True))

    def _getcommission(self, size, price, pseudoexec):
        return max(0.005 * abs(size), 5.0)

    def _get_credit_interest(self, data, size, price, days, dt0, dt1):
        if size > 0:
            return super()._get_credit_interest(data, size, price, days, dt0, dt1)
        return days * 0.03 / 365 * -size * data.open[0]


class FxBroker(bt.CommInfoBase):
    """In lots of 100,000: $3.50 a lot, a spread of 0.8 pips, and swaps that a short earns."""

    params = (("mult", 100_000), ("margin", 1000), ("interest_long", True))

    def _getcommission(self, size, price, pseudoexec):
        return abs(size) * (3.5 + 100_000 * 0.00008 / 2)

    def _get_credit_interest(self, data, size, price, days, dt0, dt1):
        return days * (0.025 if size > 0 else -0.008) / 365 * abs(size) * 100_000 * data.open[0]


# A price, a leverage, the settings, and the same for backtrader.
MARKETS = {
    "stocks": (
        150,
        2,
        {"commission": 0.005, "min_commission": 5, "lot_size": 1, "swap_short": "3%"},
        StockBroker,
    ),
    "futures": (
        4500,
        10,
        {"commission": 2.25, "multiplier": 50, "lot_size": 1},
        lambda: bt.CommInfoBase(commission=2.25, mult=50, margin=12_000),
    ),
    "fx": (
        1.1,
        10,
        {"commission": 3.5, "multiplier": 100_000, "lot_size": 0.01, "spread": "0.00008points"}
        | {"swap_long": "2.5%", "swap_short": "-0.8%"},
        FxBroker,
    ),
}


def run_backtrader(bars, instrument, leverage, costs):
    """Its closed trades, each with its entry order and its exit order."""
    signals, slippage, trades = bars.extras["go"], instrument.slippage.value, []

    class Follower(bt.Strategy):
        def start(self):
            self.fills, self.entered, self.stop_order = [], 0, None

        def next_open(self):
            bar = len(self.data) - 1
            if self.position and bar == self.entered + HELD_BARS:
                self.cancel(self.stop_order)
                self.close()
            elif not self.position and bar > 0 and self.may_enter(bar):
                side = signals[bar - 1]
                entry = self.data.open[0] * (1 + side * slippage)
                contracts = 0.3 * self.broker.getvalue() * leverage / entry / instrument.multiplier
                size = math.floor(contracts / instrument.lot_size) * instrument.lot_size
                opens, closes = (self.buy, self.sell) if side > 0 else (self.sell, self.buy)
                opens(size=size)
                level = entry * (1 - side * STOP)
                self.stop_order = closes(size=size, exectype=bt.Order.Stop, price=level)
                self.entered = bar

        def may_enter(self, bar):
            return signals[bar - 1] and not (trades and trades[-1][0].barclose == bar)

        def notify_order(self, order):
            assert order.status not in (order.Margin, order.Rejected)
            if order.status == order.Completed:
                self.fills.append(order.executed)

        def notify_trade(self, trade):
            if trade.isclosed:
                trades.append((trade, *self.fills[-2:]))

    cerebro = bt.Cerebro(cheat_on_open=True, stdstats=False)
    prices = {name: getattr(bars, name) for name in ("open", "high", "low", "close")}
    cerebro.adddata(bt.feeds.PandasData(dataname=pd.DataFrame(prices, index=bars.time)))
    cerebro.broker = bt.brokers.BackBroker(cash=BALANCE, checksubmit=False)
    cerebro.broker.set_slippage_perc(slippage, slip_open=True, slip_out=True)
    cerebro.broker.addcommissioninfo(costs)
    cerebro.addstrategy(Follower)
    cerebro.run()
    return trades, cerebro.broker.getvalue()


def weekday_bars(price, seed):
    go = np.random.default_rng(seed).choice([-1, 0, 0, 1], BARS)
    go[-HELD_BARS - 2 :] = 0  # backtrader leaves a last position open.
    bars = markets.market(BARS, seed, 1440, volatility=0.008)
    scale, days = price / bars.close[0], np.busday_offset("2021-01-04", np.arange(BARS))
    bars = markets.map_prices(bars, lambda prices: prices * scale)
    return markets.with_columns(replace(bars, time=days.astype("datetime64[us]")), go=go)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("asset_class", MARKETS)
def test_the_same_trades_and_money(asset_class, seed):
    price, leverage, terms, costs = MARKETS[asset_class]
    bars = weekday_bars(price, seed)
    account = {"asset_class": asset_class, "balance": BALANCE, "slippage": None, "interest": None}
    fields = {"size": "30%", "leverage": leverage, "stop_loss": f"{100 * STOP}%", "cooldown": 1}
    replay = replay_one(bars, account | terms, max_bars=HELD_BARS, **fields)
    instrument = replay.settings.instrument(bars)
    theirs, final_balance = run_backtrader(bars, instrument, leverage, costs())
    assert len(replay.trades) == len(theirs) > 60
    assert {trade["reason"] for trade in replay.trades} == {"stop", "timeout"}
    for trade, (other, entry, leaving) in zip(replay.trades, theirs, strict=True):
        assert (trade["entry_bar"], trade["exit_bar"]) == (other.baropen - 1, other.barclose - 1)
        side = 1 if trade["side"] == "long" else -1
        found = [trade[name] for name in ("entry_price", "exit_price", "pnl")]
        found += [
            side * trade["quantity"] / instrument.multiplier,
            trade["fees"] + trade["funding"],
        ]
        expected = [entry.price, leaving.price, other.pnlcomm, entry.size, other.commission]
        assert found == pytest.approx(expected, rel=1e-9)
    assert replay.metrics["final_balance"] == pytest.approx(final_balance, rel=1e-9)
