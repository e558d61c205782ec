"""One bot on several markets from one account, by the clock, as docs/baskets.md has it."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate, pairwise

from tests.reference import metrics
from tests.reference.signals import NAMES
from tests.reference.simulator import Simulation


def of_the_account(name):
    return property(
        lambda self: getattr(self.shared, name), lambda self, new: setattr(self.shared, name, new)
    )


class Member(Simulation):
    """A market's own rules and costs. Its money is the account's."""

    balance, ruined, profits = map(of_the_account, ("balance", "ruined", "profits"))

    def __init__(self, shared, symbol, *arguments):
        self.shared, self.symbol, self.crowded_out = shared, symbol, []
        super().__init__(*arguments)

    def run(self):
        """The account runs all of its markets together."""

    @property
    def may_owe(self):
        return self.shared.has_cross_margin and bool(self.shared.held)

    def settle(self, position, bar, price, reason):
        shared, before = self.shared, self.balance
        shared.held.remove((self, position))
        super().settle(position, bar, price, reason)
        shared.profits.append(self.trades[-1]["pnl"])
        shared.closed.append((self, position, bar, (self.balance, -before)))

    def has_readings(self, side, bar):
        """Whether no level that an order reads at this close is missing."""
        fields = [name for name in ("entry", "take_profit", "stop_loss") if self.has_levels(name)]
        return not any(math.isnan(self.level(name, side, bar)) for name in fields)

    def has_levels(self, name):
        return isinstance(self.bot[name], dict)

    def turnover(self, bar):
        volume = self.columns["volume"][bar] if "volume" in self.columns else 0.0
        return 0.0 if math.isnan(volume) else volume * self.columns["close"][bar]

    def priority(self, side, bar):
        written = self.bot.get("priority")
        written = written if isinstance(written, dict) else dict.fromkeys(NAMES.values(), written)
        if (column := written.get(NAMES[side])) is None:
            return self.turnover(bar)
        return (
            self.columns[column][bar - self.delay] if bar - self.delay >= self.first else math.nan
        )


@dataclass(eq=False)
class Order:
    member: Member
    bar: int  # on which it may fill
    sides: list
    reserved: float = 0.0
    positions: list = field(default_factory=list)  # the one that it has opened

    @property
    def opens(self):
        return self.member.seconds[self.bar]

    @property
    def standing(self):
        """Whether a position of its own, open or closed, has not taken over its place."""
        return not self.positions


class SharedSimulation:
    """`markets` maps each symbol to its bars, its settings and its first traded bar.

    `steps` are the times at which the curve's steps start, and bars last `length` seconds.
    """

    def __init__(self, bot, account, markets, steps, length, delay=0, trade_through=False):
        self.account, self.steps, self.length = account, steps, length
        self.members = [
            Member(self, symbol, bot, account | own, market, first, delay, trade_through)
            for symbol, (market, own, first) in sorted(markets.items())
        ]
        self.start, self.max_open = self.balance, account["max_open"]
        self.has_cross_margin = any(each.broker.is_cross for each in self.members)
        self.held, self.orders = [], []  # oldest first
        self.profits, self.closed, self.called = [], [], set()
        self.events, self.most_open = Counter(), 0

        cycles = account.get("cycles", 1)
        parts = min(10, len(steps)) if cycles == "none" else cycles
        ends = [(part + 1) * len(steps) // parts - 1 for part in range(parts)]
        self.closing_steps = ends[-1:] if cycles == "none" else ends
        self.run()
        self.equity = self.equity_curve()
        marks = [self.start, *(self.equity[end] for end in ends)]
        self.cycle_returns = [metrics.ratio(end - start, start) for start, end in pairwise(marks)]

    def step_of(self, member, bar):
        return bisect_right(self.steps, member.seconds[bar]) - 1

    def closes_at(self, member, bar):
        return min([member.seconds[bar] + self.length, *member.seconds[bar + 1 : bar + 2]])

    def is_last(self, member, bar):
        """Of its market, in a cycle."""
        if bar + 1 == len(member.seconds):
            return True
        now, later = self.step_of(member, bar), self.step_of(member, bar + 1)
        return any(now <= end < later for end in self.closing_steps)

    def run(self):
        opening, closing = defaultdict(dict), defaultdict(dict)
        for member in self.members:
            for bar in range(member.first, len(member.seconds)):
                opening[member.seconds[bar]][member] = bar
                closing[self.closes_at(member, bar)][member] = bar
        last_closed = {}
        for time in sorted({*opening, *closing}):
            if bars := closing[time]:
                last_closed |= bars
                self.close_bars(bars)
                self.check_cross_margin(bars, last_closed)
                self.give_places(bars)
            self.open_bars(opening[time])
            self.most_open = max(self.most_open, len(self.held))

    def held_on(self, bars):
        return [(member, each, bars[member]) for member, each in self.held if member in bars]

    def open_bars(self, bars):
        for member, position, bar in self.held_on(bars):
            member.pay_funding(position, bar)
            member.pay_swap_and_interest(position, bar)
            member.exit_at_open(position, bar)
        for order in self.orders:
            if bars.get(order.member) == order.bar and not self.ruined:
                self.work(order)

    def work(self, order):
        member, bar, free = order.member, order.bar, self.free_balance()
        for side in order.sides:
            price = member.columns["open"][bar]
            if member.order and not member.is_past(side, price, bar - 1):
                price = member.level("entry", side, bar - 1)
            if position := member.sized(side, price, bar, free):
                order.reserved = max(order.reserved, position.margin + position.entry_fee)
        fill = member.nearest_fill(member.wanted, bar)
        if fill and fill[0] in order.sides and (position := member.sized(*fill, bar, free)):
            member.enter(position)
            order.positions.append(position)
            self.held.append((member, position))
        self.events["lapsed with margin held"] += order.standing and order.reserved > 0

    def free_balance(self):
        new = [position for order in self.orders for position in order.positions]
        older = [each.margin + each.entry_fee for _, each in self.held if each not in new]
        return self.balance - sum(older) - sum(order.reserved for order in self.orders)

    def close_bars(self, bars):
        self.orders = [order for order in self.orders if bars.get(order.member) != order.bar]
        for member, position, bar in self.held_on(bars):
            member.exit_within(position, bar)
        for member, position, bar in self.held_on(bars):
            if self.is_last(member, bar):
                member.settle(position, bar, member.columns["close"][bar], "end")
            elif position in self.called:
                self.events["liquidated at its next close"] += 1
                member.settle(position, bar, member.columns["close"][bar], "liquidation")

    def check_cross_margin(self, bars, last_closed):
        excess = self.balance
        for member, each in self.held:
            if (bar := last_closed[member]) >= each.entry_bar:
                close = member.columns["close"][bar]
                excess += each.side * each.quantity * (close - each.entry)
                excess -= member.broker.rate("maintenance") * each.quantity * close
        if excess <= 1e-12 * self.balance:
            self.called |= {each for member, each in self.held if member.broker.is_cross}
            for member, position, bar in self.held_on(bars):
                if position in self.called:
                    member.settle(position, bar, member.columns["close"][bar], "liquidation")

    def give_places(self, bars):
        asking = []
        for member, bar in bars.items():
            if self.is_last(member, bar):
                continue
            member.wanted, member.next_open = member.orders_at_close(bar), member.seconds[bar + 1]
            sides = [side for side in member.wanted if member.has_readings(side, bar)]
            if sides and not self.ruined and not member.is_past_the_days_limit(bar + 1):
                asking.append(Order(member, bar + 1, sides))
        for order in sorted(asking, key=precedence):
            if self.has_room(order):
                self.orders.append(order)
            else:
                order.member.crowded_out.append(order.bar - 1 - order.member.first)

    def has_room(self, order):
        """Whether no more than `max_open` can be open at any time, were all orders to fill."""
        starts = [each.opens for each in (*self.orders, order) if each.standing]
        ends = [member.next_open if each.ordered_out else math.inf for member, each in self.held]
        counts = [
            sum(start <= time for start in starts) + sum(time < end for end in ends)
            for time in starts
        ]
        staying = len(starts) + ends.count(math.inf)
        self.events["waits for a closed market"] += staying <= self.max_open < max(counts)
        return max(counts) <= self.max_open

    def equity_curve(self):
        """A trade counts in the steps of its own bars, at its market's last close."""
        settled, floating = [[] for _ in self.steps], [0.0] * len(self.steps)
        for member, position, exit_bar, gain in self.closed:
            settled[self.step_of(member, exit_bar)] += gain
            for bar in range(position.entry_bar, exit_bar):
                move = member.columns["close"][bar] - position.entry
                for step in range(self.step_of(member, bar), self.step_of(member, bar + 1)):
                    floating[step] += position.side * position.quantity * move
        changes = (sum(map(Fraction, each)) for each in settled)
        balances = list(accumulate(changes, initial=Fraction(self.start)))[1:]
        return [float(balance) + profit for balance, profit in zip(balances, floating, strict=True)]

    @property
    def trades(self):
        """In the order in which they were settled."""
        own = {member: iter(member.trades) for member in self.members}
        return [{"symbol": member.symbol, **next(own[member])} for member, *_ in self.closed]

    @property
    def metrics(self):
        start, exposed = self.start, set()
        for member, position, exit_bar, _ in self.closed:
            steps = (self.step_of(member, bar) for bar in (position.entry_bar, exit_bar))
            exposed.update(range(*steps))
        yearly = self.account.get("bars_per_year") or metrics.bars_per_year(self.steps)
        return {
            **metrics.trade_metrics(self.trades),
            **metrics.curve_metrics(start, self.equity, yearly),
            "total_pnl": self.balance - start,
            "final_balance": self.balance,
            "total_return": self.balance / start - 1,
            "exposure": len(exposed) / len(self.steps),
            "profitable_cycles": sum(change > 0 for change in self.cycle_returns),
            "worst_cycle_return": min(self.cycle_returns),
            "ruined": self.ruined,
        }


def precedence(order):
    member, close = order.member, order.bar - 1
    priorities = [member.priority(side, close) for side in order.sides]
    known = [each for each in priorities if not math.isnan(each)]
    return not known, -max(known, default=0.0), -member.turnover(close), member.symbol
