"""Thresholds from a feature's quantiles, short enough that the printed rule is the exact rule."""

import math
from decimal import Decimal

import numpy as np

from orchestrator.data.bars import Floats

# Each condition of a filter holds on 5% to 95% of the bars.
_FILTER_SHARES = np.linspace(0.05, 0.95, 16)
# Of the distance from the centre; so each side of a mirrored rule holds on about 2.5% to 45%.
_DISTANCE_SHARES = np.linspace(0.1, 0.95, 11)
_FEW_VALUES = 16


def ranked(values: Floats) -> Floats:
    """The finite values, in order."""
    return np.sort(values[np.isfinite(values)])


def spread_thresholds(ordered: Floats) -> list[float]:
    return thresholds_at(ordered, _FILTER_SHARES)


def mirrored_thresholds(ordered: Floats, centre: float) -> list[tuple[float, float]]:
    """Pairs at equal distances below and above the centre, from the centre outwards."""
    distances = sorted({0.0, *thresholds_at(np.sort(np.abs(ordered - centre)), _DISTANCE_SHARES)})
    middle = Decimal(repr(float(centre)))
    steps = [Decimal(repr(distance)) for distance in distances]
    return [(float(middle - step), float(middle + step)) for step in steps]


def natural_centre(ordered: Floats) -> float:
    """The neutral value of a series of unknown meaning: 0, a half or 50 if it fits, else median."""
    low, median, high = _quantiles(ordered, np.array([0.1, 0.5, 0.9]))
    if ordered[0] < 0 < ordered[-1] and low <= 0 <= high:
        return 0.0
    for top in (1.0, 100.0):
        if 0 <= ordered[0] < top / 2 < ordered[-1] <= top and (top == 1 or low < top / 2 < high):
            return top / 2
    if median in (ordered[0], ordered[-1]):
        median = (ordered[0] + ordered[-1]) / 2
    return _shortest(median, (high - low) / 20 or (ordered[-1] - ordered[0]) / 20)


def thresholds_at(ordered: Floats, shares: Floats) -> list[float]:
    if len(ordered) == 0:
        return []
    # Values that differ by rounding alone count as one.
    noise = 1e-12 * np.abs(_quantiles(ordered, shares)).max()
    steps = np.flatnonzero(np.diff(ordered) > noise)
    if len(steps) < _FEW_VALUES:
        # Flags and scores are cut between their values, however rare those are.
        pairs = zip(ordered[steps], ordered[steps + 1], strict=True)
        return [_shortest((low + high) / 2, (high - low) / 4) for low, high in pairs]
    points = np.unique(_quantiles(ordered, shares))
    points = points[np.diff(points, prepend=-np.inf) > noise]
    if len(points) == 1:
        return [float(points[0])]
    gaps = np.diff(points, prepend=-np.inf, append=np.inf)
    room = 0.45 * np.minimum(gaps[:-1], gaps[1:])
    return [_shortest(point, slack) for point, slack in zip(points, room, strict=True)]


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    return ordered[np.round(shares * (len(ordered) - 1)).astype(np.int64)]


def _shortest(value: float, slack: float) -> float:
    """The number of fewest digits within `slack` of the value."""
    if not 0 < slack < math.inf:
        return float(value)
    digits = -math.ceil(math.log10(slack)) - 1
    while abs(round(float(value), digits) - value) > slack:
        digits += 1
    return round(float(value), digits) + 0.0
