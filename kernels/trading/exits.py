"""When, where and why a position leaves. Levels are signed, as in `touches`."""

import math

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at
from orchestrator.kernels.trading.layout import (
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
    Bot,
    Plan,
    Position,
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
def set_levels(plan: Plan, position: Position, bot: Bot, account: Account) -> None:
    side, entry, bar = position.side, position.entry_price, position.entry_bar
    distance = times(bot.stop_loss, choose(bot.stop_in_atr, plan.atr, entry))
    gain = times(bot.take_profit, choose(bot.target_in_atr, plan.atr, entry))
    liquidation = times(entry, side - 1.0 / bot.leverage) / (1.0 - times(side, account.maintenance))
    plan.liquidation, plan.distance = liquidation, distance
    plan.floor = max(times(side, entry) - distance, liquidation)
    plan.target = times(side, entry) + gain
    plan.trigger = plan.target + times(entry, account.trade_through)
    plan.above, plan.below = bound_levels(side < 0, plan.floor, plan.trigger)
    plan.bar, plan.order = bar, TIMEOUT
    plan.stay = choose(bot.max_bars > 0, min(plan.last + 0, bar + bot.max_bars - 1), plan.last)


@shared
def approach_block(plan: Plan, bot: Bot, tape: Tape) -> None:
    """A head start for `find_exit`, where nothing but fixed levels can end the trade early."""
    if not (bot.trailing | bot.exit_on_opposite):
        plan.bar = skip_blocks(tape, plan.bar + 0, plan.above, plan.below)


@shared
def approach_bar(plan: Plan, bot: Bot, tape: Tape) -> None:
    if not (bot.trailing | bot.exit_on_opposite):
        plan.bar = skip_bars(tape, plan.bar + 0, plan.above, plan.below)


@shared
def find_exit(plan: Plan, position: Position, bot: Bot, tape: Tape, votes: Votes | None) -> None:
    """Settle on the exit bar, and look up what `leave` needs of it."""
    # The head start has usually found it.
    if plan.bar > plan.stay or not touches(
        at(tape.bars, plan.bar), position.side, plan.floor, plan.trigger
    ):
        _search(plan, int(position.side < 0), bot, tape, votes)
    position.exit_bar = min(plan.bar, plan.last)
    bar = at(tape.bars, position.exit_bar)
    plan.open, plan.high, plan.low, plan.close = bar.open, bar.high, bar.low, bar.close
    plan.funding_due = 0.0
    if len(tape.funding):
        sums, first, last = tape.funding, position.entry_bar, position.exit_bar
        plan.funding_due = (sums[last, 0] - sums[first, 0]) + (sums[last, 1] - sums[first, 1])


@shared
def _search(plan: Plan, short: int, bot: Bot, tape: Tape, votes: Votes | None) -> None:
    """Move `plan.bar` to the first bar that touches a level, or else past `plan.stay`."""
    bar, top = plan.bar + 0, plan.trigger
    while True:
        reach = plan.stay + 0
        if bot.exit_on_opposite:
            reach = min(reach, bar + _TURN)
            signal, _ = next_signal(tape.signals, bot, votes, bar, reach + 1, 1 - 2 * short)
            if signal <= reach:
                plan.stay = reach = signal
                plan.order = SIGNAL
        if bot.trailing and plan.distance < math.inf:
            bar, plan.floor = first_trailing_touch(
                tape, short, bar, reach, plan.floor, top, plan.distance
            )
        else:
            bar = first_touch(tape, short, bar, reach, plan.floor, top)
        if bar <= reach or reach == plan.stay:
            plan.bar = bar
            return


@shared
def leave(position: Position, plan: Plan, account: Account) -> None:
    """Fill in why and at what price the position leaves on its exit bar."""
    opening = times(position.side, plan.open)
    worst, best = signed_range(plan, position.side)
    touched = plan.bar <= plan.stay
    ordered = (not touched) & (plan.stay < plan.last)
    held_at_open = ordered | (touched & (position.exit_bar > position.entry_bar))
    gapped_down = held_at_open & (opening <= plan.floor)
    gapped_up = held_at_open & (opening >= plan.trigger)
    at_open = ordered | gapped_down | gapped_up
    stopped = gapped_down | (touched & (not gapped_up) & (worst <= plan.floor))
    won = (touched | gapped_up) & (not stopped)
    gapped_out = held_at_open & (opening <= plan.liquidation)
    liquidated = gapped_out | (stopped & (plan.floor == plan.liquidation))

    # Each line overrides those before it.
    reason = choose(ordered, plan.order, END)
    price = choose(ordered, opening, times(position.side, plan.close))
    reason, price = choose(won, TARGET, reason), choose(won, max(plan.target, opening), price)
    reason, price = choose(stopped, STOP, reason), choose(stopped, min(plan.floor, opening), price)
    position.reason = choose(liquidated, LIQUIDATION, reason)
    price = choose(liquidated, plan.liquidation, price)

    slippage = choose(won | liquidated, 0.0, account.slippage)
    position.exit_price = times(abs(price), 1.0 - times(position.side, slippage))
    position.frees_at = position.exit_bar - int(ordered)
    position.phase = choose(at_open, AT_OPEN, choose(touched, WITHIN_BAR, AT_CLOSE))
    position.contested = stopped & (best >= plan.trigger) & (not at_open)
    units = times(position.side, position.quantity)
    position.funding = choose(liquidated, 0.0, times(units, plan.funding_due))
