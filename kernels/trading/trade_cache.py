"""Trade caches: the summary of every trade that an exit plan could make, for all of its bots.

A trade cache has an entry for each signal bar and side: twice the bar, and one more for a short.
"""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import scramble, wrapping_product
from orchestrator.kernels.records import Array, at, copy_record, local_record, or_none
from orchestrator.kernels.trading.accounting import open_ledger, signal_of
from orchestrator.kernels.trading.costs import affordable, half_spread, margin_leaving
from orchestrator.kernels.trading.cross_margin import liquidate_if_due
from orchestrator.kernels.trading.entries import TradeBars, admit_order
from orchestrator.kernels.trading.one_position import trace_trade
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.kernels.trading.sizing import PLAIN_SIZING, margin_share
from orchestrator.kernels.trading.structures import (
    EXIT_SEARCH,
    LEDGER,
    MAX_RULES,
    NEVER,
    PLAN_WORDS,
    POSITION,
    WHOLE,
    Account,
    ExitPlan,
    MarketArrays,
    Position,
    Sweep,
)
from orchestrator.kernels.trading.summaries import (
    BAR_SUMS,
    GAIN,
    SUMMARY_PARTS,
    BarSums,
    Summaries,
    Trade,
    find_trough,
    may_share_bars,
    sum_bars,
    summarise,
)
from orchestrator.kernels.trading.votes import may_order

# What a bot is to the sweep. Any higher key is the hash of a plan that a cache can serve. From
# SIZED on, a trade's share of the balance depends on the past, as with sizing rules or whole lots,
# so the bots share exits but not always returns.
# The lowest bits only sort like bots next to each other, within their kind or plan.
_LIKENESS_BITS = 6
NOT_A_BOT, MANY_POSITIONS, OWN_EXITS, LEAST_PLAN_KEY = (kind << _LIKENESS_BITS for kind in range(4))
SIZED = 2**62
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SPARE_BARS = 64  # A bot reads ahead without asking where the bars end.

LINK = np.dtype(np.int32)
ENTRY_BYTES = sum(kind.itemsize for kind in (*SUMMARY_PARTS, GAIN, BAR_SUMS, LINK))


class TradeCaches(NamedTuple):
    """Trade caches end to end."""

    summaries: Summaries
    gains: Array  # copied from them, so that the processor's cache holds more
    bar_sums: Array  # empty, unless the plans are SIZED
    links: Array  # 4 * `frees_at` + 2 * `ordered_out` + 1; for a dropped order, 4 * its bar
    entries: int  # of each trade cache


_new_position, _new_search, _new_sums = map(local_record, (POSITION, EXIT_SEARCH, BAR_SUMS))
_new_ledger = local_record(LEDGER)


def cache_entries(bars: int) -> int:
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
    index: int,
    bots: Array,
    words: Array,
    keys: Array,
    results: Array,
    by_rules: bool,
    all_sized: bool,
) -> None:
    """Also gives an id that is no bot its result."""
    bot, digest = at(bots, index), digest_words(words, index, PLAN_WORDS)
    key = max(int(np.int64(digest >> np.uint64(2))), LEAST_PLAN_KEY)
    key &= -1 << _LIKENESS_BITS
    key += SIZED * int((bot.sizing != PLAIN_SIZING) | all_sized)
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
def fill_caches(
    index: int,
    representatives: Array,
    bots: Array,
    market: MarketArrays,
    account: Account,
    caches: TradeCaches,
    with_troughs: bool,
) -> None:
    """A thread for each entry. `representatives` has the row of one bot of each trade cache.

    Trades have the size that a bot without a past would give them.
    """
    slot = int(np.int64(np.uint64(index) // np.uint64(caches.entries)))
    signal, bot = index - slot * caches.entries, at(bots, at(representatives, slot))
    position, search, sums, ledger = _new_position(), _new_search(), _new_sums(), _new_ledger()
    position.side, position.entry_bar = 1.0 - 2 * (signal & 1), (signal >> 1) + 1
    if (
        position.entry_bar < len(market.bars)
        and may_order(market.signals, or_none(market.extended), bot, signal >> 1, signal & 1)
        and admit_order(position, search, bot, market, account)
    ):
        open_ledger(ledger, market, account, 0, WHOLE)
        share = margin_share(position, search, bot, ledger, market, account)
        position.margin = min(share, affordable(1.0, position, bot, account))
        trace_trade(position, search, bot, market, account, None)
        if not len(caches.bar_sums):  # A SIZED plan's bots each test their own size.
            liquidate_if_due(position, bot, market, account)
        trade = Trade(caches.summaries, index, signal)
        sum_bars(sums, position, market, WHOLE)
        summarise(trade, position, sums, account, may_share_bars(bot, or_none(market.extended)))
        copy_record(at(caches.gains, index), at(caches.summaries.main, index))
        if len(caches.bar_sums):
            copy_record(at(caches.bar_sums, index), sums)
        if with_troughs:
            find_trough(trade, bot, market)
        caches.links[index] = 2 * (position.frees_at + position.exit_bar) + 1
    else:
        caches.links[index] = 4 * position.entry_bar


@shared
def follow_link(caches: TradeCaches, entry: int, signal_bar: int) -> tuple[int, TradeBars]:
    """1 if the signal's order fills or else 0, and its trade's bars."""
    link = at(caches.links, entry)
    return link & 1, (signal_bar + 1, link >> 2, (link + 2) >> 2)


@shared
def plain_share(plan: ExitPlan, account: Account) -> float:
    """Unless its plan is SIZED, a bot that cannot put this up never trades again."""
    return min(plan.base_share, margin_leaving(1.0, plan.leverage, account.fee))


@shared
def look_up_trade(
    position: Position,
    sums: BarSums,
    plan: ExitPlan,
    caches: TradeCaches,
    slot: int,
    sweep: Sweep,
    depth: int,
) -> None:
    """For a SIZED plan: give a position its exit, and its sums too if it has the cached size."""
    (market, account, _, _), entry = sweep, slot * caches.entries + signal_of(position)
    summary, fill = at(caches.summaries.main, entry), at(caches.summaries.fills, entry)
    position.exit_price, position.funding_due = fill.exit_price, fill.funding_due
    position.exit_bar, position.reason = summary.exit_bar, summary.reason
    position.frees_at = summary.exit_bar - summary.ordered_out
    position.exit_spread = half_spread(market, position.exit_bar + 0)
    if liquidate_if_due(position, plan, market, account) | (fill.margin != position.margin):
        sum_bars(sums, position, market, depth)
    else:
        copy_record(sums, at(caches.bar_sums, entry))
