"""Splits and payouts, as an adjusted close reveals them."""

import re
from dataclasses import replace

import numpy as np

from orchestrator.data.bars import Bars
from orchestrator.data.read.column_names import name_key
from orchestrator.data.timeframes import format_time
from orchestrator.errors import InputError
from orchestrator.figures import percent
from orchestrator.text import counted, shown
from orchestrator.units import format_number

_ADJUSTED = re.compile("adj(?:usted)?close|closeadj")
_ROUNDING = 0.011  # of two prices with two decimals
_LEAST_PAYOUT = 0.001


def _adjusted_column(bars: Bars) -> str | None:
    names = (name for name in bars.extras if _ADJUSTED.search(name_key(name)))
    return next((name for name in names if not np.isnan(bars.extras[name]).all()), None)


def adjust(bars: Bars) -> Bars:
    """Scale each bar so that its close is the adjusted one."""
    if (name := _adjusted_column(bars)) is None:
        warning = "--adjust changes nothing, as there is no adjusted close among the columns"
        return replace(bars, warnings=(*bars.warnings, warning))
    adjusted, warnings = bars.extras[name], bars.warnings
    if (wrong := adjusted <= 0).any():
        bar = int(wrong.argmax())
        raise InputError(
            f"{bars.symbol}: {shown(name)} is {format_number(adjusted[bar])} on "
            f"{format_time(bars.time[bar])}, so --adjust cannot use it; pass it by with --start"
        )
    empty = np.isnan(adjusted)
    last_known = np.maximum.accumulate(np.where(empty, empty.argmin(), np.arange(len(bars))))
    factor = (adjusted / bars.close)[last_known]
    if empty.any():
        count = counted(int(empty.sum()), "bar")
        warnings += (f"scaled {count} without {shown(name)} like the last bar that has one",)
    close = np.where(empty, bars.close * factor, adjusted)

    def scaled(prices: np.ndarray) -> np.ndarray:
        return np.where(prices == bars.close, close, prices * factor)

    open_ = scaled(bars.open)
    high = np.maximum(scaled(bars.high), np.maximum(open_, close))
    low = np.minimum(scaled(bars.low), np.minimum(open_, close))
    return replace(bars, open=open_, high=high, low=low, close=close, warnings=warnings)


def unadjusted(bars: Bars) -> list[str]:
    """A warning, if the close and the adjusted close tell different stories."""
    if (name := _adjusted_column(bars)) is None:
        return []
    known = bars.extras[name] > 0
    adjusted, close = bars.extras[name][known], bars.close[known]
    if not len(close):
        return []
    off = np.abs(adjusted - close * (adjusted[-1] / close[-1]))
    if not np.any(off > np.maximum(_ROUNDING, _LEAST_PAYOUT * adjusted)):
        return []
    gains = [percent(prices[-1] / prices[0] - 1, signed=True) for prices in (close, adjusted)]
    return [
        f"the prices leave out splits or payouts: holding gives {gains[0]} by the close and "
        f"{gains[1]} by {shown(name)}; give --adjust"
    ]
