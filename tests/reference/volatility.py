"""The two measures of volatility that distances and sizing rules read."""

import math


def average_true_range(high, low, close, period):
    """Wilder's, seeded with the mean of the first ranges. The first bar has no range."""
    ranges, averages = [], [math.nan]
    for bar in range(1, len(close)):
        ranges.append(max(high[bar], close[bar - 1]) - min(low[bar], close[bar - 1]))
        if bar < period:
            averages.append(math.nan)
        elif bar == period:
            averages.append(sum(ranges) / period)
        else:
            averages.append((averages[-1] * (period - 1) + ranges[-1]) / period)
    return averages


def sample_deviation(values):
    if len(values) < 2 or min(values) == max(values):
        return 0.0
    mean = math.fsum(values) / len(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def return_deviation(close, period):
    returns = [math.nan] + [close[bar] / close[bar - 1] - 1 for bar in range(1, len(close))]
    return [
        sample_deviation(returns[bar - period + 1 : bar + 1]) if bar >= period else math.nan
        for bar in range(len(close))
    ]


def volatility_columns(columns):
    high, low, close = columns["high"], columns["low"], columns["close"]
    ranges = {f"atr_{n}": average_true_range(high, low, close, n) for n in (5, 14, 20, 100)}
    return ranges | {f"std_return_{n}": return_deviation(close, n) for n in (20, 100)}
