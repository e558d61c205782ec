"""What the kernels of one account read and write.

The markets lie end to end in one `MarketArrays`, so a bar's number also tells its market. An
instant is a place among all the times at which a bar opens or closes, and a moment is
`instant * PHASES + phase`. A step is one of the equity curve's.
"""

from typing import Annotated, NamedTuple, get_type_hints

import numpy as np

from orchestrator.kernels.records import Array, Flag, Float, Int8, Int16, Int32, record_type
from orchestrator.kernels.trading.structures import Account, Ledger, Position

# The order of events at an instant: those of the bars that close there, then of those that open.
FILLS_KNOWN, EXITS_WITHIN, EXITS_AT_CLOSE, MARGIN_TEST, EXIT_ORDERS, ENTRY_ORDERS = range(6)
EXITS_AT_OPEN, ENTRIES = 6, 7
PHASES = 8
NO_END = 2**31 - 1  # an instant or a moment
NO_PRIORITY = -(2**63) + 1  # under every one
NOT_DUE = NO_END << 32
BUYS, SELLS = 1, 2  # bits of an order's sides


class BarTimes:
    opens: Int32  # instants
    closes: Int32
    step: Int32


class Queued:
    """A bar at whose close an entry can be ordered."""

    bar: Int32
    closes: Int32
    next_opens: Int32
    market: Int16
    opens_first: Flag  # No bar opens before its next, and none closes until then.
    has_atr: Flag


class Instant:
    first_queued: Int32  # of the bars that close here or later
    next_close: Int32  # the first instant from here on at which any bar closes
    step: Int32  # of the bars that open here


class Timeline(NamedTuple):
    bars: Array  # BarTimes
    instants: Array  # and one more, after the last
    # By their close, then by turnover and symbol: the order in which signals get places,
    # unless the bot has a priority.
    queue: Array
    signals: Array  # these two are the signal table and the levels again, in the order of `queue`
    priorities: Array  # as integers of the same order, with the turnover in row 0
    # Each market's last close at each step, from its first bar to its last. Both ends are padded.
    step_closes: Array
    step_offsets: Array  # [market]: where its step 0 would be among those
    # [step]: the first place in the queue of the bars that close there. Empty, unless all bars of
    # a step open together and close together.
    step_queues: Array
    accounts: Array  # [market]
    has_cross_margin: bool
    max_open: int


class Tile(NamedTuple):
    """What one launch covers. All devices take the same tiles, as sums depend on them."""

    is_first: bool
    stop: int  # a moment
    first_word: int  # of `Timeline.signals`
    stop_word: int
    first_step: int
    stop_step: int  # the first in which a bar is then still to close
    begun_steps: int  # those in which a bar has opened by then


class PlannedTrade:
    """What an exit plan makes of a signal, at any size. A CPU keeps these for the plan's bots."""

    key: Annotated[int, np.int64]  # the plan's number, times 2**32, plus its bar's and side's
    entry_price: Float
    exit_price: Float
    funding_due: Float
    stop_reading: Float
    worst_close: Float  # as `cross_margin` has it
    exit_bar: Int32
    exit_step: Int32
    exit_moment: Int32  # or that at which it is ordered out
    phase: Int8
    reason: Int8
    contested: Flag
    is_admitted: Flag


class Slot(Position):
    """An order that has a place, and then the position that it opens, if it fills."""

    due: Annotated[int, np.int64]  # its next event's moment, times 2**32, plus its `serial`
    stake: Float  # the money that its margin of 1 stands for
    reserved: Float  # margin and entry fee, in money
    other_side: Float  # likewise, for the side that an order on both will not take
    worst_excess: Float  # never above 0, or its excess over maintenance at any close
    serial: Int32  # counts the bot's orders, and then its entries
    queued: Int32  # its signal's place in the queue
    market: Int32
    starts: Int32  # the instant of its entry bar's open
    ends: Int32  # that of its exit bar's, once it is ordered out
    entry_step: Int32
    exit_step: Int32
    last_closed: Int32  # a bar of its market that has closed
    next_free: Int32
    sides: Int8
    # Unless another slot is due first, it needn't wait for the other orders of its close.
    enters_at_once: Flag
    is_filled: Flag


class SharedLedger(Ledger):
    """Its `cursor` is a place in the queue."""

    due: Annotated[int, np.int64]  # the least of all slots,
    soonest: Int32  # and its slot
    reserved: Float  # these two are sums over all slots
    worst_excess: Float
    reserved_error: Float  # what rounding has left out of `reserved`
    step_balance: Float  # these two at the last step that is in the sums
    step_positions: Int32
    last_settled: Int32  # the latest step in which a trade has left
    now: Int32  # a moment
    serial: Int32
    slots: Int32  # that have ever been used
    free: Int32  # the first of a list of free ones, which ends with `slots`
    places: Int32  # taken
    leaving: Int32  # positions that are ordered out, and so have none
    waiting: Int32  # in lockstep, orders that have a place but no bar yet
    positions: Int32  # open
    plan: Int32  # the same number for bots whose signals lead to the same trades
    checks_orders: Flag  # for more than a free place and an ATR
    needs_margin_tests: Flag  # which bots in lockstep don't get


class MarketCounts:
    """What a bot's limits for each market count."""

    places: Int32
    allowed: Int32  # the first close whose signal the cooldown and the day's limit let through
    day_end: Int32
    day_entries: Int32


class StepChanges:
    balance: Float
    has_balance: Int32
    positions: Int32  # entries less exits


class Workspace(NamedTuple):
    """Of some bots, each after the other. All but ledgers, slots and votes start as zeros."""

    rows: Array  # their places in the batch
    plans: Array
    trade_cache: Array  # PlannedTrade; empty on a GPU, whose threads would race for it
    ledgers: Array
    slots: Array
    counts: Array
    # These three are for one tile. Bots that take their turns and leave nothing in them can share.
    votes: Array  # [bot, side, word]
    profits: Array  # open profit at each step
    changes: Array
    crowded_out: Array  # for each row of the batch, a flag a bar; empty unless they are recorded
    slots_a_bot: int
    steps_a_bot: int


class BotState(NamedTuple):
    """One bot's part of the workspace."""

    slots: Array
    counts: Array
    buys: Array
    sells: Array
    profits: Array
    changes: Array
    crowded_out: Array


BAR_TIMES, QUEUED, INSTANT = map(record_type, (BarTimes, Queued, Instant))
PLANNED_TRADE, SLOT, SHARED_LEDGER = map(record_type, (PlannedTrade, Slot, SharedLedger))
MARKET_COUNTS, STEP_CHANGES = map(record_type, (MarketCounts, StepChanges))
ACCOUNT = np.dtype(list(get_type_hints(Account).items()), align=True)
