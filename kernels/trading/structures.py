"""What the trading kernels read and write."""

from typing import Annotated, NamedTuple

import numpy as np

from orchestrator.kernels.records import Array, Flag, Float, Hash, Int8, Int16, Int32, record_type

MAX_RULES = 8
MAX_POSITIONS = 100
NEVER = 0  # the row of the signal table that holds on no bar
BLOCK = 16  # bars, or blocks of bars, in one vector compare

REASONS = ("stop", "target", "liquidation", "signal", "timeout", "end", "rule")
STOP, TARGET, LIQUIDATION, SIGNAL, TIMEOUT, END, RULE = range(len(REASONS))

# What a distance is a multiple of: the entry price, `atr_14`, 1, or a row of `Extended.levels`.
# With AT_LEVEL, that row holds the price itself.
IN_PERCENT, IN_ATR, IN_POINTS, IN_ROW, AT_LEVEL = range(5)
STOP_ORDER, LIMIT_ORDER = 1, 2
FILLS, PREVAILS = 0, 2  # rows of `Extended.fills` for a long; a short's come next

# The order of events within a bar.
AT_OPEN, AT_ENTRY, WITHIN_BAR, AT_CLOSE = range(4)
PHASES = 4

# The depths to which a bot's trades are added up. `scoring` has the metrics of each.
RETURNS, RISK, WHOLE = range(3)


class ExitPlan:
    """Exits and size. With the signal's bar and side, they fix a trade and its returns.

    So bots that share a plan can share a trade cache.
    """

    take_profit: Float  # in its unit; infinite for none
    stop_loss: Float
    leverage: Float
    max_bars: Int32  # 0 for none, as with all that follow
    target_unit: Int8
    stop_unit: Int8
    trailing: Flag
    exit_on_opposite: Flag
    break_even: Float
    long_exit: Int32  # rows of the signal table, where any exit rule of the side holds
    short_exit: Int32
    long_target: Int16  # rows of `Extended.levels`
    short_target: Int16
    long_stop: Int16
    short_stop: Int16
    break_even_row: Int16
    order: Int16  # of `Extended.order_levels` and `Extended.fills`, counted from 1
    order_kind: Int16
    break_even_unit: Int16
    base_share: Float  # not `size`, which NumPy's records, and so the simulator, answer with 1
    sizing: Annotated[int, np.int64]  # a bit for each sizing rule


class Terms(ExitPlan):
    """A bot without its rules."""

    min_votes: Int8  # 0 marks an id that is no bot
    max_positions: Int8
    zone: Int16  # of `Extended.day_ends`
    cooldown: Int32
    long_veto: Int32  # rows of the signal table, where some filter of the side fails
    short_veto: Int32
    max_entries_a_day: Int32
    long_priority: Int16  # rows of `Extended.levels`; 0 for the bar's turnover
    short_priority: Int16


# A bot with any member above these needs market arrays that have `Extended` tables.
PLAIN_LIMITS = (
    dict.fromkeys(("target_unit", "stop_unit"), IN_ATR)
    | dict.fromkeys(("break_even", "long_exit", "short_exit", "order"), 0)
    | dict.fromkeys(("cooldown", "long_veto", "short_veto", "max_entries_a_day"), 0)
    | dict.fromkeys(("long_priority", "short_priority"), 0)
)


class BotRecord(Terms):
    long_rows: Annotated[Array, np.int32, (MAX_RULES,)]  # rows of the signal table
    short_rows: Annotated[Array, np.int32, (MAX_RULES,)]


class Bar:
    """One cache line: all that an entry or an exit needs of its bar."""

    open: Float
    high: Float
    low: Float
    close: Float
    last_atr: Float  # of the bar before; 0 while there is none
    closing_bar: Int32  # the next, from this one on, at whose close every position must leave
    follows_closing: Flag
    seconds: Float  # since the first bar
    padding: Float


class Extended(NamedTuple):
    """What the extended fields read. Without it, kernels are compiled without their logic."""

    levels: Array  # [row, signal bar]; row 0 is NaN
    order_levels: Array  # [order, side, signal bar]
    # [order, 4, word], a bit a signal bar: a side's order fills on the next bar (FILLS), and it
    # does so nearer the open than the other side's would (PREVAILS)
    fills: Array
    day_ends: Array  # [zone, bar]: the last bar of its local day; empty if no bot counts by days


class MarketArrays(NamedTuple):
    """One window of a market.

    Bounds are float32 with two rows, the high and minus the low: the best price for a long and for
    a short. Rounding keeps order, so they can report a touch too many but never miss one.
    """

    bars: Array
    close: Array  # padded, as `sum_returns` reads past its last bar
    bar_bounds: Array  # [side, bar], padded with infinity
    block_bounds: Array  # [side, block], likewise
    # [block, 2], flat: the highest and the lowest close. A last row has those of all the bars.
    block_closes: Array
    # [bar, side, 2]: the running sum of funding and swaps that a unit pays, times its side, and
    # the sum's rounding error; empty without either
    funding: Array
    half_spreads: Array  # in the price's units; empty unless the spread is given in those
    # [bar, 2]: usual over current ATR and deviation; empty if no bot sizes by them
    inverse_volatility: Array
    cycle_ends: Array  # each cycle's last step of the curve, whether or not positions leave there
    signals: Array  # [condition, word], one bit a bar
    extended: Extended | tuple[()]  # Kernels read it through `or_none`.


class Account(NamedTuple):
    balance: float
    fee: float  # these two with half of a spread that is a rate
    maker_fee: float
    slippage: float
    commission: float  # for each unit of the asset
    min_commission: float
    lot: float  # in units of the asset; 0 for none
    interest: float  # a second
    is_cross: bool
    maintenance: float
    ruin_balance: float
    least_margin: float
    trade_through: float  # how far past a target, as a share of the entry, the price must go


class Position:
    """A trade. Its exit depends on nothing but the market, so it is known from the entry on."""

    side: Float
    entry_price: Float
    exit_price: Float
    quantity: Float
    margin: Float
    entry_fee: Float  # these two with spread and commission
    exit_fee: Float
    entry_spread: Float  # these two are halves, for each unit
    exit_spread: Float
    min_commission: Float  # measured as its margin is: in money, or as if the balance were 1
    funding_due: Float  # for each unit held, times the side
    funding: Float  # with swaps and interest
    pnl: Float
    balance: Float  # once it has settled
    entry_bar: Int32
    exit_bar: Int32
    frees_at: Int32  # the first close at which it no longer counts against `max_positions`
    phase: Int8
    reason: Int8
    contested: Flag  # the exit bar reached both stop and target, in an unknown order


class ExitSearch:
    """What is looked up and worked out to find a position's exit.

    Levels are multiplied by the side, so that up is good for longs and shorts alike.
    """

    target_reading: Float  # the value of its unit, or its level, at the signal bar
    stop_reading: Float
    break_even_reading: Float
    liquidation: Float  # minus infinity under cross margin
    loss_level: Float  # the nearer of stop and liquidation price
    distance: Float  # of the stop
    target: Float
    trigger: Float  # the price that fills the target
    break_even_level: Float  # moves the stop to the entry; infinite once it has, or for none
    above: Float  # the nearest levels on either side, for the two rows of bounds
    below: Float
    open: Float  # these four of the exit bar; until that is found, of the entry bar
    high: Float
    low: Float
    close: Float
    bar: Int32  # the first bar not known to pass without an exit
    stay: Int32  # the last bar that the position would see whole if it touched no level
    last: Int32  # the closing bar
    order: Int32  # why it would leave after `stay`
    inside: Int32  # the kind of order that filled after the open of its bar, or 0


class Ledger:
    """A bot's state between events."""

    balance: Float
    returns: Float  # the sum of the bars' returns,
    squares: Float  # of their squares,
    downside: Float  # and of the squares of those below 0
    exit_return: Float  # the last trade's on its exit bar, which the next may still share
    equity: Float  # of a bot with several positions, at the last close that is accounted for
    peak: Float
    trough: Float  # the lowest equity / peak
    won: Float
    lost: Float
    best_balance: Float
    average_balance: Float
    cycle_equity: Float  # at the end of the cycle before
    worst_cycle: Float
    trades_hash: Hash
    row: Int32  # the bot's place in its batch
    place: Int32  # and in the CPU's group
    cursor: Int32  # the first close whose signal may still be taken
    last_exit: Int32
    cycle: Int32  # the first whose return is not yet known,
    cycle_end: Int32  # and its last bar
    profitable_cycles: Int32
    trades: Int32
    wins: Int32
    win_streak: Int32
    loss_streak: Int32
    longest_win_streak: Int32
    longest_loss_streak: Int32
    liquidations: Int32
    bars_held: Int32
    day_end: Int32  # of the last entry's local day,
    day_entries: Int16  # and the entries in that day
    ruined: Flag
    depth: Int8


class Journal(NamedTuple):
    """What to record beside the metrics. An empty array records nothing."""

    trades: Array  # of each bot in turn
    trade_starts: Array  # each bot's first place in `trades`, then their number
    cycle_returns: Array  # [bot, cycle]


class Weights(NamedTuple):
    """Every objective is a weighted sum of these."""

    sharpe_ratio: float = 0.0
    sortino_ratio: float = 0.0
    calmar_ratio: float = 0.0
    cagr: float = 0.0
    total_return: float = 0.0
    profit_factor: float = 0.0
    return_over_drawdown: float = 0.0
    worst_cycle_return: float = 0.0
    max_drawdown: float = 0.0
    win_rate: float = 0.0
    total_pnl: float = 0.0
    final_balance: float = 0.0
    avg_win: float = 0.0
    avg_loss: float = 0.0
    total_trades: float = 0.0
    winning_trades: float = 0.0
    losing_trades: float = 0.0
    max_consecutive_wins: float = 0.0
    max_consecutive_losses: float = 0.0
    profitable_cycles: float = 0.0
    liquidations: float = 0.0
    exposure: float = 0.0


class Scoring(NamedTuple):
    weights: Weights
    bars_a_year: float
    max_drawdown: float
    min_trades: int
    max_liquidations: int
    min_profitable_cycles: int


class Sweep(NamedTuple):
    """All that the bots of a batch share."""

    market: MarketArrays
    account: Account
    scoring: Scoring
    journal: Journal


EXIT_PLAN, TERMS, BOT = map(record_type, (ExitPlan, Terms, BotRecord))
# Kernels that treat all fields alike see a bot as 64-bit words, of which these come first.
PLAN_WORDS, TERM_WORDS = EXIT_PLAN.itemsize // 8, TERMS.itemsize // 8
BAR, POSITION = map(record_type, (Bar, Position))
EXIT_SEARCH, LEDGER = map(record_type, (ExitSearch, Ledger))
