"""A bot with a target and a stop, run by backtesting.py."""

import io
import math
import warnings
from contextlib import redirect_stderr

import pandas as pd
from backtesting import Backtest, Strategy

# It trades whole units only; with this much money, that rounding is lost in the tolerances.
BALANCE = 1e15


def run_backtesting_py(bars, bot, signals, atr, fee=0.0, slippage=0.0):
    """Its statistics. `signals` holds +1, -1 or 0 for each close."""

    def distance(amount, entry, bar):
        return amount.value * (atr[bar] if amount.unit == "atr" else entry)

    class Follower(Strategy):
        def init(self):
            pass

        def next(self):
            bar = len(self.data) - 1
            side = signals[bar]
            if not side or self.position or bar == len(bars) - 1:
                return
            # Its levels are prices, not distances, so they are worked out from the coming open.
            entry = bars.open[bar + 1] * (1 + side * slippage)
            target, stop = (distance(each, entry, bar) for each in (bot.take_profit, bot.stop_loss))
            if math.isnan(target + stop):
                return
            size = round(self.equity * bot.size.value * bot.leverage / entry)
            order = self.buy(size=size) if side > 0 else self.sell(size=size)
            # Given to `buy`, the levels would have to lie on either side of this close.
            order._replace(tp_price=entry + side * target, sl_price=entry - side * stop)

    prices = {name.title(): getattr(bars, name) for name in ("open", "high", "low", "close")}
    costs = {"commission": fee, "spread": slippage, "margin": 1 / 125}
    frame = pd.DataFrame(prices, index=bars.time)
    # Where tqdm is installed, it draws a progress bar for every run.
    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        return Backtest(frame, Follower, cash=BALANCE, finalize_trades=True, **costs).run()
