"""At what price an order fills, what it reads at its signal bar, and when the next may follow."""

from typing import Protocol

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at, or_none
from orchestrator.kernels.trading.costs import half_spread
from orchestrator.kernels.trading.structures import (
    AT_LEVEL,
    IN_ATR,
    IN_PERCENT,
    IN_POINTS,
    IN_ROW,
    LIMIT_ORDER,
    Account,
    Bar,
    ExitPlan,
    ExitSearch,
    Extended,
    MarketArrays,
    Position,
)
from orchestrator.kernels.trading.vectors import choose

TradeBars = tuple[int, int, int]  # `entry_bar`, `frees_at` and `exit_bar`


class Limits(Protocol):
    """A bot's terms, or a chain's copy of these."""

    cooldown: int
    max_entries_a_day: int
    zone: int


class DayCount(Protocol):
    """A ledger, or a chain's copy of its count."""

    day_end: int
    day_entries: int


@shared
def admit_order(
    position: Position, search: ExitSearch, plan: ExitPlan, market: MarketArrays, account: Account
) -> bool:
    """Price a position that has its side and entry bar. False if no account could enter there."""
    bar = at(market.bars, position.entry_bar)
    search.last, position.entry_spread = (
        bar.closing_bar,
        half_spread(market, position.entry_bar + 0),
    )
    is_sound = _read_order(position, search, plan, bar, account, or_none(market.extended))
    return bool(is_sound & (bar.follows_closing == 0))


@shared
def _read_order(
    position: Position,
    search: ExitSearch,
    plan: ExitPlan,
    bar: Bar,
    account: Account,
    extended: Extended | None,
) -> bool:
    side = position.side
    if extended is None:
        position.entry_price = _slipped(bar.open, side, account.slippage)
        search.target_reading = search.stop_reading = bar.last_atr
        return (bar.last_atr != 0) | ((plan.target_unit | plan.stop_unit) == IN_PERCENT)

    fill = fill_price(position, plan, bar.open, extended)
    entry = _slipped(fill, side, choose(plan.order_kind == LIMIT_ORDER, 0.0, account.slippage))
    position.entry_price, search.inside = entry, choose(fill != bar.open, plan.order_kind, 0)
    search.high, search.low, search.close = bar.high, bar.low, bar.close
    row = choose(side < 0, plan.short_target, plan.long_target)
    search.target_reading = _reading(plan.target_unit, row, position, bar, extended)
    row = choose(side < 0, plan.short_stop, plan.long_stop)
    search.stop_reading = _reading(plan.stop_unit, row, position, bar, extended)
    unit = plan.break_even_unit
    search.break_even_reading = _reading(unit, plan.break_even_row, position, bar, extended)
    return (
        _is_sound(plan.target_unit, search.target_reading, entry, side)
        & _is_sound(plan.stop_unit, search.stop_reading, entry, -side)
        & (search.break_even_reading > 0)
    )


@shared
def can_order(plan: ExitPlan, signal: int, short: bool, market: MarketArrays) -> bool:
    """Whether every ATR and level that an order reads at its signal bar has a value."""
    return _has_readings(plan, signal, short, market.bars, or_none(market.extended))


@shared
def reads_levels(plan: ExitPlan) -> bool:
    """If not, `can_order` holds wherever `atr_14` has a value."""
    return (max(plan.target_unit, plan.stop_unit, plan.break_even_unit) >= IN_ROW) | (
        plan.order > 0
    )


@shared
def _has_readings(
    plan: ExitPlan, signal: int, short: bool, bars: Array, extended: Extended | None
) -> bool:
    units = plan.target_unit, plan.stop_unit, plan.break_even_unit
    reads_atr = (units[0] == IN_ATR) | (units[1] == IN_ATR) | (units[2] == IN_ATR)
    if reads_atr and at(bars, signal + 1).last_atr == 0:
        return False
    if extended is None:
        return True
    level, bar = 0.0, np.uint64(signal)
    if plan.order:
        level = extended.order_levels[np.uint64(plan.order - 1), np.uint64(short), bar]
    target = choose(short, plan.short_target, plan.long_target)
    return (
        (level == level)
        and _is_listed(units[0], target, signal, extended)
        and _is_listed(units[1], choose(short, plan.short_stop, plan.long_stop), signal, extended)
        and _is_listed(units[2], plan.break_even_row + 0, signal, extended)
    )


@shared
def _is_listed(unit: int, row: int, signal: int, extended: Extended) -> bool:
    if unit < IN_ROW:
        return True
    reading = extended.levels[np.uint64(row), np.uint64(signal)]
    return bool(reading > 0 if unit == IN_ROW else reading == reading)


@shared
def _slipped(price: float, side: float, slippage: float) -> float:
    return times(price, 1.0 + times(side, slippage))


@shared
def fill_price(
    position: Position, plan: ExitPlan, start: float, extended: Extended | None
) -> float:
    """Where the bot's order fills, if it does, when the market starts from this price."""
    if extended is None or not plan.order:
        return start
    order, short = np.uint64(plan.order - 1), np.uint64(position.side < 0)
    level = extended.order_levels[order, short, np.uint64(position.entry_bar - 1)]
    lies_above = (position.side > 0) != (plan.order_kind == LIMIT_ORDER)
    return float(choose(lies_above, max(start, level), min(start, level)))


@shared
def _reading(unit: int, row: int, position: Position, bar: Bar, extended: Extended) -> float:
    # Row 0 is the same throughout, so reading its start spares the cache.
    listed = extended.levels[np.uint64(row), np.uint64(choose(row > 0, position.entry_bar - 1, 0))]
    value = choose(unit == IN_PERCENT, position.entry_price, choose(unit == IN_POINTS, 1.0, listed))
    return float(choose(unit == IN_ATR, bar.last_atr, value))


@shared
def _is_sound(unit: int, reading: float, entry: float, direction: float) -> bool:
    """An ATR must be known and above 0, and a level must lie in its direction from the entry."""
    return bool(choose(unit == AT_LEVEL, times(direction, reading - entry), reading) > 0)


@shared
def next_cursor(count: DayCount, bot: Limits, bars: TradeBars, extended: Extended | None) -> int:
    """The first close whose signal a bot of one position may take after a trade."""
    entry_bar, frees_at, exit_bar = bars
    allowed = choose(has_cooldown(bot, extended), exit_bar + bot.cooldown, frees_at)
    return int(max(allowed, count_entry(count, bot, entry_bar, extended)))


@shared
def has_cooldown(bot: Limits, extended: Extended | None) -> bool:
    return extended is not None and bot.cooldown > 0


@shared
def count_entry(count: DayCount, bot: Limits, entry_bar: int, extended: Extended | None) -> int:
    """If this entry is the last that its day allows, the close before the next day. Else 0."""
    if extended is None or not bot.max_entries_a_day:
        return 0
    day_end = extended.day_ends[np.uint64(bot.zone), np.uint64(entry_bar)]
    entries = choose(day_end == count.day_end, count.day_entries, 0) + 1
    count.day_end, count.day_entries = day_end, entries
    return int(choose(entries == bot.max_entries_a_day, day_end, 0))
