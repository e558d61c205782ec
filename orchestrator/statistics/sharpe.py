"""How much of a Sharpe ratio luck explains. Ratios are per period unless named annual."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from orchestrator.data.bars import Floats
from orchestrator.engine.performance import sharpe_ratio

NORMAL = NormalDist()


class Moments(NamedTuple):
    sharpe: float
    periods: int
    skew: float = 0.0
    kurtosis: float = 3.0  # raw: 3 for a normal distribution


def moments_of(returns: Floats) -> Moments:
    if len(returns) < 2 or returns.min() == returns.max():
        return Moments(0.0, len(returns))
    scores = (returns - returns.mean()) / returns.std()
    squares = scores * scores
    skew, kurtosis = float(np.mean(squares * scores)), float(np.mean(squares * squares))
    return Moments(sharpe_ratio(returns), len(returns), skew, kurtosis)


def probabilistic_sharpe(moments: Moments, benchmark: float = 0.0) -> float:
    """How sure one sample makes it that the true Sharpe ratio is above the benchmark."""
    sharpe, periods, skew, kurtosis = moments
    variance = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
    # It cannot be negative, but it is zero for some returns that take only two values.
    deviation = math.sqrt(max(variance, 1e-300))
    return NORMAL.cdf((sharpe - benchmark) * math.sqrt(max(periods - 1, 0)) / deviation)


def expected_maximum(trials: int) -> float:
    """The expected best of this many independent standard normal draws."""
    if trials < 2:
        return 0.0
    # From the small tail, since 1 - 1 / trials loses digits.
    near, far = -NORMAL.inv_cdf(1 / trials), -NORMAL.inv_cdf(1 / (trials * math.e))
    return (1 - np.euler_gamma) * near + np.euler_gamma * far


def deflated_sharpe(moments: Moments, trials: int, trial_deviation: float) -> float:
    """The probabilistic Sharpe ratio against the best that so many trials reach by luck."""
    return probabilistic_sharpe(moments, trial_deviation * expected_maximum(trials))


def smallest_confirmable_sharpe(years: float, level: float, candidates: int = 1) -> float:
    """The annual ratio that the best of some independent candidates must show to pass a test."""
    return NORMAL.inv_cdf((1 - level) ** (1 / candidates)) / math.sqrt(years)
