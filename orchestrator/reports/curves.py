"""Arithmetic on curves: thinning them for a page, and the daily Sharpe ratio."""

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.data.bars import Floats
from orchestrator.engine.performance import returns_of, sharpe_ratio
from orchestrator.statistics.curves import thin

_FEWEST_DAYS = 5


def milliseconds(times: Times) -> Floats:
    return times.astype("datetime64[ms]").astype(np.float64)


def thinned(times: Times, values: Floats, most: int) -> dict[str, Floats]:
    """The columns of a line over time."""
    kept = thin(values, most)
    return {"x": milliseconds(times[kept]), "y": values[kept]}


def thinning_note(count: int, most: int) -> str:
    if count <= most:
        return ""
    return f" Thinned from {count:,} points to at most {most:,}, keeping highs and lows."


def daily_sharpe(times: Times, growth: Floats) -> float | None:
    """From the returns between the last equity of one trading day and the next.

    A year has as many days as the data has in one, so about 252 for shares and 365 for crypto.
    None where there are too few days, or no day has more than one bar.
    """
    days = times.astype("datetime64[D]").astype(np.int64)
    last_bars = np.append(np.flatnonzero(np.diff(days)), len(days) - 1)
    if len(last_bars) < _FEWEST_DAYS or len(last_bars) == len(days):
        return None
    days_a_year = 365 * (len(last_bars) - 1) / float(days[-1] - days[0])
    return sharpe_ratio(returns_of(growth[last_bars]), days_a_year)
