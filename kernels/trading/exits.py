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
    Extended,
    MarketArrays,
    Position,
    Route,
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
    route: Route, position: Position, bot: BotRecord, account: Account, extended: Extended | None
) -> None:
    side, entry, bar = position.side, position.entry_price, position.entry_bar
    distance = times(bot.stop_loss, choose(bot.stop_unit != IN_PERCENT, route.stop_reading, entry))
    gain = times(
        bot.take_profit, choose(bot.target_unit != IN_PERCENT, route.target_reading, entry)
    )
    stop, target = times(side, entry) - distance, times(side, entry) + gain
    if extended is not None:
        stop = choose(bot.stop_unit == AT_LEVEL, times(side, route.stop_reading), stop)
        distance = choose(bot.stop_unit == AT_LEVEL, times(side, entry) - stop, distance)
        target = choose(bot.target_unit == AT_LEVEL, times(side, route.target_reading), target)
    liquidation = times(entry, side - 1.0 / bot.leverage) / (1.0 - times(side, account.maintenance))
    route.liquidation, route.distance = liquidation, distance
    route.floor, route.target = max(stop, liquidation), target
    route.trigger = target + times(entry, account.trade_through)
    route.bar, route.order = bar, TIMEOUT
    route.stay = choose(bot.max_bars > 0, min(route.last + 0, bar + bot.max_bars - 1), route.last)
    if extended is not None:
        arming = times(side, entry) + times(bot.break_even, route.break_even_reading)
        route.arming = choose(bot.break_even > 0, arming, math.inf)
        _pass_limit_bar(route, position, bot)
    route.above, route.below = bound_levels(side < 0, route.floor, _top(route, extended))


@shared
def _top(route: Route, extended: Extended | None) -> float:
    """The nearest level above, at which something happens."""
    return route.trigger if extended is None else min(route.trigger, route.arming)


@shared
def _pass_limit_bar(route: Route, position: Position, bot: BotRecord) -> None:
    """After a limit order's fill inside the bar, only the close is known to have come later.

    If the position leaves on that bar even so, the usual search finds it there.
    """
    worst, close = signed_range(route, position.side)[0], times(position.side, route.close)
    passes = (route.inside == LIMIT_ORDER) & (worst > route.floor) & (close < route.trigger)
    _move_stop(route, position, bot, choose(passes, close, -math.inf))
    route.bar += int(passes)


@shared
def _move_stop(route: Route, position: Position, bot: BotRecord, best: float) -> None:
    """At the close of a bar with this best price."""
    trailed = choose(bot.trailing, best - route.distance, -math.inf)
    even = choose(best >= route.arming, times(position.side, position.entry_price), -math.inf)
    route.floor = max(route.floor, max(trailed, even))
    route.arming = choose(best >= route.arming, math.inf, route.arming)


@shared
def approach_block(route: Route, bot: BotRecord, market: MarketArrays) -> None:
    """A head start for `find_exit`, where nothing but fixed levels can end the trade early."""
    if not (bot.trailing | bot.exit_on_opposite):
        route.bar = skip_blocks(market, route.bar + 0, route.above, route.below)


@shared
def approach_bar(route: Route, bot: BotRecord, market: MarketArrays) -> None:
    if not (bot.trailing | bot.exit_on_opposite):
        route.bar = skip_bars(market, route.bar + 0, route.above, route.below)


@shared
def find_exit(
    route: Route, position: Position, bot: BotRecord, market: MarketArrays, votes: Votes | None
) -> None:
    """Settle on the exit bar, and look up what `leave` needs of it."""
    extended = or_none(market.extended)
    # The head start has usually found it, unless something may order the position out before.
    if (
        _may_be_ordered_out(route, position, bot, extended)
        or route.bar > route.stay
        or not touches(at(market.bars, route.bar), position.side, route.floor, route.trigger)
    ):
        _search(route, position, bot, market, votes, extended)
    position.exit_bar = min(route.bar, route.last)
    bar = at(market.bars, position.exit_bar)
    route.open, route.high, route.low, route.close = bar.open, bar.high, bar.low, bar.close
    _start_at_fill(route, position, extended)
    position.funding_due = 0.0
    if len(market.funding):
        sums, first, last = market.funding, position.entry_bar, position.exit_bar
        position.funding_due = (sums[last, 0] - sums[first, 0]) + (sums[last, 1] - sums[first, 1])


@shared
def _exit_row(position: Position, bot: BotRecord, extended: Extended | None) -> int:
    return (
        NEVER if extended is None else int(choose(position.side < 0, bot.short_exit, bot.long_exit))
    )


@shared
def _may_be_ordered_out(
    route: Route, position: Position, bot: BotRecord, extended: Extended | None
) -> bool:
    """At a close before `route.bar`."""
    if extended is None:
        return False
    listens = (_exit_row(position, bot, extended) != NEVER) | (bot.exit_on_opposite != 0)
    return listens & (route.bar > position.entry_bar)


@shared
def _search(
    route: Route,
    position: Position,
    bot: BotRecord,
    market: MarketArrays,
    votes: Votes | None,
    extended: Extended | None,
) -> None:
    """Move `route.bar` to the first bar that touches a level, or else past `route.stay`."""
    short, row = int(position.side < 0), _exit_row(position, bot, extended)
    bar, unread = route.bar + 0, position.entry_bar + 0
    while True:
        reach, top = route.stay + 0, _top(route, extended)
        if extended is not None and row != NEVER:
            reach = min(reach, bar + _TURN)
            rule = next_holding(market.signals, row, unread, reach + 1)
            if rule <= reach:
                route.stay = reach = rule
                route.order = RULE
        if bot.exit_on_opposite:
            reach = min(reach, bar + _TURN)
            first = bar if extended is None else unread
            signal, _ = next_signal(market, bot, votes, first, reach + 1, 1 - 2 * short)
            if signal <= reach:
                route.stay = reach = signal
                route.order = SIGNAL
        if bot.trailing and route.distance < math.inf:
            bar, route.floor = first_trailing_touch(
                market, short, bar, reach, route.floor, top, route.distance
            )
        else:
            bar = first_touch(market, short, bar, reach, route.floor, top)
        ends, unread = bar <= reach or reach == route.stay, reach + 1
        if extended is not None and bar <= reach and top < route.trigger:
            worst, best = signed_range(at(market.bars, bar), position.side)
            if worst > route.floor and best < route.trigger:
                _move_stop(route, position, bot, best)
                bar, ends = bar + 1, False
        if ends:
            route.bar = bar
            return


@shared
def _start_at_fill(route: Route, position: Position, extended: Extended | None) -> None:
    """A position that lives inside one bar sees it from its fill on."""
    if extended is not None and route.inside and position.exit_bar == position.entry_bar:
        route.open = position.entry_price
        if route.inside == LIMIT_ORDER:
            route.high = choose(position.side > 0, route.close, route.high)
            route.low = choose(position.side > 0, route.low, route.close)


@shared
def leave(position: Position, route: Route, account: Account) -> None:
    """Fill in why and at what price the position leaves on its exit bar."""
    opening = times(position.side, route.open)
    worst, best = signed_range(route, position.side)
    touched = route.bar <= route.stay
    ordered = (not touched) & (route.stay < route.last)
    held_at_open = ordered | (touched & (position.exit_bar > position.entry_bar))
    gapped_down = held_at_open & (opening <= route.floor)
    gapped_up = held_at_open & (opening >= route.trigger)
    at_open = ordered | gapped_down | gapped_up
    stopped = gapped_down | (touched & (not gapped_up) & (worst <= route.floor))
    won = (touched | gapped_up) & (not stopped)
    gapped_out = held_at_open & (opening <= route.liquidation)
    liquidated = gapped_out | (stopped & (route.floor == route.liquidation))

    # Each line overrides those before it.
    reason = choose(ordered, route.order, END)
    price = choose(ordered, opening, times(position.side, route.close))
    reason, price = choose(won, TARGET, reason), choose(won, max(route.target, opening), price)
    reason, price = choose(stopped, STOP, reason), choose(stopped, min(route.floor, opening), price)
    position.reason = choose(liquidated, LIQUIDATION, reason)
    price = choose(liquidated, route.liquidation, price)

    slippage = choose(won | liquidated, 0.0, account.slippage)
    position.exit_price = times(abs(price), 1.0 - times(position.side, slippage))
    position.frees_at = position.exit_bar - int(ordered)
    position.phase = choose(at_open, AT_OPEN, choose(touched, WITHIN_BAR, AT_CLOSE))
    position.contested = stopped & (best >= route.trigger) & (not at_open)
