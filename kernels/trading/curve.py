"""Returns and drawdown of the equity curve. Between events, equity is linear in the close."""

from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import highest_bit, times
from orchestrator.kernels.records import at
from orchestrator.kernels.trading.layout import EXTREME_LEVELS, Ledger, Tape

_LONGEST_SPAN = 2**EXTREME_LEVELS - 1


class Line(NamedTuple):
    """Equity as a function of the close."""

    equity: float
    close: float
    quantity: float  # net, so negative when short


@shared
def _equity_at(line: Line, close: float) -> float:
    return line.equity + times(line.quantity, close - line.close)


@shared
def _add_return(ledger: Ledger, equity: float) -> None:
    change = times(equity - ledger.equity, ledger.per_balance)
    ledger.returns += change
    ledger.squared_returns += times(change, change)
    ledger.equity = equity
    ledger.per_balance = 1.0 / ledger.balance if ledger.balance > 0 else 0.0


@shared
def stay_flat(ledger: Ledger) -> None:
    """Account for any number of bars that close with no position."""
    _add_return(ledger, ledger.balance)
    ledger.peak = max(ledger.peak, ledger.balance)
    ledger.trough = min(ledger.trough, ledger.balance / ledger.peak)


@shared
def hold(ledger: Ledger, tape: Tape, line: Line, first: int, last: int) -> None:
    """Account for bars `first..last`, which close with the same positions. `line` is at `first`."""
    _add_return(ledger, line.equity)
    start, end = at(tape.bars, first), at(tape.bars, last)
    exposure = times(line.quantity, ledger.per_balance)
    moves = (end.moves - start.moves) + (end.moves_residue - start.moves_residue)
    ledger.returns += times(exposure, end.close - start.close)
    ledger.squared_returns += times(times(exposure, moves), exposure)
    ledger.equity = _equity_at(line, end.close)
    while first <= last:
        stop = min(last + 1, first + _LONGEST_SPAN)
        if not _settle_span(ledger, tape, line, first, stop):
            _walk_span(ledger, tape, line, first, stop)
        first = stop


@shared
def _settle_span(ledger: Ledger, tape: Tape, line: Line, first: int, stop: int) -> bool:
    """The extremes settle a span, unless it could hold both a new peak and a new deepest fall."""
    level = highest_bit(stop - first)
    second = stop - (1 << level)
    high = max(_extreme(tape, first, level, 0), _extreme(tape, second, level, 0))
    low = min(_extreme(tape, first, level, 1), _extreme(tape, second, level, 1))
    at_high, at_low = _equity_at(line, high), _equity_at(line, low)
    peak = max(ledger.peak, max(at_high, at_low))
    trough = min(at_high, at_low) / peak
    if (peak > ledger.peak) & (trough < ledger.trough):
        return False
    ledger.peak = peak
    ledger.trough = min(ledger.trough, trough)
    return True


@shared
def _extreme(tape: Tape, first: int, level: int, lowest: int) -> float:
    offset = tape.extremes[np.uint64(first), np.uint64(level), np.uint64(lowest)]
    close: float = at(tape.close, first + int(offset))
    return close


@shared
def _walk_span(ledger: Ledger, tape: Tape, line: Line, first: int, stop: int) -> None:
    peak, trough = ledger.peak, ledger.trough
    for bar in range(first, stop):
        equity = _equity_at(line, at(tape.close, bar))
        peak = max(peak, equity)
        trough = min(trough, equity / peak)
    ledger.peak, ledger.trough = peak, trough
