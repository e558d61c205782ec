"""Trade books: every trade that an exit plan could make, worked out once for all of its bots.

A book has an entry for each signal bar and side. It remembers what `trace_trade` finds, so a bot
gets the same bits with a book as without.
"""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import scramble, times
from orchestrator.kernels.records import (
    Array,
    Float,
    Int8,
    Int32,
    at,
    local_record,
    or_none,
    record_type,
)
from orchestrator.kernels.trading.accounting import open_profit, work_out_pnl
from orchestrator.kernels.trading.curve import read_span
from orchestrator.kernels.trading.entries import TradeBars, admit_order
from orchestrator.kernels.trading.one_position import trace_trade
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.kernels.trading.structures import (
    PLAN_WORDS,
    POSITION,
    ROUTE,
    SPAN,
    Account,
    Further,
    Position,
    Span,
    Tape,
    Terms,
)
from orchestrator.kernels.trading.votes import may_order

# What a bot is to the sweep. Any higher key is the hash of an exit plan that a book can serve.
NOT_A_BOT, MANY_POSITIONS, OWN_EXITS, LEAST_PLAN_KEY = range(4)
_SPARE_BARS = 64  # The screen reads ahead without asking where the bars end.


class Trade:
    """What a position and its span need, whatever their size."""

    exit_price: Float
    funding_due: Float
    first_close: Float
    last_close: Float
    highest_close: Float
    lowest_close: Float
    moves: Float
    exit_bar: Int32
    ordered_out: Int8  # 1 if it was ordered out at the close before its exit bar
    reason: Int8


class Gain:
    """For a margin of 1."""

    pnl: Float
    squares: Float  # of each bar's change of equity


class Seam:
    """The changes of equity that share a bar when one trade opens as another leaves."""

    head: Float  # on the entry bar
    tail: Float  # on the exit bar
    entry_bar: Int32
    exit_bar: Int32


TRADE, GAIN, SEAM = map(record_type, (Trade, Gain, Seam))
LINK = np.dtype(np.int32)
ENTRY_BYTES = sum(kind.itemsize for kind in (TRADE, GAIN, SEAM, LINK))


class Shelf(NamedTuple):
    """Books end to end. The screen's parts stand apart, so that they fit a faster cache."""

    trades: Array
    gains: Array
    seams: Array
    links: Array  # 4 * `frees_at` + 2 * `ordered_out` + 1; for a dropped order, 4 * its bar
    entries: int  # of each book


_new_position, _new_route, _new_span = map(local_record, (POSITION, ROUTE, SPAN))


def book_entries(bars: int) -> int:
    return 2 * (bars + _SPARE_BARS)


@Kernel
def key_plans(index: int, bots: Array, words: Array, keys: Array, results: Array) -> None:
    """Also gives an id that is no bot its result."""
    bot, digest = at(bots, index), np.uint64(0)
    for word in range(PLAN_WORDS):
        digest = scramble(digest ^ words[index, word])
    key = max(np.int64(digest >> np.uint64(1)), LEAST_PLAN_KEY)
    if bot.exit_on_opposite:
        key = OWN_EXITS
    if bot.max_positions > 1:
        key = MANY_POSITIONS
    if bot.min_votes == 0:
        key, metrics = NOT_A_BOT, at(results, index)
        metrics.outcome, metrics.fitness_score, metrics.screened = NO_BOT, math.nan, False
    keys[index] = key


@Kernel
def mark_groups(index: int, order: Array, words: Array, keys: Array, begins: Array) -> None:
    """Where a run of one key begins in `order`. Plans are compared too, as hashes can collide."""
    row, earlier = at(order, index), at(order, max(index - 1, 0))
    differs = index == 0 or at(keys, row) != at(keys, earlier)
    for word in range(PLAN_WORDS):
        differs |= words[row, word] != words[earlier, word]
    begins[index] = differs


@Kernel
def fill_books(
    index: int, leaders: Array, bots: Array, tape: Tape, account: Account, shelf: Shelf
) -> None:
    """A thread for each entry. `leaders` has the row of one bot of each book."""
    book = int(np.int64(np.uint64(index) // np.uint64(shelf.entries)))
    entry = index - book * shelf.entries
    position, route, span = _new_position(), _new_route(), _new_span()
    position.side, position.entry_bar = 1.0 - 2 * (entry & 1), (entry >> 1) + 1
    bot, gain, seam = at(bots, at(leaders, book)), at(shelf.gains, index), at(shelf.seams, index)
    if (
        position.entry_bar < len(tape.bars)
        and may_order(tape.signals, or_none(tape.further), bot, entry >> 1, entry & 1)
        and admit_order(position, route, bot, tape, account)
    ):
        position.margin = 1.0
        trace_trade(position, route, bot, tape, account, None)
        read_span(span, tape, position.entry_bar + 0, position.exit_bar + 0)
        _remember(at(shelf.trades, index), position, span)
        _measure(gain, seam, position, span, account)
        shelf.links[index] = 2 * (position.frees_at + position.exit_bar) + 1
    else:
        shelf.links[index] = 4 * position.entry_bar


@shared
def _remember(trade: Trade, position: Position, span: Span) -> None:
    trade.exit_price, trade.funding_due = position.exit_price, position.funding_due
    trade.exit_bar, trade.reason = position.exit_bar, position.reason
    trade.ordered_out = position.exit_bar - position.frees_at
    trade.first_close, trade.last_close = span.first_close, span.last_close
    trade.highest_close, trade.lowest_close = span.highest_close, span.lowest_close
    trade.moves = span.moves


@shared
def follow_link(shelf: Shelf, book: int, signal: int, short: int) -> tuple[int, int, TradeBars]:
    """The signal's entry on the shelf, 1 if its order fills or else 0, and its trade's bars."""
    entry = book * shelf.entries + 2 * signal + short
    link = at(shelf.links, entry)
    return entry, link & 1, (signal + 1, link >> 2, (link + 2) >> 2)


@shared
def has_seams(bot: Terms, further: Further | None) -> bool:
    """Whether a position can be ordered out, and another enter on the bar that it left."""
    if further is None:
        return bot.max_bars > 0
    return ((bot.max_bars | bot.long_exit | bot.short_exit) != 0) & (bot.cooldown == 0)


@shared
def look_up_trade(position: Position, span: Span, shelf: Shelf, book: int) -> None:
    """In place of all that `trace_trade` does after `enter`."""
    entry = 2 * (position.entry_bar - 1) + int(position.side < 0)
    trade = at(shelf.trades, book * shelf.entries + entry)
    position.exit_price, position.funding_due = trade.exit_price, trade.funding_due
    position.exit_bar, position.reason = trade.exit_bar, trade.reason
    position.frees_at = trade.exit_bar - trade.ordered_out
    span.first, span.stop = position.entry_bar, trade.exit_bar
    span.first_close, span.last_close = trade.first_close, trade.last_close
    span.highest_close, span.lowest_close = trade.highest_close, trade.lowest_close
    span.moves = trade.moves


@shared
def _measure(gain: Gain, seam: Seam, position: Position, span: Span, account: Account) -> None:
    work_out_pnl(position, account)
    head, tail = position.pnl, 0.0
    if position.exit_bar > position.entry_bar:
        head = open_profit(position, span.first_close)
        tail = position.pnl - open_profit(position, span.last_close)
    between = times(times(position.quantity, span.moves), position.quantity)
    gain.pnl, gain.squares = position.pnl, times(head, head) + between + times(tail, tail)
    seam.head, seam.tail = head, tail
    seam.entry_bar, seam.exit_bar = position.entry_bar, position.exit_bar
