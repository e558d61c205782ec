"""The kernel that makes a grid's bots."""

from typing import NamedTuple

from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.grids.constraints import allows
from orchestrator.kernels.grids.slots import Slots, place
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.trading.structures import MAX_RULES, NEVER, TERM_WORDS


class GridTables(NamedTuple):
    program: Array  # of the constraints,
    slots: Slots  # and the values that it reads
    rows: Slots  # place each rule's sides in the signal table
    fields: Slots  # their values are [place, word]: the bits that a field sets in a bot
    row_fields: Slots  # likewise, but the host fills in a value when it is first wanted


@Kernel
def decode_bots(
    index: int, ids: Array, tables: GridTables, wanted: Array, bots: Array, words: Array
) -> None:
    """`words` are the same bytes as `bots`.

    The rows that a bot reads are marked in `wanted`, so that no others need be computed. Its
    last entries are for the places of `row_fields`.
    """
    program, slots, rows, fields, row_fields = tables
    combination, bot = at(ids, index), at(bots, index)
    is_bot = allows(program, slots, combination)
    for rule in range(MAX_RULES):
        long = place(rows, 2 * rule, combination) if is_bot else NEVER
        short = place(rows, 2 * rule + 1, combination) if is_bot else NEVER
        bot.long_rows[rule] = long
        bot.short_rows[rule] = short
        wanted[long] = 1
        wanted[short] = 1
    for word in range(TERM_WORDS):
        words[index, word] = 0
    for field in range(len(fields.bases) if is_bot else 0):
        choice = place(fields, field, combination)
        for word in range(TERM_WORDS):
            words[index, word] |= fields.values[choice, word]
    for field in range(len(row_fields.bases) if is_bot else 0):
        choice = place(row_fields, field, combination)
        wanted[len(wanted) - len(row_fields.values) + choice] = 1
        for word in range(TERM_WORDS):
            words[index, word] |= row_fields.values[choice, word]
