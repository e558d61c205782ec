"""Other orders in which a curve's good and bad stretches might have come."""

import math

import numpy as np

from orchestrator.data.bars import Floats

RESAMPLES = 2000
_LEAST_GROWTH = 1e-12  # stands for nothing left, which has no logarithm


def resample_growth(growth: Floats, seed: int) -> tuple[Floats, Floats]:
    """The total return and the largest drawdown of each resample.

    Blocks as long as the root of the bars are drawn with replacement, which keeps most trades and
    volatile spells whole.
    """
    steps = np.diff(np.log(np.maximum(growth, _LEAST_GROWTH)), prepend=0.0)
    blocks = np.array_split(steps, math.isqrt(len(steps)))
    draws = np.random.default_rng(seed).integers(len(blocks), size=(RESAMPLES, len(blocks)))
    return join_blocks(blocks, draws)


def join_blocks(blocks: list[Floats], draws: np.typing.NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Four figures of each block of log returns give the drawdown of any chain of them exactly."""
    paths = [np.concatenate([[0.0], np.cumsum(block)]) for block in blocks]
    ends, highs, lows, drawdowns = np.array(
        [(p[-1], p.max(), p.min(), (np.maximum.accumulate(p) - p).max()) for p in paths]
    ).T
    level, peak, deepest = np.zeros((3, len(draws)))
    for drawn in draws.T:
        deepest = np.maximum(deepest, np.maximum(drawdowns[drawn], peak - level - lows[drawn]))
        peak = np.maximum(peak, level + highs[drawn])
        level = level + ends[drawn]
    return np.expm1(np.minimum(level, 700)), -np.expm1(-deepest)
