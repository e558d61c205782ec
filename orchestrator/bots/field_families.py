"""The families of filters, exit rules, orders, levels and priorities that `[space]` can name.

A family lists its members as a bot file would write them, with neighbours alike.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from orchestrator.bots.rankings import MOST_WARM_UP, highest_first, lowest_first, rank_exits
from orchestrator.bots.search_bars import SearchBars
from orchestrator.bots.thresholds import ranked, thresholds_at
from orchestrator.errors import InputError
from orchestrator.units import format_number

_DAY = 86_400
_SLOWER_SPANS = {"1h": 3600, "4h": 4 * 3600, "1d": _DAY, "1w": 7 * _DAY}
_LEAST_SLOWER = 4  # bars to a slower one
_VOLATILITY = "atr_14 / atr_100"
_CHANNELS = (5, 10, 20, 50)


def _trend(bars: SearchBars) -> list[Any]:
    """Trade only with the trend, on the next two slower timeframes that have enough bars."""
    own, room = bars.series.bars.interval_seconds, MOST_WARM_UP * bars.seconds_spanned
    spans = [
        span
        for span, seconds in _SLOWER_SPANS.items()
        if seconds >= _LEAST_SLOWER * own and seconds % own == 0
    ]
    return [
        {"long": f"close > sma_{period}@{span}", "short": f"close < sma_{period}@{span}"}
        for span in spans[:2]
        for period in (5, 10, 20, 50)
        if period * _SLOWER_SPANS[span] <= room
    ]


def _volatility(bars: SearchBars) -> list[Any]:
    ratios = bars.values(_VOLATILITY)
    cuts = thresholds_at(ranked(ratios), np.array([0.2, 0.35, 0.5, 0.65, 0.8]))
    return bars.distinct(f"{_VOLATILITY} {op} {format_number(cut)}" for op in "<>" for cut in cuts)


def _hours(bars: SearchBars) -> list[Any]:
    if bars.series.bars.interval_seconds >= _DAY:
        return []

    def between(first: int, stop: int) -> str:
        if stop == 24:
            return f"hour >= {first}"
        if stop > 24:
            return f"hour >= {first} or hour < {stop - 24}"
        return f"hour >= {first} and hour < {stop}" if first else f"hour < {stop}"

    return bars.distinct(between(at, at + length) for length in (2, 4, 8) for at in range(24))


def _weekdays(bars: SearchBars) -> list[Any]:
    one_day = (f"weekday {op} {day}" for op in ("==", "!=") for day in range(7))
    return bars.distinct(
        [*one_day, *(f"weekday {op} {d}" for op in ("<", ">=") for d in (2, 3, 5))]
    )


def _past_average(bars: SearchBars) -> list[Any]:
    """Either way: a trend's trade leaves when it falls back, and a reversal's when it recovers."""
    return [
        {"long": f"close {op} sma_{period}", "short": f"close {other} sma_{period}"}
        for op, other in ("<>", "><")
        for period in _CHANNELS
    ]


def _channel_break(bars: SearchBars) -> list[Any]:
    return [
        {"long": f"close < lowest(low, {n})[1]", "short": f"close > highest(high, {n})[1]"}
        for n in _CHANNELS
    ]


def _oscillator_extreme(bars: SearchBars) -> list[Any]:
    return [
        {"long": f"rsi_{period} > {level}", "short": f"rsi_{period} < {100 - level}"}
        for period, levels in ((2, (70, 90)), (14, (60, 70)))
        for level in levels
    ]


def _at_an_hour(bars: SearchBars) -> list[Any]:
    is_intraday = bars.series.bars.interval_seconds < _DAY
    return bars.distinct(f"hour == {hour}" for hour in range(24) if is_intraday)


def _breakout(bars: SearchBars) -> list[Any]:
    longer = [(f"highest(high, {n})", f"lowest(low, {n})") for n in (3, 5, 10, 20)]
    return [{"order": "stop", "long": a, "short": b} for a, b in [("high", "low"), *longer]]


def _pullback(bars: SearchBars) -> list[Any]:
    steps = [f"{share} * atr_14" for share in (0.1, 0.25, 0.5, 0.75)]
    return [{"order": "limit", "long": f"close - {s}", "short": f"close + {s}"} for s in steps]


def _swing_stop(bars: SearchBars) -> list[Any]:
    return [
        {"long": f"lowest(low, {n}) - {room}", "short": f"highest(high, {n}) + {room}"}
        for n in _CHANNELS
        for room in ("0.25 * atr_14", "atr_14")
    ]


def _swing_target(bars: SearchBars) -> list[Any]:
    return [{"long": f"highest(high, {n})", "short": f"lowest(low, {n})"} for n in (20, 50, 100)]


# By field and name.
FAMILIES: dict[str, dict[str, Callable[[SearchBars], list[Any]]]] = {
    "filters": {"trend": _trend, "volatility": _volatility, "hours": _hours, "weekdays": _weekdays},
    "exit_rules": {
        "average": _past_average,
        "channel": _channel_break,
        "oscillator": _oscillator_extreme,
        "hours": _at_an_hour,
        "rank": rank_exits,
    },
    "entry": {"breakout": _breakout, "pullback": _pullback},
    "stop_loss": {"swing": _swing_stop},
    "take_profit": {"swing": _swing_target},
    "priority": {"highest": highest_first, "lowest": lowest_first},
}
_NEEDS = {
    "trend": "bars of a day or shorter, over 20 slower ones or more",
    "volatility": "more than 100 bars",
    "hours": "bars shorter than a day",
    "weekdays": "bars of several weekdays",
}


def members_of(field: str, family: str, bars: SearchBars) -> list[Any]:
    if members := FAMILIES[field][family](bars):
        return members
    raise InputError(f"{family!r} needs {_NEEDS[family]}; leave it out, or use other bars")
