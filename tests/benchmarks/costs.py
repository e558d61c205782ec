"""What a broker's costs, cross margin and whole lots add to the default search's time.

Run `python -m tests.benchmarks.costs`. One core.
"""

import numpy as np

from orchestrator.kernels.trading.sizing import SIZING_RULES
from tests import markets
from tests.benchmarks.standard import describe, keep_to_one_core, standard_bars, stretches
from tests.benchmarks.sweep import GROUP, Case, measure

DEFAULT, SIZED = "default", "any one sizing rule"


def cases_for(bars):
    """Costs are small, and so are lots, since a ruined bot or a dropped order would be no work."""
    price = float(np.median(bars.close))
    carried = {"margin": "cross", "swap_long": "1%", "swap_short": "1%", "interest": "6%"}
    costs = carried | {"commission": price * 1e-6}
    points = {"spread": f"{price * 1e-6:.8f}points"}
    lots = costs | points | {"lot_size": 10 / price, "min_commission": 0.005}
    return {
        DEFAULT: (bars, {}),
        "cross margin and swaps": (bars, carried),
        "and spread and commission": (bars, costs | points),
        "with a spread column": (markets.with_columns(bars, spread=bars.close * 1e-6), costs),
        SIZED: (bars, {"space": {"sizing": SIZING_RULES}}),
        "lots and minimum commission": (bars, lots),
    }


def main():
    keep_to_one_core()
    bars, length = standard_bars(), 32 * GROUP
    named = cases_for(bars)
    cases = [Case(*each, stretches(1, length), length) for each in named.values()]
    times = dict(zip(named, measure(cases, rounds=5), strict=True))
    print(f"On {describe(bars)}")
    print(f"{'':<28} {'us a bot':>9} {'trades a bot':>13} {'to default':>11} {'to sizing':>10}")
    for name, (seconds, trades) in times.items():
        ratios = f"{seconds / times[DEFAULT][0]:>11.2f} {seconds / times[SIZED][0]:>10.2f}"
        print(f"{name:<28} {seconds * 1e6:>9.2f} {trades:>13,.0f} {ratios}")


if __name__ == "__main__":
    main()
