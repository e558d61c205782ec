"""From conditions to signals, 64 bars at a time."""

from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import trailing_zeros
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.layout import MAX_RULES, Bot

Word = np.uint64
ALL = Word(2**64 - 1)
NONE = Word(0)
_LAST_BIT = Word(2**63)


class Votes(NamedTuple):
    """Where one bot's signals for the words from `first` to before `stop` are kept."""

    words: Array  # [lane, LONG or EITHER, word - first]
    lane: int
    first: int
    stop: int


LONG, EITHER = 0, 1  # enough long conditions hold; exactly one side has enough


@shared
def _add(counter: Word, a: Word, b: Word) -> tuple[Word, Word]:
    """A full adder in each of 64 lanes: the sum and the carry."""
    odd = a ^ b
    return counter ^ odd, (a & b) | (counter & odd)


@shared
def _spread(number: int, bit: int) -> Word:
    return ALL if (number >> bit) & 1 else NONE


@shared
def _rows(rows: Array) -> tuple[Word, ...]:
    """As values, so that a loop needn't read them again after every store."""
    first = (Word(rows[0]), Word(rows[1]), Word(rows[2]), Word(rows[3]))
    return (*first, Word(rows[4]), Word(rows[5]), Word(rows[6]), Word(rows[7]))


@shared
def _enough(table: Array, rows: tuple[Word, ...], min_votes: int, word: Word) -> Word:
    """Three counter words that start at 8 - min_votes carry out where enough conditions hold."""
    start = MAX_RULES - min_votes
    ones, first = _add(_spread(start, 0), table[rows[0], word], table[rows[1], word])
    ones, second = _add(ones, table[rows[2], word], table[rows[3], word])
    twos, early = _add(_spread(start, 1), first, second)
    ones, first = _add(ones, table[rows[4], word], table[rows[5], word])
    ones, second = _add(ones, table[rows[6], word], table[rows[7], word])
    twos, late = _add(twos, first, second)
    return _add(_spread(start, 2), early, late)[1]


@shared
def vote_ahead(table: Array, bot: Bot, votes: Votes) -> None:
    """Fill `votes`, in loops that the compiler vectorises."""
    words, lane, first, min_votes = votes.words, Word(votes.lane), Word(votes.first), bot.min_votes
    rows = _rows(bot.long_rows)
    for word in range(Word(votes.stop - votes.first)):
        words[lane, LONG, word] = _enough(table, rows, min_votes, first + Word(word))
    rows = _rows(bot.short_rows)
    for word in range(Word(votes.stop - votes.first)):
        short = _enough(table, rows, min_votes, first + Word(word))
        words[lane, EITHER, word] = words[lane, LONG, word] ^ short


@shared
def vote_word(table: Array, bot: Bot, word: int) -> tuple[Word, Word]:
    """LONG and EITHER for one word."""
    long = _enough(table, _rows(bot.long_rows), bot.min_votes, Word(word))
    return long, long ^ _enough(table, _rows(bot.short_rows), bot.min_votes, Word(word))


@shared
def _signals(table: Array, bot: Bot, votes: Votes | None, word: int) -> tuple[Word, Word]:
    if votes is not None and word < votes.stop:
        lane, place = Word(votes.lane), Word(word - votes.first)
        return votes.words[lane, LONG, place], votes.words[lane, EITHER, place]
    return vote_word(table, bot, word)


@shared
def next_signal(
    table: Array, bot: Bot, votes: Votes | None, first: int, stop: int, ignored_side: int
) -> tuple[int, int]:
    """The first signal from bar `first` on, and 1 if it is short. At or past `stop` means none."""
    longs = NONE if ignored_side > 0 else ALL
    shorts = NONE if ignored_side < 0 else ALL
    word = first >> 6
    unseen = ALL << Word(first & 63)
    while word << 6 < stop:
        long, either = _signals(table, bot, votes, word)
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

    It makes no sense of bars outside `votes`, but is safe to ask about them.
    """
    words, lane, last = votes.words, Word(votes.lane), Word(votes.stop - votes.first - 1)
    place, shift = min(Word((first >> 6) - votes.first), last), Word(first & 63)
    after = min(place + Word(1), last)
    either = _funnel(words[lane, EITHER, place], words[lane, EITHER, after], shift)
    long = _funnel(words[lane, LONG, place], words[lane, LONG, after], shift)
    bit = trailing_zeros(either | _LAST_BIT)
    return first + bit, int(np.int64((~long >> Word(bit)) & Word(1))), either != NONE


@shared
def _funnel(low: Word, high: Word, shift: Word) -> Word:
    return (low >> shift) | (high << Word(1) << (Word(63) - shift))
