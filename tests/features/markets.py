"""Seeded bars for the feature tests."""

from dataclasses import replace

import numpy as np

from orchestrator.data.bars import PRICE_COLUMNS, Bars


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
