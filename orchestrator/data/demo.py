"""Synthetic markets: clustered volatility, fat tails, and if wanted an effect to find."""

import numpy as np

from orchestrator.data.bars import Bars, Floats

DEMO_SYMBOL = "SYNTHETIC-DEMO"
DEMO_EFFECT = 0.25  # about the least that the demo's three weeks of holdout can confirm

_STEPS_A_BAR = 8
_BARS_A_DAY = 96
_VOLATILITY = 0.0028  # a bar: about 50% a year
_DEMO_VOLATILITY = 0.002  # less, since its trends double the daily moves: about 75% a year
_VOLATILITY_MEMORY = 100  # bars
_TREND_MEMORY = 60


def demo_market() -> Bars:
    """The market that jobs run on without `--data`."""
    return synthetic_market(seed=1, effect=DEMO_EFFECT, symbol=DEMO_SYMBOL, usual=_DEMO_VOLATILITY)


def synthetic_market(
    seed: int,
    count: int = 10_000,
    effect: float = 0.0,
    drift: float = 0.0,
    symbol: str = "SYNTHETIC",
    usual: float = _VOLATILITY,
    hours: range | None = None,
) -> Bars:
    """Fifteen-minute bars.

    `effect` plants trends that come and go: the deviation of the hidden expected return, in units
    of a bar's volatility. `drift` is a steady expected return a year. With neither, the price is a
    martingale. `usual` is a bar's usual volatility. With `hours`, the trends move the price only
    in those hours of the UTC day.
    """
    return _bars(symbol, *_walk(seed, count, effect, drift, usual, hours))


def _walk(
    seed: int, count: int, effect: float, drift: float, usual: float, hours: range | None = None
) -> tuple[Floats, Floats]:
    """The prices after each step, as [bar, step], and each bar's volume."""
    # NumPy promises that this older generator's numbers never change.
    random = np.random.RandomState(seed)
    daily_rhythm = 0.2 * np.sin(2 * np.pi * np.arange(count) / _BARS_A_DAY)
    level = 0.4 * _wander(random, count, _VOLATILITY_MEMORY) + 0.25 * random.normal(size=count)
    volatility = usual * np.exp(level + daily_rhythm - 0.23)
    trend = effect * volatility * _wander(random, count, _TREND_MEMORY)
    if hours is not None:
        trend *= np.isin(np.arange(count) % _BARS_A_DAY // 4, hours)
    expected = trend + drift / (365 * _BARS_A_DAY) - volatility**2 / 2

    noise = random.normal(size=(count, _STEPS_A_BAR)) * (volatility / _STEPS_A_BAR**0.5)[:, None]
    steps = noise + expected[:, None] / _STEPS_A_BAR
    path = _quoted(100 * np.exp(np.cumsum(steps).reshape(steps.shape)))
    return path, 1e5 * np.abs(steps).sum(axis=1) * random.lognormal(0, 0.3, count)


def _bars(symbol: str, path: Floats, volume: Floats, first: float = 100.0) -> Bars:
    opens = np.concatenate([[first], path[:-1, -1]])
    return Bars(
        symbol,
        np.datetime64("2024-01-01", "us") + np.arange(len(path)) * np.timedelta64(15, "m"),
        open=opens,
        high=np.maximum(opens, path.max(axis=1)),
        low=np.minimum(opens, path.min(axis=1)),
        close=path[:, -1].copy(),
        volume=volume.round(2),
        synthetic=True,
        asset_class_reason="open at weekends",
    )


def _wander(random: np.random.RandomState, count: int, memory: int) -> Floats:
    """Noise of deviation 1 that forgets its past over about `memory` bars."""
    weights = np.exp(-np.arange(8 * memory) / memory)
    shocks = random.normal(size=count + len(weights) - 1)
    return np.convolve(shocks, weights / np.linalg.norm(weights), "valid").astype(np.float64)


def _quoted(prices: Floats) -> Floats:
    """Seven digits, as an exchange would quote; this also hides the last bits of `exp`."""
    scale = 10.0 ** (6 - np.floor(np.log10(prices)))
    quoted: Floats = np.round(prices * scale) / scale
    return quoted
