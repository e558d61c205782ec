"""A trade as a summary that is free of the balance, and a bot's metrics as a fold over those.

A bot of one position stakes a share of its balance, so its equity during a trade is that balance
times a curve which starts at 1. Every path makes its summaries and adds them up here, so a bot has
the same bits whether a summary was made for it alone or comes from a book.
"""

import math
from typing import NamedTuple

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import (
    Array,
    Float,
    Int8,
    Int32,
    at,
    copy_record,
    or_none,
    record_type,
)
from orchestrator.kernels.trading.accounting import (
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
    walk_span,
)
from orchestrator.kernels.trading.structures import (
    Account,
    ExitPlan,
    Further,
    Journal,
    Ledger,
    Position,
    Tape,
)
from orchestrator.kernels.trading.vectors import choose


class Gain:
    """All that ranking by returns needs."""

    pnl: Float
    returns: Float  # these three as in the ledger
    squares: Float
    downside: Float


class Course:
    """How its equity went. With seams, the close of the exit bar is no part of it."""

    low: Float
    high: Float
    # The lowest equity over the trade's own peak so far. It seldom matters and is dear to find, so
    # until then this holds minus a bound from below.
    dip: Float
    exit_bar: Int32
    ordered_out: Int8  # 1 if it was ordered out at the close before its exit bar
    reason: Int8


class Seam:
    """The returns of a trade's end bars, which it may share with the trades before and after."""

    head: Float  # on the entry bar
    tail: Float  # on the exit bar, if that is another


class Fill:
    margin: Float
    entry_price: Float
    exit_price: Float
    funding_due: Float


class Summaries(NamedTuple):
    """An array for each part, so that a pass over a book loads only those that it reads."""

    gains: Array
    courses: Array
    seams: Array
    fills: Array


class Trade(NamedTuple):
    summaries: Summaries
    entry: int  # of its summary
    signal: int  # twice the bar, and one more for a short


SUMMARY_PARTS = tuple(map(record_type, (Gain, Course, Seam, Fill)))


@shared
def has_seams(plan: ExitPlan, further: Further | None) -> bool:
    """Whether a position can be ordered out, and another enter on the bar that it left."""
    is_ordered_out = plan.max_bars | plan.exit_on_opposite
    if further is None:
        return is_ordered_out != 0
    return (is_ordered_out | plan.long_exit | plan.short_exit) != 0


@shared
def summarise(
    trade: Trade, position: Position, plan: ExitPlan, tape: Tape, account: Account
) -> None:
    """For a position that has its exit, and is sized as if the balance were 1."""
    (gains, courses, seams, fills), entry, _ = trade
    gain, course = at(gains, entry), at(courses, entry)
    seam, fill = at(seams, entry), at(fills, entry)
    work_out_pnl(position, account)
    # A margin and its fee can add up to a rounding more than the balance that paid for them.
    pnl, first, stop = max(position.pnl, -1.0), position.entry_bar + 0, position.exit_bar + 0
    head, tail, returns, squares, downside, low, high = pnl, 0.0, 0.0, 0.0, 0.0, 1 + pnl, 1 + pnl
    if stop > first:
        span = Span(first, stop, times(position.side, position.quantity), position.entry_price, 1.0)
        returns, squares, downside, low, high = walk_span(span, tape)
        head = open_profit(position, at(tape.close, first))
        last = open_profit(position, at(tape.close, stop - 1))
        tail = (pnl - last) / (1.0 + last)
    if not has_seams(plan, or_none(tape.further)):
        on_entry, on_exit = times(head, head), times(tail, tail)
        returns, squares = returns + (head + tail), squares + (on_entry + on_exit)
        downside += choose(head < 0, on_entry, 0.0) + choose(tail < 0, on_exit, 0.0)
        low, high = min(low, 1.0 + pnl), max(high, 1.0 + pnl)
    gain.pnl, gain.returns, gain.squares, gain.downside = pnl, returns, squares, downside
    course.low, course.high, course.dip = low, high, -low / high
    course.exit_bar, course.reason = position.exit_bar, position.reason
    course.ordered_out = position.exit_bar - position.frees_at
    seam.head, seam.tail = head, tail
    fill.margin, fill.entry_price = position.margin, position.entry_price
    fill.exit_price, fill.funding_due = position.exit_price, position.funding_due


@shared
def copy_summary(target: Trade, source: Trade) -> None:
    (ours, place, _), (theirs, entry, _) = target, source
    copy_record(at(ours.gains, place), at(theirs.gains, entry))
    copy_record(at(ours.courses, place), at(theirs.courses, entry))
    copy_record(at(ours.seams, place), at(theirs.seams, entry))
    copy_record(at(ours.fills, place), at(theirs.fills, entry))


@shared
def _span_of(trade: Trade, plan: ExitPlan) -> Span:
    summaries, entry, signal = trade
    fill, exit_bar = at(summaries.fills, entry), at(summaries.courses, entry).exit_bar + 0
    quantity = times(times(fill.margin, plan.leverage) / fill.entry_price, 1.0 - 2 * (signal & 1))
    return Span((signal >> 1) + 1, exit_bar, quantity, fill.entry_price, 1.0)


@shared
def find_dip(trade: Trade, plan: ExitPlan, tape: Tape) -> None:
    span, dip = _span_of(trade, plan), 1.0
    if span.stop > span.first:
        peak, dip = follow_drawdown(span, tape, equity_at(span, at(tape.close, span.first)), dip)
        if not has_seams(plan, or_none(tape.further)):
            dip = min(dip, (1.0 + at(trade.summaries.gains, trade.entry).pnl) / peak)
    at(trade.summaries.courses, trade.entry).dip = dip


@shared
def add_gain(ledger: Ledger, gain: Gain) -> None:
    """The last step of each trade, as those below read the balance from before it."""
    ledger.balance = times(ledger.balance, 1.0 + gain.pnl)
    ledger.returns += gain.returns
    ledger.squares += gain.squares
    ledger.downside += gain.downside
    ledger.trades += 1


@shared
def join_seam(ledger: Ledger, seam: Seam, entry_bar: int, exit_bar: int) -> None:
    """For a plan that `has_seams`. A bar that two trades share has one return."""
    is_shared, tail, head = entry_bar == ledger.last_exit, ledger.tail, seam.head
    add_return(ledger, choose(is_shared, 0.0, tail))
    add_return(ledger, choose(is_shared, tail + head + times(tail, head), head))
    ledger.tail, ledger.last_exit = seam.tail, exit_bar


@shared
def add_drawdown(ledger: Ledger, trade: Trade, plan: ExitPlan, tape: Tape, seams: bool) -> None:
    """Before `join_seam`."""
    course, balance = at(trade.summaries.courses, trade.entry), ledger.balance
    if seams:
        is_shared = (trade.signal >> 1) + 1 == ledger.last_exit
        mark_equity(ledger, choose(is_shared, ledger.peak, balance))
    high = times(balance, course.high)
    ledger.trough = min(ledger.trough, times(balance, course.low) / ledger.peak)
    # One test, as the processor could not guess the new peaks.
    if choose(high > ledger.peak, abs(course.dip), math.inf) < ledger.trough:
        if course.dip < 0:
            find_dip(trade, plan, tape)
        ledger.trough = min(ledger.trough, course.dip)
    ledger.peak = max(ledger.peak, high)


@shared
def add_whole_trade(
    ledger: Ledger, trade: Trade, plan: ExitPlan, tape: Tape, journal: Journal, seams: bool
) -> None:
    summaries, entry, signal = trade
    gain, course = at(summaries.gains, entry), at(summaries.courses, entry)
    entry_bar, exit_bar = (signal >> 1) + 1, course.exit_bar + 0
    while ledger.cycle_end < exit_bar:
        growth = equity_at(_span_of(trade, plan), at(tape.close, ledger.cycle_end))
        growth = choose(ledger.cycle_end >= entry_bar, growth, 1.0)
        close_cycle(ledger, times(ledger.balance, growth), tape, journal)
    count_trade(ledger, times(ledger.balance, gain.pnl), signal, exit_bar, course.reason + 0)
    ledger.bars_held += exit_bar - entry_bar
    add_drawdown(ledger, trade, plan, tape, seams)
    if seams:
        join_seam(ledger, at(summaries.seams, entry), entry_bar, exit_bar)
    add_gain(ledger, gain)
