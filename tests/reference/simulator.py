"""One bot, one bar at a time, in the order of docs/bots.md."""

import math
from dataclasses import dataclass
from itertools import pairwise

from tests.reference import metrics, sizing
from tests.reference.signals import signal
from tests.reference.volatility import volatility_columns

FUNDING_SECONDS = 8 * 3600
BOT_DEFAULTS = {
    "take_profit": None,
    "stop_loss": None,
    "trailing": False,
    "max_bars": None,
    "exit_on_opposite": False,
    "leverage": 1,
    "size": "10%",
    "sizing": ["fixed_percent"],
    "max_positions": 1,
}
RATE_DEFAULTS = {
    "fee": "0.06%",
    "slippage": "0.01%",
    "funding": "0%",
    "maintenance": "0.4%",
    "ruin": "10%",
}


def rate(text):
    assert text.endswith("%"), text
    return float(text[:-1]) / 100


def in_atr(distance):
    return distance is not None and distance.endswith("atr")


class Market:
    """Times in seconds since 1970, and named columns, all as lists."""

    def __init__(self, seconds, columns):
        self.seconds = seconds
        self.columns = volatility_columns(columns) | columns


@dataclass(eq=False)
class Position:
    side: int
    entry_bar: int
    entry: float
    margin: float
    quantity: float
    entry_fee: float
    liquidation: float
    target: float
    stop: float
    stop_distance: float
    funding: float = 0.0
    ordered_out: str | None = None

    def fell_to(self, price, level):
        return price <= level if self.side > 0 else price >= level


class Simulation:
    """Trades the bars from `first` on. `bot` is a bot file, `account` its settings as typed."""

    def __init__(self, bot, account, market, first=0, delay=0, trade_through=False):
        self.bot = BOT_DEFAULTS | bot
        self.account, self.first = account, first
        self.delay, self.trade_through = delay, trade_through
        self.seconds, self.columns = market.seconds, market.columns
        self.rates = {name: rate(account.get(name, text)) for name, text in RATE_DEFAULTS.items()}
        maker_fee = account.get("maker_fee")
        self.rates["maker_fee"] = rate(maker_fee) if maker_fee else self.rates["fee"]
        self.start = self.balance = float(account.get("balance", 10_000))
        self.ruined = False
        self.positions, self.trades = [], []
        self.equity, self.balances_before = [], []
        bars, cycles = len(self.seconds) - first, account.get("cycles", 1)
        pieces, parts = (1, min(10, bars)) if cycles == "none" else (cycles, cycles)
        for piece in range(pieces):
            self.run_piece(first + piece * bars // pieces, first + (piece + 1) * bars // pieces)
        marks = [
            self.start,
            *(self.equity[(part + 1) * bars // parts - 1] for part in range(parts)),
        ]
        self.cycle_returns = [metrics.ratio(end - start, start) for start, end in pairwise(marks)]

    def run_piece(self, start, stop):
        order = 0
        for bar in range(start, stop):
            self.balances_before.append(self.balance)
            for position in list(self.positions):
                self.pay_funding(position, bar)
                self.exit_at_open(position, bar)
            if order and not self.ruined:
                self.enter(order, bar)
            for position in list(self.positions):
                self.exit_within(position, bar)
            close = self.columns["close"][bar]
            if bar == stop - 1:
                for position in list(self.positions):
                    self.settle(position, bar, close, "end")
            else:
                order = self.orders_at_close(bar)
            floating = [each.side * each.quantity * (close - each.entry) for each in self.positions]
            self.equity.append(self.balance + sum(floating))

    def pay_funding(self, position, bar):
        due = self.seconds[bar] // FUNDING_SECONDS - self.seconds[bar - 1] // FUNDING_SECONDS
        funding = self.rates["funding"]
        if "funding_rate" in self.columns:
            funding = self.columns["funding_rate"][bar]
        if not math.isnan(funding):
            value = position.side * position.quantity * self.columns["open"][bar]
            position.funding += due * funding * value

    def reached_target(self, position, price):
        if self.trade_through and math.isclose(price, position.target, rel_tol=1e-12):
            return False
        return position.fell_to(position.target, price)

    def exit_at_open(self, position, bar):
        price = self.columns["open"][bar]
        if position.fell_to(price, position.liquidation):
            self.settle(position, bar, position.liquidation, "liquidation")
        elif position.fell_to(price, position.stop):
            self.settle(position, bar, price, "stop")
        elif self.reached_target(position, price):
            self.settle(position, bar, price, "target")
        elif position.ordered_out:
            self.settle(position, bar, price, position.ordered_out)

    def exit_within(self, position, bar):
        opening = self.columns["open"][bar]
        worst, best = self.extremes(position, bar)
        if position.fell_to(position.stop, position.liquidation):
            if position.fell_to(worst, position.liquidation):
                return self.settle(position, bar, position.liquidation, "liquidation")
        elif position.fell_to(worst, position.stop):
            price = opening if position.fell_to(opening, position.stop) else position.stop
            return self.settle(position, bar, price, "stop")
        if self.reached_target(position, best):
            return self.settle(position, bar, position.target, "target")
        return None

    def extremes(self, position, bar):
        low, high = self.columns["low"][bar], self.columns["high"][bar]
        return (low, high) if position.side > 0 else (high, low)

    def distance(self, field, price, signal_bar):
        text = self.bot[field]
        if in_atr(text):
            return float(text[:-3]) * self.columns["atr_14"][signal_bar]
        return math.inf if text is None else rate(text) * price

    def share(self, signal_bar):
        close = self.columns["close"][signal_bar]
        stop_rate = self.distance("stop_loss", close, signal_bar) / close
        return sizing.share(
            self.bot["sizing"],
            rate(self.bot["size"]),
            start=self.start,
            profits=[trade["pnl"] for trade in self.trades],
            stop_loss_share=self.bot["leverage"] * stop_rate,
            at_signal=lambda name: self.columns[name][signal_bar],
        )

    def enter(self, side, bar):
        if self.balance <= 0:
            return
        leverage, fee = self.bot["leverage"], self.rates["fee"]
        entry = self.columns["open"][bar] * (1 + side * self.rates["slippage"])
        free = self.balance - sum(each.margin + each.entry_fee for each in self.positions)
        margin = min(self.share(bar - 1) * self.balance, free / (1 + leverage * fee))
        if margin < self.start * 0.0001:
            return
        quantity = margin * leverage / entry
        stop_distance = self.distance("stop_loss", entry, bar - 1)
        position = Position(
            side,
            bar,
            entry,
            margin,
            quantity,
            entry_fee=fee * quantity * entry,
            liquidation=entry * (1 - side / leverage) / (1 - side * self.rates["maintenance"]),
            target=entry + side * self.distance("take_profit", entry, bar - 1),
            stop=entry - side * stop_distance,
            stop_distance=stop_distance,
        )
        self.positions.append(position)

    def orders_at_close(self, bar):
        """Moves stops and orders positions out. Returns the side of the entry ordered, or 0."""
        bot, seen = self.bot, bar - self.delay
        side = signal(bot, self.columns, seen) if seen >= self.first else 0
        for position in self.positions:
            trailed = self.extremes(position, bar)[1] - position.side * position.stop_distance
            if bot["trailing"] and position.fell_to(position.stop, trailed):
                position.stop = trailed
            if bot["exit_on_opposite"] and side == -position.side:
                position.ordered_out = "signal"
            elif bot["max_bars"] and bar + 1 - position.entry_bar >= bot["max_bars"]:
                position.ordered_out = "timeout"
        needs_atr = in_atr(bot["take_profit"]) or in_atr(bot["stop_loss"])
        if needs_atr and not self.columns["atr_14"][bar] > 0:
            return 0
        staying = sum(position.ordered_out is None for position in self.positions)
        return side if staying < bot["max_positions"] else 0

    def settle(self, position, bar, price, reason):
        if reason not in ("target", "liquidation"):
            price *= 1 - position.side * self.rates["slippage"]
        fee = self.rates["maker_fee" if reason == "target" else "fee"] * position.quantity * price
        gain = position.side * position.quantity * (price - position.entry) - fee - position.funding
        if reason == "liquidation":
            gain = -position.margin
        pnl = max(gain, -position.margin) - position.entry_fee
        self.balance += pnl
        self.ruined |= self.balance < self.rates["ruin"] * self.start
        self.positions.remove(position)
        trade = {
            "side": "long" if position.side > 0 else "short",
            "entry_bar": position.entry_bar - self.first,
            "exit_bar": bar - self.first,
            "entry_price": position.entry,
            "exit_price": price,
            "quantity": position.quantity,
            "pnl": pnl,
            "reason": reason,
        }
        self.trades.append(trade)

    @property
    def metrics(self):
        start, equity = self.start, self.equity
        yearly = self.account.get("bars_per_year")
        yearly = yearly or metrics.bars_per_year(self.seconds[self.first :])
        return metrics.trade_metrics(self.trades) | {
            "total_pnl": self.balance - start,
            "final_balance": self.balance,
            "total_return": self.balance / start - 1,
            "max_drawdown": metrics.max_drawdown(start, equity),
            "sharpe_ratio": metrics.sharpe_ratio(start, equity, self.balances_before, yearly),
            "profitable_cycles": sum(change > 0 for change in self.cycle_returns),
            "worst_cycle_return": min(self.cycle_returns),
            "ruined": self.ruined,
        }
