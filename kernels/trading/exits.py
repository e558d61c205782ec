"""When, where and why a position leaves. Prices are signed, as in `touches`."""

import math
from typing import NamedTuple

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
    Position,
    Tape,
)
from orchestrator.kernels.trading.touches import first_touch, first_trailing_touch, signed_range
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import Votes, next_signal

# Opposite signals and levels are sought in turns, so that neither search runs far past the other.
_TURN = 256


class Levels(NamedTuple):
    liquidation: float
    floor: float  # the nearer of stop and liquidation price
    target: float
    trigger: float  # the price that fills the target


@shared
def plan_exit(
    position: Position, bot: Bot, tape: Tape, votes: Votes | None, account: Account, last: int
) -> None:
    """Fill in the exit of a position that has its side and entry, in a cycle ending at `last`."""
    side, entry, bar = position.side, position.entry_price, position.entry_bar + 0
    short = int(side < 0)
    atr = at(tape.bars, bar).last_atr
    distance = times(bot.stop_loss, atr if bot.stop_in_atr else entry)
    target = times(side, entry) + times(bot.take_profit, atr if bot.target_in_atr else entry)
    trigger = target + times(entry, account.trade_through)
    liquidation = times(entry, side - 1.0 / bot.leverage) / (1.0 - times(side, account.maintenance))
    floor = max(times(side, entry) - distance, liquidation)

    # `stay` is the last bar that the position would see whole if it touched no level.
    stay = min(last, bar + bot.max_bars - 1) if bot.max_bars else last
    order = TIMEOUT
    while True:
        reach = stay
        if bot.exit_on_opposite:
            reach = min(stay, bar + _TURN)
            signal, _ = next_signal(tape.signals, bot, votes, bar, reach + 1, side)
            if signal <= reach:
                stay = reach = signal
                order = SIGNAL
        if bot.trailing and distance < math.inf:
            bar, floor = first_trailing_touch(tape, short, bar, reach, floor, trigger, distance)
        else:
            bar = first_touch(tape, short, bar, reach, floor, trigger)
        if bar <= reach or reach == stay:
            break

    levels = Levels(liquidation, floor, target, trigger)
    if bar <= stay:
        _leave_on_touch(position, tape, account, levels, bar)
    elif stay < last:
        _leave_on_order(position, tape, account, levels, bar, order)
    else:
        price = times(side, at(tape.bars, last).close)
        _leave(position, account, last, AT_CLOSE, END, price)


@shared
def _leave_on_touch(
    position: Position, tape: Tape, account: Account, levels: Levels, bar: int
) -> None:
    prices = at(tape.bars, bar)
    opening = times(position.side, prices.open)
    worst, best = signed_range(prices, position.side)
    held = bar > position.entry_bar
    gapped_down = held & (opening <= levels.floor)
    gapped_up = held & (opening >= levels.trigger)
    gapped = gapped_down | gapped_up
    won = gapped_up | (worst > levels.floor)
    reason = choose(won, TARGET, STOP)
    price = choose(won, max(levels.target, opening), min(levels.floor, opening))
    unguarded = levels.floor == levels.liquidation
    if (held & (opening <= levels.liquidation)) | (unguarded & (reason == STOP)):
        reason, price = LIQUIDATION, levels.liquidation
    _leave(position, account, bar, choose(gapped, AT_OPEN, WITHIN_BAR), reason, price)
    position.contested = (worst <= levels.floor) & (best >= levels.trigger) & (not gapped)


@shared
def _leave_on_order(
    position: Position, tape: Tape, account: Account, levels: Levels, bar: int, reason: int
) -> None:
    price = times(position.side, at(tape.bars, bar).open)
    if price <= levels.liquidation:
        reason, price = LIQUIDATION, levels.liquidation
    elif price <= levels.floor:
        reason = STOP
    elif price >= levels.trigger:
        reason = TARGET
    _leave(position, account, bar, AT_OPEN, reason, price)
    position.frees_at = bar - 1


@shared
def _leave(
    position: Position, account: Account, bar: int, phase: int, reason: int, price: float
) -> None:
    slippage = choose((reason == TARGET) | (reason == LIQUIDATION), 0.0, account.slippage)
    position.exit_price = times(abs(price), 1.0 - times(position.side, slippage))
    position.exit_bar = position.frees_at = bar
    position.phase = phase
    position.reason = reason
    position.contested = False
