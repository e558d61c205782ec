"""A made-up bar after each market's last, on which the engine decides and sizes the orders."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.data.bars import PRICE_COLUMNS, SPREAD_COLUMN, Bars
from orchestrator.data.days import ONE_DAY
from orchestrator.data.funding import HOURS_COLUMN
from orchestrator.data.timeframes import bar_seconds
from orchestrator.engine.market import Market

_LASTING = (HOURS_COLUMN, SPREAD_COLUMN)  # Of other columns, the next bar has no value yet.
_LONGEST_HOLIDAY = 14 * ONE_DAY


def next_times(markets: Sequence[Bars]) -> dict[str, np.datetime64]:
    """By symbol. A market that has missed the latest bars reopens with the others, unless it has
    been shut for longer than any holiday: it has then ended, and has no next bar."""
    own = {bars.symbol: _next_time(bars) for bars in markets}
    latest = max(bars.time[-1] for bars in markets)
    reopening = min(time for time in own.values() if time > latest)
    return {
        symbol: max(time, reopening)
        for symbol, time in own.items()
        if latest - time < _LONGEST_HOLIDAY
    }


def with_next_bar(market: Market, time: np.datetime64, price: float) -> Market:
    bars = market.bars
    prices: dict[str, Any] = {name: np.append(getattr(bars, name), price) for name in PRICE_COLUMNS}
    longer: Bars = replace(
        bars,
        time=np.append(bars.time, time),
        volume=None if bars.volume is None else np.append(bars.volume, 0.0),
        extras={
            name: np.append(values, values[-1] if name in _LASTING else np.nan)
            for name, values in bars.extras.items()
        },
        **prices,
    )
    return replace(market, bars=longer)


def _next_time(bars: Bars) -> np.datetime64:
    """After a session's last bar, the next session is taken to open as that one did."""
    step = np.timedelta64(round(1e6 * bar_seconds(bars.time)) or 1, "us")
    following: np.datetime64 = bars.time[-1] + step
    dates = bars.dates
    if bars.is_daily or following < bars.day.closing(dates[-1:])[0]:
        return following
    tomorrow = dates[-1] + ONE_DAY
    reopens = np.busday_offset(tomorrow, 0, "forward") if bars.day.weekdays else tomorrow
    opened = bars.time[dates.searchsorted(dates[-1])]
    return np.datetime64(max(following, opened + (reopens - dates[-1])))
