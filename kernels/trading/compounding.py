"""A power from sums and products alone. Each device's own `pow` rounds differently."""

import math

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times

_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_ROOT_OF_A_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_OF_2 = math.log(2.0)
_MOST_DOUBLINGS = 1023.0


@shared
def compounded(growth: float, periods: float) -> float:
    """`growth ** periods - 1`, to about 13 digits."""
    if not 0.0 < growth < math.inf:
        return growth - 1.0
    exponent = times(periods, _log(growth))
    doublings = exponent / _LOG_OF_2
    if abs(doublings) >= _MOST_DOUBLINGS:
        return math.inf if doublings > 0 else -1.0
    whole = round(doublings)
    rest, series = exponent - times(whole, _LOG_OF_2), 1.0
    for term in range(14, 1, -1):
        series = 1.0 + times(times(rest, 1.0 / term), series)
    scale = _from_bits((whole + _EXPONENT_BIAS) << _MANTISSA_BITS)
    return times(scale, times(rest, series)) + (scale - 1.0)


@shared
def _log(value: float) -> float:
    """By the series of the inverse hyperbolic tangent, once the value is halved to near 1."""
    bits = int(np.float64(value).view(np.int64))
    halvings = (bits - _ROOT_OF_A_HALF) >> _MANTISSA_BITS
    near_1 = _from_bits(bits - (halvings << _MANTISSA_BITS))
    ratio = (near_1 - 1.0) / (near_1 + 1.0)
    square, series = times(ratio, ratio), 0.0
    for term in range(21, 0, -2):
        series = 2.0 / term + times(square, series)
    return times(halvings, _LOG_OF_2) + times(ratio, series)


@shared
def _from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))
