"""When, where and why a position leaves. Levels are signed, as in `touches`."""

import math

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at
from orchestrator.kernels.trading.structures import (
    AT_CLOSE,
    AT_OPEN,
    END,
    LIQUIDATION,
    SIGNAL,
    STOP,
    TARGET,
    TIMEOUT,
    WITHIN_BAR,
    Account,
    BotRecord,
    Position,
    Route,
    Tape,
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
from orchestrator.kernels.trading.votes import Votes, next_signal

# Opposite signals and levels are sought in turns, so that neither search runs far past the other.
_TURN = 256


@shared
def set_levels(route: Route, position: Position, bot: BotRecord, account: Account) -> None:
    side, entry, bar = position.side, position.entry_price, position.entry_bar
    distance = times(bot.stop_loss, choose(bot.stop_in_atr, route.atr, entry))
    gain = times(bot.take_profit, choose(bot.target_in_atr, route.atr, entry))
    liquidation = times(entry, side - 1.0 / bot.leverage) / (1.0 - times(side, account.maintenance))
    route.liquidation, route.distance = liquidation, distance
    route.floor = max(times(side, entry) - distance, liquidation)
    route.target = times(side, entry) + gain
    route.trigger = route.target + times(entry, account.trade_through)
    route.above, route.below = bound_levels(side < 0, route.floor, route.trigger)
    route.bar, route.order = bar, TIMEOUT
    route.stay = choose(bot.max_bars > 0, min(route.last + 0, bar + bot.max_bars - 1), route.last)


@shared
def approach_block(route: Route, bot: BotRecord, tape: Tape) -> None:
    """A head start for `find_exit`, where nothing but fixed levels can end the trade early."""
    if not (bot.trailing | bot.exit_on_opposite):
        route.bar = skip_blocks(tape, route.bar + 0, route.above, route.below)


@shared
def approach_bar(route: Route, bot: BotRecord, tape: Tape) -> None:
    if not (bot.trailing | bot.exit_on_opposite):
        route.bar = skip_bars(tape, route.bar + 0, route.above, route.below)


@shared
def find_exit(
    route: Route, position: Position, bot: BotRecord, tape: Tape, votes: Votes | None
) -> None:
    """Settle on the exit bar, and look up what `leave` needs of it."""
    # The head start has usually found it.
    if route.bar > route.stay or not touches(
        at(tape.bars, route.bar), position.side, route.floor, route.trigger
    ):
        _search(route, int(position.side < 0), bot, tape, votes)
    position.exit_bar = min(route.bar, route.last)
    bar = at(tape.bars, position.exit_bar)
    route.open, route.high, route.low, route.close = bar.open, bar.high, bar.low, bar.close
    position.funding_due = 0.0
    if len(tape.funding):
        sums, first, last = tape.funding, position.entry_bar, position.exit_bar
        position.funding_due = (sums[last, 0] - sums[first, 0]) + (sums[last, 1] - sums[first, 1])


@shared
def _search(route: Route, short: int, bot: BotRecord, tape: Tape, votes: Votes | None) -> None:
    """Move `route.bar` to the first bar that touches a level, or else past `route.stay`."""
    bar, top = route.bar + 0, route.trigger
    while True:
        reach = route.stay + 0
        if bot.exit_on_opposite:
            reach = min(reach, bar + _TURN)
            signal, _ = next_signal(tape.signals, bot, votes, bar, reach + 1, 1 - 2 * short)
            if signal <= reach:
                route.stay = reach = signal
                route.order = SIGNAL
        if bot.trailing and route.distance < math.inf:
            bar, route.floor = first_trailing_touch(
                tape, short, bar, reach, route.floor, top, route.distance
            )
        else:
            bar = first_touch(tape, short, bar, reach, route.floor, top)
        if bar <= reach or reach == route.stay:
            route.bar = bar
            return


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
