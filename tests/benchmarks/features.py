"""All features of a million bars on one core, and the indicators that TA-Lib has too.

python -m tests.benchmarks.features [BARS]
"""

import sys
import time

import numpy as np

from orchestrator.bots.vocabulary import rule_families
from orchestrator.features.registry import Registry
from orchestrator.features.series import Series
from tests.benchmarks.size import TINY, sized
from tests.features.markets import market
from tests.features.talib_oracle import calls

LEAST_BARS_A_SECOND = 200_000
MOST_TIMES_TALIB = 2.0


def best_seconds(work, repeats=3):
    """The first run compiles, and is not counted."""
    seconds = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds[1:])


def compute(bars, names, benchmark=None):
    series = Series(bars, benchmark)
    return [series[name] for name in names]


def against_talib(bars):
    """Both sides compute the same outputs, and keep them all. Returns the worse ratio."""
    shared = calls(bars)
    print(f"\n{'Alone, from the bars':<44}{'ms':>8}{'TA-Lib':>8}{'ratio':>7}")
    alone = []
    for names, call in shared.items():
        pair = best_seconds(lambda names=names: compute(bars, names)), best_seconds(call)
        alone.append(pair)
        label = ", ".join(names)[:43]
        print(f"{label:<44}{pair[0] * 1e3:8.1f}{pair[1] * 1e3:8.1f}{pair[0] / pair[1]:7.2f}")
    every = [name for names in shared for name in names]
    totals = {
        "Each alone, summed": np.sum(alone, axis=0),
        f"All {len(every)} at once": (
            best_seconds(lambda: compute(bars, every)),
            best_seconds(lambda: [call() for call in shared.values()]),
        ),
    }
    for label, (ours, theirs) in totals.items():
        print(f"{label}: {ours:.3f} s against TA-Lib's {theirs:.3f} s, {ours / theirs:.2f} times")
    return max(ours / theirs for ours, theirs in totals.values())


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else sized(1_000_000, 3000)
    bars, benchmark = (market(count, seed, minutes=1, volatility=0.001) for seed in (0, 1))
    names = [variant.name for variant in Registry().listed]
    rate = count / best_seconds(lambda: compute(bars, names, benchmark), repeats=2)
    print(f"{len(names)} features of {count:,} bars: {rate:,.0f} bars a second on one core")
    for window in (bars[:10_000], bars):
        seconds = best_seconds(lambda window=window: rule_families(Series(window)), repeats=1)
        print(f"The default vocabulary of {len(window):,} bars: {seconds:.3f} s")
    ratio = against_talib(bars)
    if not TINY and (rate < LEAST_BARS_A_SECOND or ratio > MOST_TIMES_TALIB):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
