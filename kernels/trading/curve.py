"""Returns and drawdown of the equity curve, a span of bars at a time."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import highest_bit, times
from orchestrator.kernels.records import at
from orchestrator.kernels.trading.structures import BLOCK, EXTREME_LEVELS, Ledger, Span, Tape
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
    high, low = span.highest_close, span.lowest_close
    peak, trough, needs_walk = _by_extremes(span, ledger.peak, ledger.trough, high, low)
    ledger.peak = choose(needs_walk, ledger.peak, peak)
    ledger.trough = choose(needs_walk, ledger.trough, trough)
    span.needs_walk = needs_walk


@shared
def _by_extremes(
    span: Span, peak: float, trough: float, high: float, low: float
) -> tuple[float, float, bool]:
    """The peak and trough after bars with these extreme closes, and whether order matters too."""
    at_high, at_low = _equity_at(span, high), _equity_at(span, low)
    higher = max(peak, max(at_high, at_low))
    deeper = min(trough, min(at_high, at_low) / higher)
    return higher, deeper, (higher > peak) & (deeper < trough)


@shared
def walk_span(ledger: Ledger, span: Span, tape: Tape) -> None:
    """Follow the drawdown block by block, in the few spans that their extremes don't settle."""
    if span.needs_walk:
        peak, trough = ledger.peak, ledger.trough
        for block in range(span.first >> 4, (span.stop + BLOCK - 1) >> 4):
            first, stop = max(block << 4, span.first + 0), min((block + 1) << 4, span.stop + 0)
            high, low = at(tape.block_closes, 2 * block), at(tape.block_closes, 2 * block + 1)
            higher, deeper, needs_walk = _by_extremes(span, peak, trough, high, low)
            # Part of a block changes nothing if all of it would not.
            if needs_walk or (stop - first < BLOCK and (higher > peak or deeper < trough)):
                higher, deeper = peak, trough
                for bar in range(first, stop):
                    equity = _equity_at(span, at(tape.close, bar))
                    higher = max(higher, equity)
                    deeper = min(deeper, equity / higher)
            peak, trough = higher, deeper
        ledger.peak, ledger.trough = peak, trough


@shared
def _equity_at(span: Span, close: float) -> float:
    return span.equity + times(span.quantity, close - span.first_close)
