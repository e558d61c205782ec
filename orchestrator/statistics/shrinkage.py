"""How much of a leader's Sharpe ratio before costs is likely to last.

There are two kinds of evidence, and the leader gets the better of the two estimates.

What many bots share. The principal components of a random sample's returns are a few common
strategies, such as following the trend. Luck gives each a t-value of variance 1, and an edge adds
variance in proportion to the component's weight in the sample, as in Kozak, Nagel and Santosh's
"Shrinking the Cross-Section". A leader keeps what is left of the components that it is made of.

What few bots have. An edge in one indicator or a few hours hardly shows in the sample, but it
lifts the leader's own t-value past the best that luck gives so many trials.
"""

import math

import numpy as np

from orchestrator.data.bars import Floats
from orchestrator.statistics.sharpe import expected_maximum

_EDGE_VARIANCES = np.append(0.0, np.geomspace(0.1, 1e4, 101))  # for a component that is everything
_LEAST_LUCK = 3.0  # as a t-value, since the best of few trials varies widely
_DIGITS = 6  # Further ones depend on the machine's linear algebra.


def period_weights(products: Floats) -> Floats:
    """A bot's returns by period, times these, add up to the part of its gain that should last.

    `products` is [period, period], summed over bots whose returns were each scaled to length 1.
    """
    if not products.any():
        return np.zeros(len(products))
    shares, components = np.linalg.eigh(products / np.trace(products))
    scores = components.sum(axis=0)
    variances = 1 + np.outer(_EDGE_VARIANCES, np.maximum(shares, 0))
    likeliest = variances[np.argmin((np.log(variances) + scores**2 / variances).sum(axis=1))]
    weights: Floats = np.round(components @ (scores * (1 - 1 / likeliest)), _DIGITS)
    return weights


def lasting_sharpe(by_period: Floats, weights: Floats, years: float, trials: int) -> float:
    """`by_period` adds up to the annual ratio before costs, of the best of so many trials."""
    ratio = math.fsum(by_period)
    luck = max(expected_maximum(trials), _LEAST_LUCK) / math.sqrt(years)
    shared = min(max(math.fsum(by_period * weights), min(ratio, 0.0)), max(ratio, 0.0))
    return max(shared, math.sqrt(ratio**2 - luck**2)) if ratio > luck else shared
