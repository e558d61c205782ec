"""From conditions to signals, 64 bars at a time."""

from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import trailing_zeros
from orchestrator.kernels.records import Array, or_none
from orchestrator.kernels.trading.structures import (
    FILLS,
    MAX_RULES,
    PREVAILS,
    BotRecord,
    ExitPlan,
    Extended,
    MarketArrays,
)
from orchestrator.kernels.trading.vectors import choose

Word = np.uint64
ALL = Word(2**64 - 1)
NONE = Word(0)
_LAST_BIT = Word(2**63)


class Votes(NamedTuple):
    """Where one bot's signals for the words from `first` to before `stop` are kept."""

    words: Array  # [owner, LONG or EITHER, word - first], and a spare word
    owner: int  # the bot's place among `words`
    first: int
    stop: int


# Enough long conditions hold; exactly one side has enough. Of a gated bot, what is kept is the
# signals that lead to a fill.
LONG, EITHER = 0, 1


@shared
def _add(counter: Word, a: Word, b: Word) -> tuple[Word, Word]:
    """A full adder in each of 64 bits: the sum and the carry."""
    odd = a ^ b
    return counter ^ odd, (a & b) | (counter & odd)


@shared
def _broadcast(number: int, bit: int) -> Word:
    return ALL if (number >> bit) & 1 else NONE


@shared
def _rows(rows: Array) -> tuple[Word, ...]:
    """As values, so that a loop needn't read them again after every store."""
    first = (Word(rows[0]), Word(rows[1]), Word(rows[2]), Word(rows[3]))
    return (*first, Word(rows[4]), Word(rows[5]), Word(rows[6]), Word(rows[7]))


@shared
def _row(table: Array, rows: tuple[Word, ...], slot: int, slots: int, word: Word) -> Word:
    holds: Word = table[rows[slot], word] if slot < slots else NONE
    return holds


@shared
def _enough(table: Array, rows: tuple[Word, ...], slots: int, min_votes: int, word: Word) -> Word:
    """Three counter words that start at 8 - min_votes carry out where enough conditions hold.

    Only the first `slots` rows are read. Where that is a constant, the idle adders compile away.
    """
    start = MAX_RULES - min_votes
    a, b = _row(table, rows, 0, slots, word), _row(table, rows, 1, slots, word)
    c, d = _row(table, rows, 2, slots, word), _row(table, rows, 3, slots, word)
    ones, first = _add(_broadcast(start, 0), a, b)
    ones, second = _add(ones, c, d)
    twos, early = _add(_broadcast(start, 1), first, second)
    a, b = _row(table, rows, 4, slots, word), _row(table, rows, 5, slots, word)
    c, d = _row(table, rows, 6, slots, word), _row(table, rows, 7, slots, word)
    ones, first = _add(ones, a, b)
    ones, second = _add(ones, c, d)
    twos, late = _add(twos, first, second)
    return _add(_broadcast(start, 2), early, late)[1]


@shared
def vote_ahead(
    table: Array, extended: Extended | None, bot: BotRecord, votes: Votes, offset: int, stride: int
) -> None:
    """Fill every `stride`th word of `votes`, in loops that a CPU's compiler vectorises."""
    longs, shorts = _rows(bot.long_rows), _rows(bot.short_rows)
    rules, words = (longs, shorts, bot.min_votes + 0), (offset, stride)
    if longs[6] | longs[7] | shorts[6] | shorts[7]:
        _fill(table, rules, 8, votes, words)
    elif longs[4] | longs[5] | shorts[4] | shorts[5]:
        _fill(table, rules, 6, votes, words)
    elif longs[2] | longs[3] | shorts[2] | shorts[3]:
        _fill(table, rules, 4, votes, words)
    else:
        _fill(table, rules, 2, votes, words)
    if extended is not None and _is_gated(bot, extended):
        if bot.order:
            _gate_all(table, extended, _gate_rows(bot), bot.order + 0, votes, words)
        else:
            _gate_all(table, extended, _gate_rows(bot), 0, votes, words)


@shared
def vote_orders(
    table: Array, extended: Extended | None, bot: BotRecord, votes: Votes, offset: int, stride: int
) -> None:
    """Likewise, but its rows say where it orders a long and a short, whether or not they fill."""
    vote_ahead(table, None, bot, votes, offset, stride)
    out, owner, place = votes.words, Word(votes.owner), offset
    rows, both_sides = _gate_rows(bot), ALL if bot.order else NONE
    while place < votes.stop - votes.first:
        signals = out[owner, LONG, Word(place)], out[owner, EITHER, Word(place)]
        long, short = signals[0], signals[0] ^ signals[1]
        if extended is not None:
            long, short = _let_through(table, rows, Word(votes.first + place), signals)
        allowed = signals[1] | both_sides
        out[owner, 0, Word(place)], out[owner, 1, Word(place)] = long & allowed, short & allowed
        place += stride


@shared
def _fill(
    table: Array,
    rules: tuple[tuple[Word, ...], tuple[Word, ...], int],
    slots: int,
    votes: Votes,
    words: tuple[int, int],
) -> None:
    (longs, shorts, min_votes), (place, stride) = rules, words
    out, owner = votes.words, Word(votes.owner)
    while place < votes.stop - votes.first:
        word = Word(votes.first + place)
        long = _enough(table, longs, slots, min_votes, word)
        short = _enough(table, shorts, slots, min_votes, word)
        out[owner, LONG, Word(place)], out[owner, EITHER, Word(place)] = long, long ^ short
        place += stride


@shared
def _is_gated(bot: BotRecord, extended: Extended | None) -> bool:
    rows = bot.long_veto | bot.short_veto | bot.long_exit | bot.short_exit
    return extended is not None and (rows | bot.order) != 0


@shared
def _gate_rows(bot: BotRecord) -> tuple[Word, ...]:
    return Word(bot.long_veto), Word(bot.long_exit), Word(bot.short_veto), Word(bot.short_exit)


@shared
def _let_through(
    table: Array, rows: tuple[Word, ...], word: Word, signals: tuple[Word, Word]
) -> tuple[Word, Word]:
    """Where enough long conditions hold, and enough short ones, past filters and exit rules."""
    long, either = signals
    short = (long ^ either) & ~(table[rows[2], word] | table[rows[3], word])
    return long & ~(table[rows[0], word] | table[rows[1], word]), short


@shared
def _gate(
    table: Array,
    extended: Extended,
    rows: tuple[Word, ...],
    order: int,
    word: Word,
    signals: tuple[Word, Word],
) -> tuple[Word, Word]:
    """Of the plain signals, those that pass the filters and exit rules, and whose order fills."""
    long, short = _let_through(table, rows, word, signals)
    if order == 0:
        return long, (long | short) & signals[1]
    fills, row = extended.fills, Word(order - 1)
    buys = long & (fills[row, PREVAILS, word] | (fills[row, FILLS, word] & ~short))
    sells = short & (fills[row, PREVAILS + 1, word] | (fills[row, FILLS + 1, word] & ~long))
    return buys, buys | sells


@shared
def _gate_all(
    table: Array,
    extended: Extended,
    rows: tuple[Word, ...],
    order: int,
    votes: Votes,
    words: tuple[int, int],
) -> None:
    (place, stride), out, owner = words, votes.words, Word(votes.owner)
    while place < votes.stop - votes.first:
        plain = out[owner, LONG, Word(place)], out[owner, EITHER, Word(place)]
        gated = _gate(table, extended, rows, order, Word(votes.first + place), plain)
        out[owner, LONG, Word(place)], out[owner, EITHER, Word(place)] = gated
        place += stride


@shared
def _word(table: Array, row: int, word: int) -> Word:
    holds: Word = table[Word(row), Word(word)]
    return holds


@shared
def may_order(
    table: Array, extended: Extended | None, plan: ExitPlan, bar: int, short: int
) -> bool:
    """Whether any bot of this plan could have a fill on this side after a signal at this bar."""
    if extended is None:
        return True
    word, row = bar >> 6, choose(short != 0, plan.short_exit, plan.long_exit)
    allowed = ~_word(table, row, word)
    if plan.order:
        allowed &= extended.fills[Word(plan.order - 1), Word(FILLS + short), Word(word)]
    return bool((allowed >> Word(bar & 63)) & Word(1))


@shared
def next_holding(table: Array, row: int, first: int, stop: int) -> int:
    """The first bar from `first` on at which a condition holds. At or past `stop` means none."""
    word, unseen = first >> 6, ALL << Word(first & 63)
    while word << 6 < stop:
        found = _word(table, row, word) & unseen
        if found:
            return (word << 6) + trailing_zeros(found)
        word += 1
        unseen = ALL
    return stop


@shared
def _signals(
    table: Array,
    extended: Extended | None,
    bot: BotRecord,
    votes: Votes | None,
    word: int,
    plain: bool,
) -> tuple[Word, Word]:
    if votes is not None and word < votes.stop and not (plain and _is_gated(bot, extended)):
        owner, place = Word(votes.owner), Word(word - votes.first)
        return votes.words[owner, LONG, place], votes.words[owner, EITHER, place]
    long = _enough(table, _rows(bot.long_rows), MAX_RULES, bot.min_votes, Word(word))
    either = long ^ _enough(table, _rows(bot.short_rows), MAX_RULES, bot.min_votes, Word(word))
    if extended is not None and not plain:
        return _gate(table, extended, _gate_rows(bot), bot.order + 0, Word(word), (long, either))
    return long, either


@shared
def next_signal(
    market: MarketArrays,
    bot: BotRecord,
    votes: Votes | None,
    first: int,
    stop: int,
    ignored_side: int,
) -> tuple[int, int]:
    """The first signal from bar `first` on, and 1 if it is short. At or past `stop` means none.

    A search that ignores a side is for an opposite signal, which no gate holds back.
    """
    table, extended = market.signals, or_none(market.extended)
    longs = NONE if ignored_side > 0 else ALL
    shorts = NONE if ignored_side < 0 else ALL
    word = first >> 6
    unseen = ALL << Word(first & 63)
    while word << 6 < stop:
        long, either = _signals(table, extended, bot, votes, word, ignored_side != 0)
        found = either & unseen & ((long & longs) | (~long & shorts))
        if found:
            bit = trailing_zeros(found)
            return (word << 6) + bit, int(np.int64((~long >> Word(bit)) & Word(1)))
        word += 1
        unseen = ALL
    return stop, 0


@shared
def signal_nearby(votes: Votes, first: int) -> tuple[int, int, bool]:
    """`next_signal` for the 64 bars from `first`, without a branch, and whether there is one.

    `first` must be among the bars of `votes`. What it finds past their end means nothing.
    """
    words, owner, place = votes.words, Word(votes.owner), Word((first >> 6) - votes.first)
    low, high = words[owner, EITHER, place], words[owner, EITHER, place + Word(1)]
    either = funnel(low, high, Word(first & 63))
    signal = first + trailing_zeros(either | _LAST_BIT)
    return signal, is_short(votes, signal), either != NONE


@shared
def index_signals(votes: Votes, later: Array, none: int) -> None:
    """Fill `later`, [owner, word - first], with the first signal after each word, or `none`."""
    words, owner, signal = votes.words, Word(votes.owner), none
    spare = Word(votes.stop - votes.first)
    words[owner, EITHER, spare], later[owner, spare] = NONE, signal
    for word in range(votes.stop - 1, votes.first - 1, -1):
        place = Word(word - votes.first)
        either, later[owner, place] = words[owner, EITHER, place], signal
        signal = choose(either != NONE, (word << 6) + trailing_zeros(either), signal)


@shared
def indexed_signal(votes: Votes, later: Array, first: int) -> int:
    """The first signal from bar `first` on, however far, without a branch. See `index_signals`."""
    owner, place = Word(votes.owner), Word((first >> 6) - votes.first)
    either = votes.words[owner, EITHER, place] >> Word(first & 63)
    return int(choose(either != NONE, first + trailing_zeros(either), later[owner, place]))


@shared
def is_short(votes: Votes, signal: int) -> int:
    long = votes.words[Word(votes.owner), LONG, Word((signal >> 6) - votes.first)]
    return int(np.int64((~long >> Word(signal & 63)) & Word(1)))


@shared
def funnel(low: Word, high: Word, shift: Word) -> Word:
    return (low >> shift) | (high << Word(1) << (Word(63) - shift))
