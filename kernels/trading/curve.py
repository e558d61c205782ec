"""Returns and drawdown of the equity curve, a span of bars at a time."""

from typing import NamedTuple

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at
from orchestrator.kernels.trading.bar_returns import Sums, sum_returns
from orchestrator.kernels.trading.structures import BLOCK, RETURNS, Ledger, MarketArrays, Position
from orchestrator.kernels.trading.vectors import choose


class Span(NamedTuple):
    """Bars that close with the same positions, over which equity is linear in the close."""

    first: int
    stop: int
    quantity: float  # net, so negative when short
    price: float  # any one,
    equity: float  # and the equity at that price


@shared
def span_of(position: Position) -> Span:
    """Of a bot's only position, which has its exit and is sized as if the balance were 1."""
    first, stop = position.entry_bar + 0, position.exit_bar + 0
    return Span(first, stop, times(position.side, position.quantity), position.entry_price, 1.0)


@shared
def equity_at(span: Span, close: float) -> float:
    return span.equity + times(span.quantity, close - span.price)


@shared
def sum_span(span: Span, market: MarketArrays, depth: int) -> Sums:
    """Of the bars after its first. There may be none."""
    close = at(market.close, span.first)
    if (span.stop <= span.first + 1) | (span.quantity == 0):
        return 0.0, 0.0, 0.0, close, close
    last, offset = span.stop - 1, span.equity / span.quantity - span.price
    if depth == RETURNS:  # What is not read is not compiled, and is nearly half of the work.
        returns, squares, _, _, _ = sum_returns(market.close, span.first, last, offset)
        return returns, squares, 0.0, close, close
    return sum_returns(market.close, span.first, last, offset)


@shared
def follow_drawdown(
    span: Span, market: MarketArrays, peak: float, trough: float
) -> tuple[float, float]:
    """The peak and the lowest equity over its peak, after these bars.

    The order of a block's closes matters only if it has both a new peak and a new trough.
    """
    for block in range(span.first >> 4, (span.stop + BLOCK - 1) >> 4):
        first, stop = max(block << 4, span.first), min((block + 1) << 4, span.stop)
        one = equity_at(span, at(market.block_closes, 2 * block))
        other = equity_at(span, at(market.block_closes, 2 * block + 1))
        higher = max(peak, max(one, other))
        deeper = min(trough, min(one, other) / higher)
        # Part of a block changes nothing if all of it would not.
        if int(higher > peak) + int(deeper < trough) + int(stop - first < BLOCK) > 1:
            higher, deeper = peak, trough
            for bar in range(first, stop):
                equity = equity_at(span, at(market.close, bar))
                higher = max(higher, equity)
                deeper = min(deeper, equity / higher)
        peak, trough = higher, deeper
    return peak, trough


@shared
def add_return(ledger: Ledger, change: float) -> None:
    square = times(change, change)
    ledger.returns += change
    ledger.squares += square
    ledger.downside += choose(change < 0, square, 0.0)


@shared
def mark_equity(ledger: Ledger, equity: float) -> None:
    ledger.peak = max(ledger.peak, equity)
    ledger.trough = min(ledger.trough, equity / ledger.peak)


@shared
def hold(ledger: Ledger, span: Span, market: MarketArrays) -> None:
    """Account for a span whose price is its first close."""
    before = ledger.equity
    add_return(ledger, choose(before > 0, (span.equity - before) / before, 0.0))
    returns, squares, downside, lowest, highest = sum_span(span, market, ledger.depth + 0)
    ledger.returns += returns
    ledger.squares += squares
    ledger.downside += downside
    ledger.equity = equity_at(span, at(market.close, span.stop - 1))
    if ledger.depth == RETURNS:
        return
    one, other = equity_at(span, lowest), equity_at(span, highest)
    low, high = min(one, other), max(one, other)
    if (high > ledger.peak) & (low / high < ledger.trough):
        ledger.peak, ledger.trough = follow_drawdown(span, market, ledger.peak, ledger.trough)
    else:
        mark_equity(ledger, low)
        ledger.peak = max(ledger.peak, high)
