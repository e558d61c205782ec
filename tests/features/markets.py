"""Seeded bars for the feature tests."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from orchestrator.data.bars import PRICE_COLUMNS, Bars
from orchestrator.data.read.reader import read_bars


def market(count=3000, seed=0, minutes=15, symbol="TEST", volatility=0.01):
    """A random walk with gaps, and with calm and wild spells."""
    random = np.random.default_rng(seed)
    spell = volatility * np.exp(0.6 * np.sin(np.arange(count) / 37 + seed))
    gaps = random.normal(0, 0.7, count) * (random.random(count) < 0.6)
    moves = np.column_stack([gaps, random.standard_t(5, count)]) * spell[:, None]
    opens, closes = (100 * np.exp(np.cumsum(moves))).reshape(count, 2).T.copy()
    high = np.maximum(opens, closes) * (1 + 0.5 * spell * random.exponential(size=count))
    low = np.minimum(opens, closes) / (1 + 0.5 * spell * random.exponential(size=count))
    time = np.datetime64("2024-01-01", "us") + np.arange(count) * np.timedelta64(minutes, "m")
    return Bars(symbol, time, opens, high, low, closes, random.lognormal(7, 0.8, count))


def map_prices(bars, change):
    return replace(bars, **{name: change(getattr(bars, name)) for name in PRICE_COLUMNS})


def with_flat_stretch(bars, first, end):
    """Nothing trades in these bars."""
    flat = (np.arange(len(bars)) >= first) & (np.arange(len(bars)) < end)
    price = bars.close[max(first - 1, 0)]
    still = map_prices(bars, lambda prices: np.where(flat, price, prices))
    return replace(still, volume=np.where(flat, 0.0, bars.volume))


@cache
def bars_of_kind(kind):
    """1,800 bars of 15 minutes: random, with a flat stretch, or real.

    On a longer stretch, quick exponential averages would come to differ in the last bit alone.
    """
    if kind != "real":
        return with_flat_stretch(market(1800), 1300, 1420) if kind == "flat" else market(1800)
    if not (folder := os.environ.get("ORCHESTRATOR_TEST_DATA")):
        pytest.skip("ORCHESTRATOR_TEST_DATA is not set")
    return read_bars(Path(folder, "series", "crypto_2023", "BTC_USDT-15m.feather"))[-1800:]


each_kind = pytest.mark.parametrize("kind", ["random", "flat", "real"])
