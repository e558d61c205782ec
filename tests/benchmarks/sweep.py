"""What each optional bot field costs the sweep, and how its time grows with the bars.

Run `python -m tests.benchmarks.sweep`. One core.
"""

from orchestrator.data.demo import synthetic_market
from orchestrator.data.read.reader import read_bars
from orchestrator.kernels.trading.sizing import SIZING_RULES
from tests.benchmarks.size import sized
from tests.benchmarks.standard import (
    EXTENDED,
    STAKES,
    STANDARD_BARS,
    describe,
    keep_to_one_core,
    real_file,
    search_job,
    standard_bars,
    stretches,
    timed,
)

GROUP = sized(2**14, 2**4)  # at full size, the ids that share an exit plan late in a search
FIELDS = {
    "default": {},
    "crossings": {"space": {"crossings": True}},
    "trailing": {"space": {"trailing": True}},
    "max_bars 48": {"space": {"max_bars": 48}},
    "funding": {"funding": "0.01%"},
    **{name: {"space": {name: choices}} for name, choices in EXTENDED.items()},
    "those six together": {"space": EXTENDED},
    "max_entries_a_day 2": {"space": {"max_entries_a_day": 2}},
    "leverage and size": {"space": STAKES},
    "--keep none": {"keep": "none"},
    "--keep all": {"keep": "all"},
    "ranked by drawdown": {"objective": "return_over_drawdown"},
    "--max-drawdown 20%": {"max_drawdown": "20%"},
    "any one sizing rule": {"space": {"sizing": SIZING_RULES}},
    "three sizing rules": {"space": {"sizing": SIZING_RULES, "sizing_rules": 3}},
}
WITHOUT_CACHES = {
    "No shared plans": {"generator": 1},
    "and trailing": {"generator": 1, "space": {"trailing": True}},
    "and max_bars 48": {"generator": 1, "space": {"max_bars": 48}},
    "and the six": {"generator": 1, "space": EXTENDED},
    "exit_on_opposite": {"space": {"exit_on_opposite": True}},
    "2 positions": {"space": {"max_positions": 2}},
    "10 positions": {"space": {"max_positions": 10, "size": "5%"}},
    "100 positions": {"space": {"max_positions": 100, "size": "0.5%"}},
}


class Case:
    """Batches of a search of ten million, from making their bots to their summaries and rows."""

    def __init__(self, bars, settings, firsts, length):
        self._evaluator = search_job(bars, **settings).workload.prepare("cpu")
        self._firsts, self._length, self.bots = firsts, length, len(firsts) * length

    def run(self):
        """The trades in all."""
        batches = (self._evaluator.evaluate(at, self._length, None) for at in self._firsts)
        return sum(batch.fetched().partial.totals["trades"][0] for batch in batches)


def measure(cases, rounds):
    """Seconds and trades a bot for each case.

    They take turns and the best round counts, so that a busy spell of the machine favours none.
    """
    turns = [[timed(case.run) for case in cases] for _ in range(sized(rounds, 1))]
    best = map(min, zip(*turns, strict=True))
    return [
        (s / case.bots, trades / case.bots) for case, (s, trades) in zip(cases, best, strict=True)
    ]


def print_field_costs():
    bars = standard_bars()
    cases = [
        Case(bars, settings, stretches(1, 32 * GROUP), 32 * GROUP) for settings in FIELDS.values()
    ]
    cases += [Case(bars, settings, [0], sized(2048, 32)) for settings in WITHOUT_CACHES.values()]
    costs = dict(zip(FIELDS | WITHOUT_CACHES, measure(cases, rounds=4), strict=True))
    plain_seconds, plain_trades = costs["default"]
    print(f"Each field by itself, on {describe(bars)}")
    print(f"{'':<20} {'us a bot':>9} {'trades a bot':>13} {'ns a trade':>11} {'ratio':>6}")
    for name, (seconds, trades) in costs.items():
        ratio = seconds / trades / (plain_seconds / plain_trades)
        a_trade = f"{seconds / trades * 1e9:>11.1f} {ratio:>6.2f}"
        print(f"{name:<20} {seconds * 1e6:>9.1f} {trades:>13,.0f} {a_trade}")


def print_growth(name, bars, groups):
    """Bets are small: over many bars costs would ruin most bots, and a ruined bot is no work."""
    markets, small = (bars[-STANDARD_BARS:], bars), {"space": {"size": "0.1%"}}
    costs = measure(
        [Case(each, small, stretches(1, groups * GROUP), groups * GROUP) for each in markets], 2
    )
    print(f"\n{name:<20} {'ns a bot-bar':>13} {'trades a bot':>13} {'ns a trade':>11}")
    for count, (seconds, trades) in zip(map(len, markets), costs, strict=True):
        times = f"{seconds / count * 1e9:>13.3f} {trades:>13,.0f} {seconds / trades * 1e9:>11.1f}"
        print(f"{count:>15,} bars {times}")


def main():
    keep_to_one_core()
    print_field_costs()
    if path := real_file("BTC_USDT-5m.feather"):
        print_growth("real, 5 minutes", read_bars(path)[-sized(100_000, 12_000) :], groups=16)
    else:
        print("\n100,000 real bars: not measured, as ORCHESTRATOR_TEST_DATA is not set")
    print_growth("synthetic", synthetic_market(seed=0, count=sized(1_000_000, 12_000)), groups=4)


if __name__ == "__main__":
    main()
