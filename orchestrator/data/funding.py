"""Funding rates laid out for the backtester, which reads one bar's rate for each instant due."""

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.data.bars import Floats

FUNDING_COLUMN = "funding_rate"
FUNDING_PERIOD = np.timedelta64(8, "h")  # due at 00:00, 08:00 and 16:00 UTC
_EPOCH = np.datetime64(0, "us")


def instants_due(time: Times) -> Floats:
    """How many instants each bar is the first at or after."""
    before = time[:1] - np.timedelta64(1, "us")
    return np.diff((np.concatenate([before, time]) - _EPOCH) // FUNDING_PERIOD).astype(np.float64)


def _last_instant(time: Times) -> Times:
    instants: Times = time - (time - _EPOCH) % FUNDING_PERIOD
    return instants


def rates_by_bar(time: Times, paid_at: Times, rates: Floats) -> Floats:
    """A column that charges these payments, each at the first instant at or after it.

    A bar that answers for several instants holds their mean, so the sum charged is kept. Bars
    with no payment are NaN, and none holds a rate that was paid after it opened.
    """
    due = _EPOCH - (_EPOCH - paid_at) // FUNDING_PERIOD * FUNDING_PERIOD
    bars = np.searchsorted(time, due)
    counted = (due >= time[0]) & (bars < len(time)) & ~np.isnan(rates)
    totals = np.bincount(bars[counted], rates[counted], len(time))
    paid = np.bincount(bars[counted], minlength=len(time)) > 0
    return np.where(paid, totals / np.maximum(instants_due(time), 1), np.nan)


def payments(time: Times, column: Floats) -> tuple[Times, Floats]:
    """The instants that a column is read for, and the rate read for each."""
    first, last = _last_instant(time[[0, -1]])
    instants = np.arange(first, last + FUNDING_PERIOD, FUNDING_PERIOD)
    instants = instants[instants >= time[0]]
    return instants, column[np.searchsorted(time, instants)]
