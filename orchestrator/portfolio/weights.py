"""Shares of the capital from a covariance matrix. They add up to 1, and none is negative."""

from collections.abc import Callable

import numpy as np

from orchestrator.data.bars import Floats

# Keeps both problems solvable when two bots are copies, or mirror images, of each other.
_RIDGE = 1e-9
_MOST_STEPS = 200
_LEAST_ACTIVITY = 0.5  # of the busiest bot's


def risk_scales(activities: Floats) -> Floats:
    """What each bot's deviation is multiplied by.

    A bot that hardly trades, or only on a few of its markets, looks safe for standing still, and
    would get most of the money. So it counts as if it were as active as the busiest.
    """
    shares = activities / activities.max()
    scales: Floats = np.where(shares < _LEAST_ACTIVITY, shares**-0.5, 1.0)
    return scales


def equal(covariance: Floats) -> Floats:
    return np.full(len(covariance), 1 / len(covariance))


def risk_parity(covariance: Floats) -> Floats:
    """Each bot adds the same variance: damped Newton steps on x'Cx / 2 - sum(log x)."""
    deviations, correlations = _standardised(covariance)
    risks = np.ones(len(deviations))
    for _ in range(_MOST_STEPS):
        slope = correlations @ risks - 1 / risks
        step = np.linalg.solve(correlations + np.diag(risks**-2), slope)
        distance = np.sqrt(abs(step @ slope))
        risks -= step / (1 + distance)
        if distance < 1e-10:
            break
    return _shares(risks / deviations)


def minimum_variance(covariance: Floats) -> Floats:
    """Up to scale, the minimum of x'Cx / 2 - sum(x) over x >= 0, which is a least-squares fit."""
    from scipy.optimize import nnls

    deviations, correlations = _standardised(covariance)
    lower = np.linalg.cholesky(correlations)
    risks, _ = nnls(lower.T, np.linalg.solve(lower, deviations.min() / deviations))
    return _shares(risks / deviations)


WEIGHTINGS: dict[str, Callable[[Floats], Floats]] = {
    "equal": equal,
    "risk_parity": risk_parity,
    "minimum_variance": minimum_variance,
}


def _standardised(covariance: Floats) -> tuple[Floats, Floats]:
    deviations = np.sqrt(np.diag(covariance))
    correlations = covariance / np.outer(deviations, deviations)
    return deviations, correlations + _RIDGE * np.eye(len(deviations))


def _shares(amounts: Floats) -> Floats:
    shares: Floats = amounts / amounts.sum()
    return shares
