"""A trade as a summary that is free of the balance, and a bot's metrics as a fold over those.

A bot of one position puts up a share of its balance, so its equity during a trade is that balance
times a curve which starts at 1. Every path makes its summaries and adds them up here, so a bot has
the same bits whether a summary was made for it alone or comes from a trade cache.

Steps of plain arithmetic have no branches, so that a CPU can take them for several bots at once.
"""

from typing import NamedTuple

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import (
    Array,
    Float,
    Int8,
    Int32,
    at,
    or_none,
    record_type,
)
from orchestrator.kernels.trading.accounting import (
    add_pnl,
    close_cycle,
    count_trade,
    open_profit,
    work_out_pnl,
)
from orchestrator.kernels.trading.curve import (
    Span,
    add_return,
    equity_at,
    follow_drawdown,
    mark_equity,
    span_of,
    sum_span,
)
from orchestrator.kernels.trading.structures import (
    RISK,
    WHOLE,
    Account,
    ExitPlan,
    Extended,
    Journal,
    Ledger,
    MarketArrays,
    Position,
    Sweep,
)
from orchestrator.kernels.trading.vectors import choose, rarely


class Gain:
    """All that ranking by returns needs."""

    pnl: Float  # under cross margin, it may be below -1
    returns: Float  # as in the ledger
    squares: Float


class Summary(Gain):
    """One cache line."""

    downside: Float
    low: Float  # of its equity; without the exit bar's close if the next trade may share that bar
    high: Float
    # The lowest equity over the trade's own peak so far. It seldom matters and is dear to find, so
    # until then this holds minus a bound from below.
    trough: Float
    exit_bar: Int32
    ordered_out: Int8  # 1 if it was ordered out at the close before its exit bar
    reason: Int8


class EndBars:
    """The returns of a trade's end bars, which it may share with the trades before and after.

    Unless its plan `may_share_bars`, they count with its other bars, and these are 0.
    """

    entry_return: Float  # on the entry bar
    exit_return: Float  # on the exit bar, if that is another
    exit_bar: Int32


class Fill:
    margin: Float
    entry_price: Float
    exit_price: Float
    funding_due: Float


class BarSums:
    """What a trade's summary needs of its bars. The sums are of those between its end bars."""

    returns: Float
    squares: Float
    downside: Float
    lowest: Float  # these four are closes
    highest: Float
    first: Float
    last: Float


class Summaries(NamedTuple):
    """With the parts that few trades need in arrays of their own."""

    main: Array
    end_bars: Array
    fills: Array


class Trade(NamedTuple):
    summaries: Summaries
    entry: int  # of its summary
    signal: int  # twice the bar, and one more for a short


SUMMARY_PARTS = tuple(map(record_type, (Summary, EndBars, Fill)))
GAIN, BAR_SUMS = record_type(Gain), record_type(BarSums)


@shared
def may_share_bars(plan: ExitPlan, extended: Extended | None) -> bool:
    """Whether a position can be ordered out, and another enter on the bar that it left."""
    is_ordered_out = plan.max_bars | plan.exit_on_opposite
    if extended is None:
        return is_ordered_out != 0
    return (is_ordered_out | plan.long_exit | plan.short_exit) != 0


@shared
def sum_bars(sums: BarSums, position: Position, market: MarketArrays, depth: int) -> None:
    """For a position that has its exit bar, and is sized as if the balance were 1."""
    span = span_of(position)
    found = sum_span(span, market, depth)
    sums.returns, sums.squares, sums.downside, sums.lowest, sums.highest = found
    sums.first, sums.last = at(market.close, span.first), at(market.close, span.stop - 1)


@shared
def summarise(
    trade: Trade, position: Position, sums: BarSums, account: Account, shares_bars: bool
) -> None:
    summaries, entry, _ = trade
    summary = at(summaries.main, entry)
    ends, fill = at(summaries.end_bars, entry), at(summaries.fills, entry)
    work_out_pnl(position, account)
    # The account loses no more than it has. An isolated margin and its fee pass that by rounding.
    pnl, is_held = max(position.pnl, -1.0), position.exit_bar > position.entry_bar
    summary.pnl = position.pnl = choose(account.is_cross, position.pnl, pnl)
    last = open_profit(position, sums.last)
    entry_return = choose(is_held, open_profit(position, sums.first), pnl)
    exit_return = choose(is_held, (pnl - last) / (1.0 + last), 0.0)
    ends.entry_return = choose(shares_bars, entry_return, 0.0)
    ends.exit_return, ends.exit_bar = choose(shares_bars, exit_return, 0.0), position.exit_bar
    entry_return, exit_return = entry_return - ends.entry_return, exit_return - ends.exit_return
    on_entry, on_exit = times(entry_return, entry_return), times(exit_return, exit_return)
    summary.returns = sums.returns + (entry_return + exit_return)
    summary.squares = sums.squares + (on_entry + on_exit)
    summary.downside = sums.downside + (
        choose(entry_return < 0, on_entry, 0.0) + choose(exit_return < 0, on_exit, 0.0)
    )

    one = choose(is_held, open_profit(position, sums.lowest), pnl)
    other = choose(is_held, open_profit(position, sums.highest), pnl)
    end = choose(shares_bars, one, pnl)
    summary.low, summary.high = 1.0 + min(min(one, other), end), 1.0 + max(max(one, other), end)
    summary.trough = -summary.low / summary.high
    summary.exit_bar, summary.reason = position.exit_bar, position.reason
    summary.ordered_out = position.exit_bar - position.frees_at
    fill.margin, fill.entry_price = position.margin, position.entry_price
    fill.exit_price, fill.funding_due = position.exit_price, position.funding_due


@shared
def _growth(gain: Gain) -> float:
    return max(1.0 + gain.pnl, 0.0)


@shared
def _trade_span(trade: Trade, plan: ExitPlan) -> Span:
    summaries, entry, signal = trade
    fill, exit_bar = at(summaries.fills, entry), at(summaries.main, entry).exit_bar + 0
    quantity = times(times(fill.margin, plan.leverage) / fill.entry_price, 1.0 - 2 * (signal & 1))
    return Span((signal >> 1) + 1, exit_bar, quantity, fill.entry_price, 1.0)


@shared
def find_trough(trade: Trade, plan: ExitPlan, market: MarketArrays) -> None:
    span, trough = _trade_span(trade, plan), 1.0
    if span.stop > span.first:
        peak, trough = follow_drawdown(
            span, market, equity_at(span, at(market.close, span.first)), trough
        )
        if not may_share_bars(plan, or_none(market.extended)):
            trough = min(trough, _growth(at(trade.summaries.main, trade.entry)) / peak)
    at(trade.summaries.main, trade.entry).trough = trough


@shared
def pass_cycles(
    ledger: Ledger, trade: Trade, plan: ExitPlan, market: MarketArrays, journal: Journal
) -> None:
    """Close the cycles that end before the trade leaves."""
    while rarely(ledger.cycle_end < at(trade.summaries.main, trade.entry).exit_bar):
        span = _trade_span(trade, plan)
        growth = equity_at(span, at(market.close, ledger.cycle_end))
        growth = choose(ledger.cycle_end >= span.first, growth, 1.0)
        close_cycle(ledger, times(ledger.balance, growth), market, journal)


@shared
def add_own_drawdown(ledger: Ledger, trade: Trade, plan: ExitPlan, market: MarketArrays) -> None:
    """A drawdown from the trade's own peak counts only if that is a new peak of the account."""
    summary = at(trade.summaries.main, trade.entry)
    if (
        rarely(abs(summary.trough) < ledger.trough)
        and times(ledger.balance, summary.high) > ledger.peak
    ):
        if summary.trough < 0:
            find_trough(trade, plan, market)
        ledger.trough = min(ledger.trough, summary.trough)


@shared
def add_counts(ledger: Ledger, trade: Trade) -> None:
    """These read no balance, so a whole fold may add them before or after the rest."""
    summary, signal = at(trade.summaries.main, trade.entry), trade.signal
    count_trade(ledger, summary.pnl, signal, summary.exit_bar + 0, summary.reason + 0)
    ledger.bars_held += summary.exit_bar - (signal >> 1) - 1


@shared
def add_money(ledger: Ledger, trade: Trade) -> None:
    add_pnl(ledger, times(ledger.balance, at(trade.summaries.main, trade.entry).pnl))


@shared
def mark_last_exit(ledger: Ledger, trade: Trade) -> None:
    """The last trade's exit bar closed at the balance, unless this one entered on it."""
    was_flat = (ledger.exit_return != 0) & ((trade.signal >> 1) + 1 != ledger.last_exit)
    mark_equity(ledger, choose(was_flat, ledger.balance, ledger.peak))


@shared
def add_risk(ledger: Ledger, trade: Trade) -> None:
    summary = at(trade.summaries.main, trade.entry)
    ledger.trough = min(ledger.trough, times(ledger.balance, summary.low) / ledger.peak)
    ledger.peak = max(ledger.peak, times(ledger.balance, summary.high))
    ledger.downside += summary.downside


@shared
def join_shared_bar(ledger: Ledger, trade: Trade) -> None:
    """A bar that two trades share has one return."""
    ends, exit_return = at(trade.summaries.end_bars, trade.entry), ledger.exit_return
    is_shared = (trade.signal >> 1) + 1 == ledger.last_exit
    add_return(ledger, choose(is_shared, 0.0, exit_return))
    add_return(
        ledger,
        choose(
            is_shared,
            exit_return + ends.entry_return + times(exit_return, ends.entry_return),
            ends.entry_return,
        ),
    )
    ledger.exit_return, ledger.last_exit = ends.exit_return, ends.exit_bar


@shared
def add_gain(ledger: Ledger, gain: Gain) -> None:
    ledger.balance = times(ledger.balance, _growth(gain))
    ledger.returns += gain.returns
    ledger.squares += gain.squares
    ledger.trades += 1


@shared
def add_trade(
    ledger: Ledger, trade: Trade, plan: ExitPlan, sweep: Sweep, shares_bars: bool, depth: int
) -> None:
    """The fold's steps but `add_counts`, in order. Some matter only if trades may share a bar."""
    market, _, _, journal = sweep
    if depth == WHOLE:
        pass_cycles(ledger, trade, plan, market, journal)
        add_money(ledger, trade)
    if depth >= RISK:
        add_own_drawdown(ledger, trade, plan, market)
        if shares_bars:
            mark_last_exit(ledger, trade)
        add_risk(ledger, trade)
    if shares_bars:
        join_shared_bar(ledger, trade)
    add_gain(ledger, at(trade.summaries.main, trade.entry))
