"""What the trading kernels read and write."""

from typing import Annotated, NamedTuple

import numpy as np

from orchestrator.kernels.records import Array, Flag, Float, Hash, Int8, Int16, Int32, record_type

MAX_RULES = 8
MAX_POSITIONS = 100
NEVER = 0  # the row of the signal table that holds on no bar
BLOCK = 16  # bars, or blocks of bars, in one vector compare
EXTREME_LEVELS = 8  # `Tape.extremes` covers spans of 1, 2, 4 ... 128 bars

REASONS = ("stop", "target", "liquidation", "signal", "timeout", "end")
STOP, TARGET, LIQUIDATION, SIGNAL, TIMEOUT, END = range(len(REASONS))

# The order of events within a bar.
AT_OPEN, AT_ENTRY, WITHIN_BAR, AT_CLOSE = range(4)
PHASES = 4


class ExitPlan:
    """With the signal's bar and side, this fixes a trade: bots that share it can share a book."""

    take_profit: Float  # a fraction or a multiple of the ATR; infinite for none
    stop_loss: Float
    leverage: Float
    max_bars: Int32  # 0 for none
    target_in_atr: Flag
    stop_in_atr: Flag
    trailing: Flag
    exit_on_opposite: Flag


class Terms(ExitPlan):
    """A bot without its rules."""

    base_share: Float  # not `size`, which NumPy's records, and so the simulator, answer with 1
    sizing: Int16  # a bit for each sizing rule
    min_votes: Int8  # 0 marks an id that is no bot
    max_positions: Int8
    padding: Int32  # so that the rules start on a word of their own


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
    moves: Float  # the running sum of squared changes of the close,
    moves_residue: Float  # and what rounding took from it
    closing_bar: Int32  # the next, from this one on, at whose close every position must leave
    follows_closing: Flag


class Tape(NamedTuple):
    """One window of a market.

    Bounds are float32 with two rows, the high and minus the low: the best price for a long and for
    a short. Rounding keeps order, so they can report a touch too many but never miss one.
    """

    bars: Array
    close: Array
    bar_bounds: Array  # [side, bar], padded with infinity
    block_bounds: Array  # [side, block], likewise
    block_closes: Array  # [block, 2], flat: the highest and the lowest close
    extremes: Array  # [bar, level, 2], flat: offsets of the highest and lowest of 2**level closes
    funding: Array  # [bar, 2]: running sum of rate * open, and its residue; empty without funding
    calmness: Array  # [bar, 2]: usual over current ATR and deviation; empty if no bot sizes by them
    cycle_ends: Array  # each cycle's last bar, whether or not positions leave there
    signals: Array  # [condition, word], one bit a bar


class Account(NamedTuple):
    balance: float
    fee: float
    maker_fee: float
    slippage: float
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
    entry_fee: Float
    exit_fee: Float
    funding_due: Float  # for each unit held
    funding: Float
    pnl: Float
    entry_bar: Int32
    exit_bar: Int32
    frees_at: Int32  # the first close at which it no longer counts against `max_positions`
    phase: Int8
    reason: Int8
    contested: Flag  # the exit bar reached both stop and target, in an unknown order


class Route:
    """What is looked up and worked out on the way to a position's exit.

    Levels are multiplied by the side, so that up is good for longs and shorts alike.
    """

    entry_open: Float
    atr: Float
    liquidation: Float
    floor: Float  # the nearer of stop and liquidation price
    distance: Float  # of the stop
    target: Float
    trigger: Float  # the price that fills the target
    above: Float  # `floor` and `trigger` as levels for the two rows of bounds
    below: Float
    open: Float  # these four of the exit bar
    high: Float
    low: Float
    close: Float
    bar: Int32  # the first bar not known to pass without an exit
    stay: Int32  # the last bar that the position would see whole if it touched no level
    last: Int32  # the closing bar
    order: Int32  # why it would leave after `stay`


class Span:
    """Bars that close with the same positions, over which equity is linear in the close."""

    first_close: Float
    last_close: Float
    highest_close: Float
    lowest_close: Float
    moves: Float  # the sum of squared changes of the close
    equity: Float  # at the first close
    quantity: Float  # net, so negative when short
    first: Int32
    stop: Int32
    needs_walk: Flag  # it could hold both a new peak and a new deepest fall, in either order


class Ledger:
    """A bot's state between events."""

    balance: Float
    equity: Float  # at the last close that is accounted for
    per_balance: Float  # 1 / the balance at that close
    peak: Float
    trough: Float  # the lowest equity / peak
    returns: Float
    squared_returns: Float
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
    ruined: Flag


class Journal(NamedTuple):
    """What to record beside the metrics. An empty array records nothing."""

    trades: Array  # of a batch of one bot
    cycle_returns: Array  # [bot, cycle]


class Weights(NamedTuple):
    """Every objective is a weighted sum of these."""

    sharpe_ratio: float = 0.0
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


class Scoring(NamedTuple):
    weights: Weights
    bars_a_year: float
    max_drawdown: float
    min_trades: int
    max_liquidations: int
    min_profitable_cycles: int


class Sweep(NamedTuple):
    """All that the bots of a batch share."""

    tape: Tape
    account: Account
    scoring: Scoring
    journal: Journal


EXIT_PLAN, TERMS, BOT = map(record_type, (ExitPlan, Terms, BotRecord))
# Kernels that treat all fields alike see a bot as 64-bit words, of which these come first.
PLAN_WORDS, TERM_WORDS = EXIT_PLAN.itemsize // 8, TERMS.itemsize // 8
BAR, POSITION = map(record_type, (Bar, Position))
ROUTE, SPAN, LEDGER = map(record_type, (Route, Span, Ledger))
