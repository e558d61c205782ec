"""One bot, one bar at a time, in the order of docs/bots.md."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from tests.reference import metrics, sizing
from tests.reference.account import Account, rate
from tests.reference.signals import level, outcomes, voted_sides
from tests.reference.volatility import volatility_columns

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
    "filters": [],
    "exit_rules": [],
    "entry": None,
    "break_even": None,
    "cooldown": 0,
    "max_entries_a_day": None,
    "timezone": "UTC",
    "warm_up_bars": 0,
}
COSTS = ("fee", "spread", "commission", "slippage", "funding", "swap", "interest")


def atr_of(distance):
    """The name of the ATR that a distance is measured in, if any."""
    if isinstance(distance, str) and "atr" in distance:
        return "atr" + (distance.partition("atr")[2] or "_14")
    return None


class Market:
    """Times in seconds since 1970, and named columns, all as lists."""

    def __init__(self, seconds, columns):
        self.seconds = seconds
        self.columns = volatility_columns(columns) | columns

    def has_sparse_funding(self):
        """Whether cells are filled only every 1, 2 or 4 hours, with empty bars between."""
        cells = zip(self.seconds, self.columns.get("funding_rate", ()), strict=False)
        filled = [second for second, cell in cells if not math.isnan(cell)]
        period = math.gcd(8 * 3600, *filled)
        steps = Counter(later - earlier for earlier, later in pairwise(self.seconds))
        return period in (3600, 7200, 14_400) and period > max(steps, key=steps.get, default=0)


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
    break_even: float
    inside: bool  # it filled after the open of its bar
    costs: Counter  # so far, by kind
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
        self.broker = Account(account, self.columns)
        self.pays_each_cell = "funding_interval" not in account and market.has_sparse_funding()
        self.start = self.balance = float(self.broker.settings["balance"])
        self.order = self.bot["entry"] and self.bot["entry"]["order"]
        distances = [self.bot[field] for field in ("take_profit", "stop_loss", "break_even")]
        self.atrs = list(filter(None, map(atr_of, distances)))
        self.zone = ZoneInfo(self.bot["timezone"])
        self.ruined, self.last_exit = False, -math.inf
        self.entries = Counter()  # by local day
        self.events = Counter()  # so that tests can tell that they reach the rare ones
        self.positions, self.trades = [], []
        self.equity, self.exposed_bars = [], 0
        self.run()

    def run(self):
        first = self.first
        bars, cycles = len(self.seconds) - first, self.account.get("cycles", 1)
        pieces, parts = (1, min(10, bars)) if cycles == "none" else (cycles, cycles)
        for piece in range(pieces):
            self.run_piece(first + piece * bars // pieces, first + (piece + 1) * bars // pieces)
        marks = [
            self.start,
            *(self.equity[(part + 1) * bars // parts - 1] for part in range(parts)),
        ]
        self.cycle_returns = [metrics.ratio(end - start, start) for start, end in pairwise(marks)]

    def run_piece(self, start, stop):
        orders = []
        for bar in range(start, stop):
            for position in list(self.positions):
                self.pay_funding(position, bar)
                self.pay_swap_and_interest(position, bar)
                self.exit_at_open(position, bar)
            if orders and not self.ruined and (fill := self.nearest_fill(orders, bar)):
                self.enter(self.sized(*fill, bar, self.free_balance))
            for position in list(self.positions):
                self.exit_within(position, bar)
            close = self.columns["close"][bar]
            if bar == stop - 1:
                for position in list(self.positions):
                    self.settle(position, bar, close, "end")
            else:
                self.check_cross_margin(bar, close)
                orders = self.orders_at_close(bar)
            self.equity.append(self.equity_at(close))
            self.exposed_bars += bool(self.positions)

    @property
    def free_balance(self):
        return self.balance - sum(each.margin + each.entry_fee for each in self.positions)

    @property
    def profits(self):
        return [trade["pnl"] for trade in self.trades]

    @property
    def may_owe(self):
        return self.broker.is_cross and bool(self.positions)

    def equity_at(self, price):
        floating = [each.side * each.quantity * (price - each.entry) for each in self.positions]
        return self.balance + sum(floating)

    def check_cross_margin(self, bar, close):
        value = sum(each.quantity * close for each in self.positions)
        excess = self.equity_at(close) - self.broker.rate("maintenance") * value
        if self.broker.is_cross and excess <= 1e-12 * self.balance:  # Less is rounding.
            self.events["several liquidated together"] += len(self.positions) > 1
            for position in list(self.positions):
                self.settle(position, bar, close, "liquidation")

    def pay_funding(self, position, bar):
        period = 3600 * int(self.account.get("funding_interval", "8h")[0])
        due = self.seconds[bar] // period - self.seconds[bar - 1] // period
        if self.pays_each_cell:
            due = 1
        funding = self.broker.rate("funding")
        if "funding_rate" in self.columns:
            funding = self.columns["funding_rate"][bar]
        if not math.isnan(funding):
            value = position.side * position.quantity * self.columns["open"][bar]
            position.costs["funding"] += due * funding * value

    def pay_swap_and_interest(self, position, bar):
        years = (self.seconds[bar] - self.seconds[bar - 1]) / metrics.SECONDS_A_YEAR
        swap = self.broker.rate("swap_long" if position.side > 0 else "swap_short")
        position.costs["swap"] += swap * years * position.quantity * self.columns["open"][bar]
        if position.side > 0:
            borrowed = position.quantity * position.entry - position.margin
            position.costs["interest"] += self.broker.rate("interest") * years * borrowed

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
            saw_open = not (position.inside and bar == position.entry_bar)
            is_gap = saw_open and position.fell_to(opening, position.stop)
            price = opening if is_gap else position.stop
            return self.settle(position, bar, price, "stop")
        if self.reached_target(position, best):
            return self.settle(position, bar, position.target, "target")
        return None

    def extremes(self, position, bar):
        low, high = self.columns["low"][bar], self.columns["high"][bar]
        worst, best = (low, high) if position.side > 0 else (high, low)
        if position.inside and bar == position.entry_bar and self.order == "limit":
            best = self.columns["close"][bar]
        return worst, best

    def level(self, field, side, close):
        """As the bot has it at this close."""
        seen = close - self.delay
        return level(self.bot[field], side, self.columns, seen) if seen >= self.first else math.nan

    def distance(self, field, price, signal_bar):
        text = self.bot[field]
        if text is None:
            return math.inf
        if atr := atr_of(text):
            return float(text.partition("atr")[0]) * self.columns[atr][signal_bar]
        return float(text[:-6]) if text.endswith("points") else rate(text) * price

    def away(self, field, side, way, price, signal_bar):
        """A target's or stop's price, and how far it lies from `price` towards `way`, +1 or -1."""
        if isinstance(self.bot[field], dict):
            fixed = self.level(field, side, signal_bar)
            return fixed, way * (fixed - price)
        distance = self.distance(field, price, signal_bar)
        return price + way * distance, distance

    def share(self, side, signal_bar):
        expected = self.columns["close"][signal_bar]
        if self.order and not self.is_past(side, expected, signal_bar):
            expected = self.level("entry", side, signal_bar)
        _, distance = self.away("stop_loss", side, -side, expected, signal_bar)
        lost = self.bot["leverage"] * distance / expected if 0 < distance < math.inf else 1
        return sizing.share(
            self.bot["sizing"],
            rate(self.bot["size"]),
            start=self.start,
            profits=self.profits,
            stop_loss_share=lost if self.broker.is_cross else min(lost, 1),
            at_signal=lambda name: self.columns[name][signal_bar],
        )

    def is_past(self, side, price, signal_bar):
        """Whether a price is at or past the level of the entry order."""
        wanted = self.level("entry", side, signal_bar)
        return price >= wanted if (side > 0) == (self.order == "stop") else price <= wanted

    def fill(self, side, bar):
        """The price at which an order fills, before slippage, or None if it lapses."""
        opening = self.columns["open"][bar]
        if self.order is None:
            return opening
        wanted = self.level("entry", side, bar - 1)
        extremes = [self.columns[name][bar] for name in ("low", "high")]
        if self.trade_through and self.order == "limit":
            extremes = [each for each in extremes if not math.isclose(each, wanted, rel_tol=1e-12)]
        if not any(self.is_past(side, each, bar - 1) for each in extremes):
            return None
        return opening if self.is_past(side, opening, bar - 1) else wanted

    def nearest_fill(self, sides, bar):
        """The side that is taken and its price, or None."""
        opening = self.columns["open"][bar]
        fills = [(self.fill(side, bar), side) for side in sides]
        fills = sorted((abs(price - opening), side, price) for price, side in fills if price)
        if len(fills) == 2:
            self.events["tie" if fills[0][0] == fills[1][0] else "both sides"] += 1
        if len(fills) == 1 or (fills and fills[0][0] < fills[1][0]):
            return fills[0][1:]
        return None

    def day_of(self, bar):
        return datetime.fromtimestamp(self.seconds[bar], self.zone).date()

    def is_past_the_days_limit(self, bar):
        limit = self.bot["max_entries_a_day"]
        return limit and self.entries[self.day_of(bar)] >= limit

    def sized(self, side, price, bar, free):
        """The position that a fill at this price would open, or None if the order is dropped."""
        if self.is_past_the_days_limit(bar):
            self.events["past the day's limit"] += 1
            return None
        if self.balance <= 0:
            return None
        leverage, broker = self.bot["leverage"], self.broker
        entry = price if self.order == "limit" else price * (1 + side * broker.rate("slippage"))
        target, gain = self.away("take_profit", side, side, entry, bar - 1)
        stop, stop_distance = self.away("stop_loss", side, -side, entry, bar - 1)
        if not (gain > 0 and stop_distance > 0):
            self.events["unsound level"] += 1
            return None
        largest = broker.largest_margin(free, leverage, bar, entry)
        margin = min(self.share(side, bar - 1) * self.balance, largest)
        if margin < self.start * 0.0001:
            return None
        quantity = broker.in_lots(margin * leverage / entry)
        if not quantity:
            self.events["under one lot"] += 1
            return None
        self.events["cut to leave its costs"] += margin == largest
        if broker.settings["lot_size"]:
            margin = quantity * entry / leverage
        costs = broker.fill_costs(quantity, bar, entry)
        liquidation = entry * (1 - side / leverage) / (1 - side * broker.rate("maintenance"))
        return Position(
            side,
            bar,
            entry,
            margin,
            quantity,
            entry_fee=sum(costs.values()),
            liquidation=-side * math.inf if broker.is_cross else liquidation,
            target=target,
            stop=stop,
            stop_distance=stop_distance,
            break_even=self.away("break_even", side, side, entry, bar - 1)[0],
            inside=price != self.columns["open"][bar],
            costs=Counter(costs | {"slippage": quantity * abs(entry - price)}),
        )

    def enter(self, position):
        if position:
            self.events[self.order, "inside" if position.inside else "at the open"] += 1
            self.entries[self.day_of(position.entry_bar)] += 1
            self.positions.append(position)

    def move_stop(self, position, bar):
        best = self.extremes(position, bar)[1]
        trailed = best - position.side * position.stop_distance
        if self.bot["trailing"] and position.fell_to(position.stop, trailed):
            position.stop = trailed
        is_far = position.fell_to(position.break_even, best)
        if is_far and not position.fell_to(position.entry, position.stop):
            position.stop = position.entry
            self.events["break-even"] += 1

    def said(self, field, side, close):
        """Whether each of a side's filters or exit rules holds, as the bot has it at this close."""
        seen = close - self.delay
        return outcomes(self.bot[field], side, self.columns, seen) if seen >= self.first else []

    def orders_at_close(self, bar):
        """Moves stops and orders positions out. Returns the sides on which an entry is ordered."""
        bot, seen = self.bot, bar - self.delay
        may_signal = seen >= max(self.first, bot["warm_up_bars"])
        voted = voted_sides(bot, self.columns, seen) if may_signal else []
        signal = sum(voted)
        for position in self.positions:
            self.move_stop(position, bar)
            if bot["exit_on_opposite"] and signal == -position.side:
                position.ordered_out = "signal"
            elif bot["exit_rules"] and any(self.said("exit_rules", position.side, bar)):
                position.ordered_out = "rule"
            elif bot["max_bars"] and bar + 1 - position.entry_bar >= bot["max_bars"]:
                position.ordered_out = "timeout"
        staying = sum(position.ordered_out is None for position in self.positions)
        if not voted or staying >= bot["max_positions"] or (not signal and self.order is None):
            return []
        if not all(self.columns[atr][bar] > 0 for atr in self.atrs):
            return []
        is_rested = bar - self.last_exit >= bot["cooldown"] and staying == len(self.positions)
        if bot["cooldown"] and not is_rested:
            self.events["cooling down"] += 1
            return []
        passing = [side for side in voted if all(self.said("filters", side, bar))]
        return [side for side in passing if not any(self.said("exit_rules", side, bar))]

    def settle(self, position, bar, price, reason):
        broker, costs, quantity = self.broker, position.costs, position.quantity
        if reason == "liquidation" and not broker.is_cross:
            gain = -position.margin
            costs["funding"] = costs["swap"] = costs["interest"] = 0.0
        else:
            if reason != "target":
                costs["slippage"] += quantity * price * broker.rate("slippage")
                price *= 1 - position.side * broker.rate("slippage")
            paid = broker.fill_costs(
                quantity, bar, price, "maker_fee" if reason == "target" else "fee"
            )
            costs.update(paid)
            funding = costs["funding"] + costs["swap"] + costs["interest"]
            gain = (
                position.side * quantity * (price - position.entry) - sum(paid.values()) - funding
            )
        pnl = (gain if broker.is_cross else max(gain, -position.margin)) - position.entry_fee
        self.positions.remove(position)
        self.balance, self.last_exit = self.balance + pnl, bar
        self.events["lost more than the balance"] += self.balance < -1e-9 * self.start
        if not self.may_owe:
            self.balance = max(self.balance, 0.0)
        self.ruined |= self.balance < broker.rate("ruin") * self.start
        trade = {
            "side": "long" if position.side > 0 else "short",
            "entry_bar": position.entry_bar - self.first,
            "exit_bar": bar - self.first,
            "entry_price": position.entry,
            "exit_price": price,
            "quantity": position.quantity,
            "pnl": pnl,
            "reason": reason,
            "margin": position.margin,
            "costs": {kind: costs[kind] for kind in COSTS},
        }
        self.trades.append(trade)

    @property
    def metrics(self):
        start, equity = self.start, self.equity
        yearly = self.account.get("bars_per_year")
        yearly = yearly or metrics.bars_per_year(self.seconds[self.first :])
        return {
            **metrics.trade_metrics(self.trades),
            **metrics.curve_metrics(start, equity, yearly),
            "total_pnl": self.balance - start,
            "final_balance": self.balance,
            "total_return": self.balance / start - 1,
            "exposure": self.exposed_bars / len(equity),
            "profitable_cycles": sum(change > 0 for change in self.cycle_returns),
            "worst_cycle_return": min(self.cycle_returns),
            "ruined": self.ruined,
        }
