"""Taking out prices at which nothing traded, so that no order fills at them."""

from dataclasses import replace

import numpy as np

from orchestrator.data.bars import Bars, idle_rows
from orchestrator.data.funding import FUNDING_COLUMN, with_same_payments
from orchestrator.data.read.anomalies import Locate, beyond_neighbours, jumps_beyond
from orchestrator.data.timeframes import DAY, HOUR, bar_seconds, format_span, format_time
from orchestrator.text import counted
from orchestrator.units import format_number

_TEN_TIMES = 9.9  # after rounding. In October 2025 a coin really traded at 1/9.8 of its close.
_LONE = 5
_FEW_TICKS = 0.01  # A stock under this price can really trade at ten times the last.


def without_idle_bars(bars: Bars, funding_interval: str | None, locate: Locate) -> Bars:
    """The funding that fell due in them is paid at the next bar."""
    idle = idle_rows(bars.columns)
    if not idle.any():
        return bars
    traded = bars.take(~idle)
    if FUNDING_COLUMN in bars.extras:
        traded = with_same_payments(traded, bars, funding_interval)
    warning = (
        f"dropped {counted(int(idle.sum()), 'flat bar')} without volume, in which nothing traded "
        f"(first at {locate(bars.time[idle.argmax()])})"
    )
    return replace(traded, warnings=(*bars.warnings, warning))


def without_stray_bars(bars: Bars, locate: Locate) -> Bars:
    """Such as one in pence among pounds: it opens or closes ten times off, and the next is back."""
    jumps = jumps_beyond(bars, _TEN_TIMES)
    suspects = np.setdiff1d(np.append(jumps - 1, jumps), [0, len(bars) - 1])
    before, after = bars.close[suspects - 1], bars.open[suspects + 1]
    higher, lower = np.maximum(before, after), np.minimum(before, after)
    strays = suspects[(higher / 2 < lower) & (lower >= _FEW_TICKS)]
    if not len(strays):
        return bars
    warning = (
        f"dropped {counted(len(strays), 'bar')} ten times off the bars on both sides "
        f"(first at {locate(bars.time[strays[0]])})"
    )
    kept = bars.take(~np.isin(np.arange(len(bars)), strays))
    return replace(kept, warnings=(*bars.warnings, warning))


def without_bad_ticks(bars: Bars, locate: Locate) -> Bars:
    """A lone high or low ten times off goes back to the bar's open or close, which did trade."""
    if not np.any(bars.high >= _TEN_TIMES * bars.low):
        return bars
    top, bottom = np.maximum(bars.open, bars.close), np.minimum(bars.open, bars.close)
    highs, lows = bars.high >= _TEN_TIMES * top, bottom >= _TEN_TIMES * bars.low
    if (highs | lows).any():
        ratios = beyond_neighbours(bars)
        highs, lows = highs & (ratios[0] > _LONE), lows & (ratios[1] > _LONE)
    if not (count := int(np.sum(highs | lows))):
        return bars
    bar = int(np.argmax(highs | lows))
    name = "high" if highs[bar] else "low"
    warning = (
        f"cut back a lone high or low, ten times off or more, in {counted(count, 'bar')} "
        f"(first a {name} of {format_number(bars.columns[name][bar])} at {locate(bars.time[bar])})"
    )
    high, low = np.where(highs, top, bars.high), np.where(lows, bottom, bars.low)
    return replace(bars, high=high, low=low, warnings=(*bars.warnings, warning))


def without_live_quote(bars: Bars) -> Bars:
    """Yahoo, for one, ends a download with the latest quote, which the bar before it holds too."""
    time, step = bars.time, bar_seconds(bars.time)
    slack = 0.2 * step if step > DAY else HOUR if step == DAY else 0.1 * step
    short = np.diff(time).view(np.int64) < 1e6 * (step - slack)
    if len(short) < 3 or not short[-1] or short[:-1].mean() > 0.01:
        return bars
    warning = (
        f"dropped a live quote: the last row, {format_time(time[-1])}, lies inside the "
        f"{format_span(step)} bar of {format_time(bars.shown_time(-2))}"
    )
    return replace(bars[:-1], warnings=(*bars.warnings, warning))
