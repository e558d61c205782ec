"""Returns and drawdown of the equity curve, a span of bars at a time."""

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import highest_bit, times
from orchestrator.kernels.records import at
from orchestrator.kernels.trading.layout import EXTREME_LEVELS, Ledger, Span, Tape
from orchestrator.kernels.trading.vectors import choose

_LONGEST_LOOKUP = 2**EXTREME_LEVELS - 1


@shared
def read_span(span: Span, tape: Tape, first: int, stop: int) -> None:
    """Look up the bars from `first` to before `stop`. There may be none."""
    span.first, span.stop = first, stop
    stop = max(stop, first + 1)
    start, end = at(tape.bars, first), at(tape.bars, stop - 1)
    span.first_close, span.last_close = start.close, end.close
    span.moves = (end.moves - start.moves) + (end.moves_residue - start.moves_residue)
    high = low = start.close
    while first < stop:
        # Two lookups of one length, which overlap, cover the bars.
        count = min(stop - first, _LONGEST_LOOKUP)
        level = highest_bit(count)
        second = first + count - (1 << level)
        high = max(high, max(_extreme(tape, first, level, 0), _extreme(tape, second, level, 0)))
        low = min(low, min(_extreme(tape, first, level, 1), _extreme(tape, second, level, 1)))
        first += count
    span.highest_close, span.lowest_close = high, low


@shared
def _extreme(tape: Tape, first: int, level: int, lowest: int) -> float:
    offset = at(tape.extremes, (first * EXTREME_LEVELS + level) * 2 + lowest)
    close: float = at(tape.close, first + int(offset))
    return close


@shared
def _add_return(ledger: Ledger, equity: float, happens: bool) -> None:
    equity = choose(happens, equity, ledger.equity)
    change = times(equity - ledger.equity, ledger.per_balance)
    ledger.returns += change
    ledger.squared_returns += times(change, change)
    ledger.equity = equity
    per_balance = choose(ledger.balance > 0, 1.0 / ledger.balance, 0.0)
    ledger.per_balance = choose(happens, per_balance, ledger.per_balance)


@shared
def stay_flat(ledger: Ledger, happens: bool) -> None:
    """Account for any number of bars that close with no position."""
    _add_return(ledger, ledger.balance, happens)
    ledger.peak = max(ledger.peak, ledger.equity)
    ledger.trough = min(ledger.trough, ledger.equity / ledger.peak)


@shared
def hold(ledger: Ledger, span: Span) -> None:
    """Account for a span that has its equity and quantity. `walk_span` must follow."""
    _add_return(ledger, span.equity, span.stop > span.first)
    span.equity = ledger.equity
    exposure = times(span.quantity, ledger.per_balance)
    ledger.returns += times(exposure, span.last_close - span.first_close)
    ledger.squared_returns += times(times(exposure, span.moves), exposure)
    ledger.equity = _equity_at(span, span.last_close)
    at_high, at_low = _equity_at(span, span.highest_close), _equity_at(span, span.lowest_close)
    peak = max(ledger.peak, max(at_high, at_low))
    trough = min(ledger.trough, min(at_high, at_low) / peak)
    needs_walk = (peak > ledger.peak) & (trough < ledger.trough)
    ledger.peak = choose(needs_walk, ledger.peak, peak)
    ledger.trough = choose(needs_walk, ledger.trough, trough)
    span.needs_walk = needs_walk


@shared
def walk_span(ledger: Ledger, span: Span, tape: Tape) -> None:
    """Follow the drawdown bar by bar, in the few spans that their extremes don't settle."""
    if span.needs_walk:
        peak, trough = ledger.peak, ledger.trough
        for bar in range(span.first, span.stop):
            equity = _equity_at(span, at(tape.close, bar))
            peak = max(peak, equity)
            trough = min(trough, equity / peak)
        ledger.peak, ledger.trough = peak, trough


@shared
def _equity_at(span: Span, close: float) -> float:
    return span.equity + times(span.quantity, close - span.first_close)
