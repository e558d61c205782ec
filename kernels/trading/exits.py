"""When, where and why a position leaves. Levels are signed, as in `touches`."""

import math

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at, or_none
from orchestrator.kernels.trading.structures import (
    AT_CLOSE,
    AT_LEVEL,
    AT_OPEN,
    END,
    IN_PERCENT,
    LIMIT_ORDER,
    LIQUIDATION,
    NEVER,
    RULE,
    SIGNAL,
    STOP,
    TARGET,
    TIMEOUT,
    WITHIN_BAR,
    Account,
    BotRecord,
    ExitSearch,
    Extended,
    MarketArrays,
    Position,
)
from orchestrator.kernels.trading.touches import (
    bound_levels,
    first_touch,
    first_trailing_touch,
    signed_range,
    skip_bars,
    skip_blocks,
    touches,
)
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import Votes, next_holding, next_signal

# Orders to leave and levels are sought in turns, so that neither search runs far past the other.
_TURN = 256


@shared
def set_levels(
    search: ExitSearch,
    position: Position,
    bot: BotRecord,
    account: Account,
    extended: Extended | None,
) -> None:
    side, entry, bar = position.side, position.entry_price, position.entry_bar
    distance = times(bot.stop_loss, choose(bot.stop_unit != IN_PERCENT, search.stop_reading, entry))
    gain = times(
        bot.take_profit, choose(bot.target_unit != IN_PERCENT, search.target_reading, entry)
    )
    stop, target = times(side, entry) - distance, times(side, entry) + gain
    if extended is not None:
        stop = choose(bot.stop_unit == AT_LEVEL, times(side, search.stop_reading), stop)
        distance = choose(bot.stop_unit == AT_LEVEL, times(side, entry) - stop, distance)
        target = choose(bot.target_unit == AT_LEVEL, times(side, search.target_reading), target)
    liquidation = times(entry, side - 1.0 / bot.leverage) / (1.0 - times(side, account.maintenance))
    liquidation = choose(account.is_cross, -math.inf, liquidation)
    search.liquidation, search.distance = liquidation, distance
    search.loss_level, search.target = max(stop, liquidation), target
    search.trigger = target + times(entry, account.trade_through)
    search.bar, search.order = bar, TIMEOUT
    search.stay = choose(
        bot.max_bars > 0, min(search.last + 0, bar + bot.max_bars - 1), search.last
    )
    if extended is not None:
        break_even_level = times(side, entry) + times(bot.break_even, search.break_even_reading)
        search.break_even_level = choose(bot.break_even > 0, break_even_level, math.inf)
        _pass_limit_bar(search, position, bot)
    search.above, search.below = bound_levels(
        side < 0, search.loss_level, _profit_level(search, extended)
    )


@shared
def _profit_level(search: ExitSearch, extended: Extended | None) -> float:
    """The nearest level above, at which something happens."""
    return search.trigger if extended is None else min(search.trigger, search.break_even_level)


@shared
def _pass_limit_bar(search: ExitSearch, position: Position, bot: BotRecord) -> None:
    """After a limit order's fill inside the bar, only the close is known to have come later.

    If the position leaves on that bar even so, the usual search finds it there.
    """
    worst, close = signed_range(search, position.side)[0], times(position.side, search.close)
    passes = (search.inside == LIMIT_ORDER) & (worst > search.loss_level) & (close < search.trigger)
    _move_stop(search, position, bot, choose(passes, close, -math.inf))
    search.bar += int(passes)


@shared
def _move_stop(search: ExitSearch, position: Position, bot: BotRecord, best: float) -> None:
    """At the close of a bar with this best price."""
    trailed = choose(bot.trailing, best - search.distance, -math.inf)
    even = choose(
        best >= search.break_even_level, times(position.side, position.entry_price), -math.inf
    )
    search.loss_level = max(search.loss_level, max(trailed, even))
    search.break_even_level = choose(
        best >= search.break_even_level, math.inf, search.break_even_level
    )


@shared
def approach_block(search: ExitSearch, bot: BotRecord, market: MarketArrays) -> None:
    """A shortcut for `find_exit`, where nothing but fixed levels can end the trade early."""
    if not (bot.trailing | bot.exit_on_opposite):
        search.bar = skip_blocks(market, search.bar + 0, search.above, search.below)


@shared
def approach_bar(search: ExitSearch, bot: BotRecord, market: MarketArrays) -> None:
    if not (bot.trailing | bot.exit_on_opposite):
        search.bar = skip_bars(market, search.bar + 0, search.above, search.below)


@shared
def find_exit(
    search: ExitSearch,
    position: Position,
    bot: BotRecord,
    market: MarketArrays,
    votes: Votes | None,
) -> None:
    """Settle on the exit bar, and look up what `leave` needs of it."""
    extended = or_none(market.extended)
    # The shortcut has usually found it, unless something may order the position out before.
    if (
        _may_be_ordered_out(search, position, bot, extended)
        or search.bar > search.stay
        or not touches(
            at(market.bars, search.bar), position.side, search.loss_level, search.trigger
        )
    ):
        _scan_ahead(search, position, bot, market, votes, extended)
    position.exit_bar = min(search.bar, search.last)
    bar = at(market.bars, position.exit_bar)
    search.open, search.high, search.low, search.close = bar.open, bar.high, bar.low, bar.close
    _start_at_fill(search, position, extended)


@shared
def _exit_row(position: Position, bot: BotRecord, extended: Extended | None) -> int:
    return (
        NEVER if extended is None else int(choose(position.side < 0, bot.short_exit, bot.long_exit))
    )


@shared
def _may_be_ordered_out(
    search: ExitSearch, position: Position, bot: BotRecord, extended: Extended | None
) -> bool:
    """At a close before `search.bar`."""
    if extended is None:
        return False
    listens = (_exit_row(position, bot, extended) != NEVER) | (bot.exit_on_opposite != 0)
    return listens & (search.bar > position.entry_bar)


@shared
def _scan_ahead(
    search: ExitSearch,
    position: Position,
    bot: BotRecord,
    market: MarketArrays,
    votes: Votes | None,
    extended: Extended | None,
) -> None:
    """Move `search.bar` to the first bar that touches a level, or else past `search.stay`."""
    short, row = int(position.side < 0), _exit_row(position, bot, extended)
    bar, unread = search.bar + 0, position.entry_bar + 0
    while True:
        reach, profit_level = search.stay + 0, _profit_level(search, extended)
        if extended is not None and row != NEVER:
            reach = min(reach, bar + _TURN)
            rule = next_holding(market.signals, row, unread, reach + 1)
            if rule <= reach:
                search.stay = reach = rule
                search.order = RULE
        if bot.exit_on_opposite:
            reach = min(reach, bar + _TURN)
            first = bar if extended is None else unread
            signal, _ = next_signal(market, bot, votes, first, reach + 1, 1 - 2 * short)
            if signal <= reach:
                search.stay = reach = signal
                search.order = SIGNAL
        if bot.trailing and search.distance < math.inf:
            bar, search.loss_level = first_trailing_touch(
                market, short, bar, reach, search.loss_level, profit_level, search.distance
            )
        else:
            bar = first_touch(market, short, bar, reach, search.loss_level, profit_level)
        ends, unread = bar <= reach or reach == search.stay, reach + 1
        if extended is not None and bar <= reach and profit_level < search.trigger:
            worst, best = signed_range(at(market.bars, bar), position.side)
            if worst > search.loss_level and best < search.trigger:
                _move_stop(search, position, bot, best)
                bar, ends = bar + 1, False
        if ends:
            search.bar = bar
            return


@shared
def _start_at_fill(search: ExitSearch, position: Position, extended: Extended | None) -> None:
    """A position that lives inside one bar sees it from its fill on."""
    if extended is not None and search.inside and position.exit_bar == position.entry_bar:
        search.open = position.entry_price
        if search.inside == LIMIT_ORDER:
            search.high = choose(position.side > 0, search.close, search.high)
            search.low = choose(position.side > 0, search.low, search.close)


@shared
def leave(position: Position, search: ExitSearch, account: Account) -> None:
    """Fill in why and at what price the position leaves on its exit bar."""
    opening = times(position.side, search.open)
    worst, best = signed_range(search, position.side)
    touched = search.bar <= search.stay
    ordered = (not touched) & (search.stay < search.last)
    held_at_open = ordered | (touched & (position.exit_bar > position.entry_bar))
    gapped_down = held_at_open & (opening <= search.loss_level)
    gapped_up = held_at_open & (opening >= search.trigger)
    at_open = ordered | gapped_down | gapped_up
    stopped = gapped_down | (touched & (not gapped_up) & (worst <= search.loss_level))
    won = (touched | gapped_up) & (not stopped)
    gapped_out = held_at_open & (opening <= search.liquidation)
    liquidated = gapped_out | (stopped & (search.loss_level == search.liquidation))

    # Each line overrides those before it.
    reason = choose(ordered, search.order, END)
    price = choose(ordered, opening, times(position.side, search.close))
    reason, price = choose(won, TARGET, reason), choose(won, max(search.target, opening), price)
    reason, price = (
        choose(stopped, STOP, reason),
        choose(stopped, min(search.loss_level, opening), price),
    )
    position.reason = choose(liquidated, LIQUIDATION, reason)
    price = choose(liquidated, search.liquidation, price)

    slippage = choose(won | liquidated, 0.0, account.slippage)
    position.exit_price = times(abs(price), 1.0 - times(position.side, slippage))
    position.frees_at = position.exit_bar - int(ordered)
    position.phase = choose(at_open, AT_OPEN, choose(touched, WITHIN_BAR, AT_CLOSE))
    position.contested = stopped & (best >= search.trigger) & (not at_open)
