"""Indicators whose every value depends on the one before. Each index takes one series."""

import math
from typing import Any

from orchestrator.kernels.compiling import Kernel
from orchestrator.kernels.primitives import times


@Kernel
def smooth(row: int, values: Any, period: int, weight: float, start: int, out: Any) -> None:
    """Exponential smoothing, seeded with the mean of `period` values from bar `start` on.

    A NaN starts the seeding again.
    """
    seen, level = 0, 0.0
    for bar in range(values.shape[1]):
        value = values[row, bar]
        if value != value or bar < start:
            seen, level = 0, 0.0
        elif seen == period:
            level += times(weight, value - level)
        else:
            seen += 1
            level += (value - level) / seen
        out[row, bar] = level if seen == period else math.nan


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
