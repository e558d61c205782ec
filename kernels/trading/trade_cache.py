"""Trade books: the summary of every trade that an exit plan could make, for all of its bots.

A book has an entry for each signal bar and side: twice the bar, and one more for a short.
"""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import scramble, wrapping_product
from orchestrator.kernels.records import Array, at, copy_record, local_record, or_none
from orchestrator.kernels.trading.accounting import (
    affordable,
    open_ledger,
    signal_of,
)
from orchestrator.kernels.trading.entries import TradeBars, admit_order
from orchestrator.kernels.trading.one_position import trace_trade
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.kernels.trading.sizing import PLAIN_SIZING, margin_share
from orchestrator.kernels.trading.structures import (
    LEDGER,
    MAX_RULES,
    NEVER,
    PLAN_WORDS,
    POSITION,
    ROUTE,
    WHOLE,
    Account,
    ExitPlan,
    Position,
    Tape,
)
from orchestrator.kernels.trading.summaries import (
    GAIN,
    SUMMARY_PARTS,
    WALK,
    Summaries,
    Trade,
    Walk,
    find_dip,
    has_seams,
    summarise,
    walk_trade,
)
from orchestrator.kernels.trading.votes import may_order

# What a bot is to the sweep. Any higher key is the hash of a plan that a book can serve. From
# SIZED on, the plan has sizing rules, so its bots share exits but not always returns.
# The lowest bits only sort like bots next to each other, within their kind or plan.
_LIKENESS_BITS = 6
NOT_A_BOT, MANY_POSITIONS, OWN_EXITS, LEAST_PLAN_KEY = (kind << _LIKENESS_BITS for kind in range(4))
SIZED = 2**62
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SPARE_BARS = 64  # A bot reads ahead without asking where the bars end.

LINK = np.dtype(np.int32)
ENTRY_BYTES = sum(kind.itemsize for kind in (*SUMMARY_PARTS, GAIN, WALK, LINK))


class Shelf(NamedTuple):
    """Books end to end."""

    summaries: Summaries
    gains: Array  # copied from them, so that they fit a faster cache
    walks: Array  # empty, unless the plans have sizing rules
    links: Array  # 4 * `frees_at` + 2 * `ordered_out` + 1; for a dropped order, 4 * its bar
    entries: int  # of each book


_new_position, _new_route, _new_walk = map(local_record, (POSITION, ROUTE, WALK))
_new_ledger = local_record(LEDGER)


def book_entries(bars: int) -> int:
    return 2 * (bars + _SPARE_BARS)


@shared
def digest_words(words: Array, row: int, count: int) -> np.uint64:
    digest = np.uint64(0)
    for word in range(count):
        bits = words[np.uint64(row), word]
        digest = wrapping_product(digest ^ bits ^ (bits >> np.uint64(32)), _MIXER)
    return scramble(digest)


@Kernel
def key_plans(
    index: int, bots: Array, words: Array, keys: Array, results: Array, by_rules: bool
) -> None:
    """Also gives an id that is no bot its result."""
    bot, digest = at(bots, index), digest_words(words, index, PLAN_WORDS)
    key = max(int(np.int64(digest >> np.uint64(2))), LEAST_PLAN_KEY)
    key &= -1 << _LIKENESS_BITS
    key += SIZED * int(bot.sizing != PLAIN_SIZING)
    if bot.exit_on_opposite:
        key = OWN_EXITS
    if bot.max_positions > 1:
        key = MANY_POSITIONS
    if bot.min_votes == 0:
        key, metrics = NOT_A_BOT, at(results, index)
        metrics.outcome, metrics.fitness_score, metrics.brief = NO_BOT, math.nan, False
    elif by_rules:
        rules = 0
        for slot in range(1, MAX_RULES):
            rules += int((bot.long_rows[slot] | bot.short_rows[slot]) != NEVER)
        key |= rules << 3 | int(bot.min_votes) - 1
    keys[index] = key


@Kernel
def mark_groups(index: int, order: Array, words: Array, keys: Array, begins: Array) -> None:
    """Where a run of one key begins in `order`. Plans are compared too, as hashes can collide."""
    row, earlier = np.uint64(at(order, index)), np.uint64(at(order, max(index - 1, 0)))
    differs = (keys[row] ^ keys[earlier]) >> _LIKENESS_BITS != 0
    for word in range(PLAN_WORDS):
        differs |= words[row, word] != words[earlier, word]
    begins[index] = differs


@Kernel
def fill_books(
    index: int,
    leaders: Array,
    bots: Array,
    tape: Tape,
    account: Account,
    shelf: Shelf,
    with_dips: bool,
) -> None:
    """A thread for each entry. `leaders` has the row of one bot of each book.

    Trades have the size that a bot without a past would give them.
    """
    book = int(np.int64(np.uint64(index) // np.uint64(shelf.entries)))
    signal, bot = index - book * shelf.entries, at(bots, at(leaders, book))
    position, route, walk, ledger = _new_position(), _new_route(), _new_walk(), _new_ledger()
    position.side, position.entry_bar = 1.0 - 2 * (signal & 1), (signal >> 1) + 1
    if (
        position.entry_bar < len(tape.bars)
        and may_order(tape.signals, or_none(tape.further), bot, signal >> 1, signal & 1)
        and admit_order(position, route, bot, tape, account)
    ):
        open_ledger(ledger, tape, account, 0, WHOLE)
        share = margin_share(position, route, bot, ledger, tape, account)
        position.margin = min(share, affordable(1.0, bot, account))
        trace_trade(position, route, bot, tape, account, None)
        trade = Trade(shelf.summaries, index, signal)
        walk_trade(walk, position, tape, WHOLE)
        summarise(trade, position, walk, account, has_seams(bot, or_none(tape.further)))
        copy_record(at(shelf.gains, index), at(shelf.summaries.main, index))
        if len(shelf.walks):
            copy_record(at(shelf.walks, index), walk)
        if with_dips:
            find_dip(trade, bot, tape)
        shelf.links[index] = 2 * (position.frees_at + position.exit_bar) + 1
    else:
        shelf.links[index] = 4 * position.entry_bar


@shared
def follow_link(shelf: Shelf, entry: int, signal_bar: int) -> tuple[int, TradeBars]:
    """1 if the signal's order fills or else 0, and its trade's bars."""
    link = at(shelf.links, entry)
    return link & 1, (signal_bar + 1, link >> 2, (link + 2) >> 2)


@shared
def plain_share(plan: ExitPlan, account: Account) -> float:
    """Without sizing rules, a bot that cannot stake this never trades again."""
    return min(plan.base_share, affordable(1.0, plan, account))


@shared
def look_up_trade(
    position: Position, walk: Walk, shelf: Shelf, book: int, tape: Tape, depth: int
) -> None:
    """For sizing rules: give a position its exit, and its walk too if it has the book's size."""
    entry = book * shelf.entries + signal_of(position)
    summary, fill = at(shelf.summaries.main, entry), at(shelf.summaries.fills, entry)
    position.exit_price, position.funding_due = fill.exit_price, fill.funding_due
    position.exit_bar, position.reason = summary.exit_bar, summary.reason
    position.frees_at = summary.exit_bar - summary.ordered_out
    if fill.margin == position.margin:
        copy_record(walk, at(shelf.walks, entry))
    else:
        walk_trade(walk, position, tape, depth)
