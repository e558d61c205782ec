"""Indicators whose every value depends on the one before. Each index takes one series."""

import math
from typing import Any

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import times

# The values seen while seeding, their mean, the last value, and the level less that value.
Smoothing = tuple[int, float, float, float]
_UNSEEDED = (0, 0.0, 0.0, math.nan)


@shared
def _smoothed(state: Smoothing, value: float, period: int, keep: float) -> tuple[Smoothing, float]:
    """One step of exponential smoothing, seeded with a mean. A NaN starts the seeding again."""
    seen, mean, last, gap = state
    # Following the level's gap to the value keeps a flat series exact, in a short chain.
    gap = times(keep, gap) + times(keep, last - value)
    if gap != gap:
        seen = seen + 1 if value == value else 0
        mean = mean + (value - mean) / seen if seen > 1 else value
        gap = mean - value if seen == period else math.nan
    return (seen, mean, value, gap), value + gap


@Kernel
def smooth(row: int, values: Any, period: int, weight: float, start: int, out: Any) -> None:
    """The values before bar `start` don't count."""
    state = _UNSEEDED
    for bar in range(values.shape[1]):
        value = values[row, bar] if bar >= start else math.nan
        state, out[row, bar] = _smoothed(state, value, period, 1.0 - weight)


@Kernel
def relative_strength(row: int, closes: Any, period: int, out: Any) -> None:
    """Wilder's RSI. In one loop its two smoothings overlap, and take the time of one."""
    gains = moves = _UNSEEDED
    keep, last = 1.0 - 1.0 / period, math.nan
    for bar in range(closes.shape[1]):
        change = closes[row, bar] - last
        last = closes[row, bar]
        gains, gain = _smoothed(gains, times(0.5, abs(change) + change), period, keep)
        moves, move = _smoothed(moves, abs(change), period, keep)
        out[row, bar] = times(100.0, gain / move) if move != 0.0 else 50.0


@Kernel
def running_total(row: int, values: Any, restarts: Any, out: Any) -> None:
    """A sum that begins again at each restart. A NaN shows at its own bar and adds nothing."""
    total = 0.0
    for bar in range(values.shape[1]):
        value = values[row, bar]
        total = 0.0 if restarts[row, bar] else total
        total += value if value == value else 0.0
        out[row, bar] = total if value == value else math.nan


@Kernel
def parabolic_sar(row: int, high: Any, low: Any, step: float, limit: float, out: Any) -> None:
    """Wilder's stop and reverse, started as TA-Lib starts it. Needs two bars.

    A falling trend is a rising one in negated prices, which `side` supplies.
    """
    fall = low[row, 0] - low[row, 1]
    side = -1.0 if fall > 0.0 and fall > high[row, 1] - high[row, 0] else 1.0
    stop = low[row, 0] if side > 0.0 else -high[row, 0]
    peak = high[row, 1] if side > 0.0 else -low[row, 1]
    speed = step
    for bar in range(1, high.shape[1]):
        before = bar - 1 if bar > 1 else 1
        top = max(high[row, bar], high[row, before])
        bottom = min(low[row, bar], low[row, before])
        if (low[row, bar] if side > 0.0 else -high[row, bar]) <= stop:
            stop = -max(peak, top if side > 0.0 else -bottom)
            side, speed = -side, step
            peak = high[row, bar] if side > 0.0 else -low[row, bar]
        best = high[row, bar] if side > 0.0 else -low[row, bar]
        speed = min(speed + step, limit) if best > peak else speed
        peak = max(peak, best)
        out[row, bar] = times(side, stop)
        stop = min(stop + times(speed, peak - stop), bottom if side > 0.0 else -top)


@Kernel
def supertrend(row: int, middle: Any, reach: Any, close: Any, out: Any) -> None:
    """Bands at `reach` from `middle` that only tighten; a close through one switches sides."""
    upper, lower, rising, last_close = math.inf, -math.inf, True, math.nan
    for bar in range(close.shape[1]):
        above, below = middle[row, bar] + reach[row, bar], middle[row, bar] - reach[row, bar]
        if above != above:
            out[row, bar] = math.nan
            continue
        upper = above if above < upper or last_close > upper else upper
        lower = below if below > lower or last_close < lower else lower
        if last_close == last_close:
            rising = close[row, bar] >= lower if rising else close[row, bar] > upper
        last_close = close[row, bar]
        out[row, bar] = lower if rising else upper
