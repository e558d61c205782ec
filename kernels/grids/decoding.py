"""The kernel that makes a grid's bots."""

from orchestrator.kernels.compiling import Kernel
from orchestrator.kernels.grids.constraints import allows
from orchestrator.kernels.grids.slots import Slots, place, value
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.trading.layout import MAX_RULES, NEVER

FIELDS = (
    "min_votes",
    "take_profit",
    "stop_loss",
    "trailing",
    "max_bars",
    "exit_on_opposite",
    "leverage",
    "size",
    "sizing",
    "max_positions",
)
(
    VOTES,
    TARGET,
    STOP,
    TRAILING,
    MAX_BARS,
    ON_OPPOSITE,
    LEVERAGE,
    SIZE,
    SIZING,
    POSITIONS,
) = range(len(FIELDS))


@Kernel
def decode_bots(
    index: int, ids: Array, program: Array, slots: Slots, rows: Slots, wanted: Array, bots: Array
) -> None:
    """`slots` starts with FIELDS. `rows` places each rule's sides in the signal table.

    The rows that a bot reads are marked in `wanted`, so that no others need be computed.
    """
    combination, bot = at(ids, index), at(bots, index)
    is_bot = allows(program, slots, combination)
    for rule in range(MAX_RULES):
        long = place(rows, 2 * rule, combination) if is_bot else NEVER
        short = place(rows, 2 * rule + 1, combination) if is_bot else NEVER
        bot.long_rows[rule] = long
        bot.short_rows[rule] = short
        wanted[long] = 1
        wanted[short] = 1
    bot.min_votes = int(value(slots, VOTES, combination)) if is_bot else 0
    bot.take_profit = value(slots, TARGET, combination)
    bot.target_in_atr = at(slots.in_atr, place(slots, TARGET, combination))
    bot.stop_loss = value(slots, STOP, combination)
    bot.stop_in_atr = at(slots.in_atr, place(slots, STOP, combination))
    bot.trailing = int(value(slots, TRAILING, combination))
    bot.max_bars = int(value(slots, MAX_BARS, combination))
    bot.exit_on_opposite = int(value(slots, ON_OPPOSITE, combination))
    bot.leverage = value(slots, LEVERAGE, combination)
    bot.base_share = value(slots, SIZE, combination)
    bot.sizing = int(value(slots, SIZING, combination))
    bot.max_positions = int(value(slots, POSITIONS, combination))
