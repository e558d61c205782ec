"""What each optional bot field costs the sweep, and how its time grows with the bars.

Run `python -m tests.benchmarks.sweep`. One core.
"""

from orchestrator.data.demo import synthetic_market
from orchestrator.data.reading import read_bars
from orchestrator.features.series import Series
from orchestrator.kernels.trading.sizing import SIZING_RULES
from tests.benchmarks.standard import (
    STANDARD_BARS,
    Workload,
    describe,
    keep_to_one_core,
    real_file,
    standard_bars,
)

FIELDS = {
    "default": {},
    "crossings": {"space": {"crossings": True}},
    "trailing": {"space": {"trailing": True}},
    "max_bars 48": {"space": {"max_bars": 48}},
    "exit_on_opposite": {"space": {"exit_on_opposite": True}},
    "funding": {"settings": {"funding": "0.01%"}},
    "any one sizing rule": {"space": {"sizing": SIZING_RULES}},
    "three sizing rules": {"space": {"sizing": SIZING_RULES, "sizing_rules": 3}},
    "2 positions": {"space": {"max_positions": 2}},
    "10 positions": {"space": {"max_positions": 10, "size": "5%"}},
    "100 positions": {"space": {"max_positions": 100, "size": "0.5%"}},
}


def measure(cases, rounds=5):
    """Seconds and trades a bot for each workload and count.

    They take turns and the best round counts, so that a busy spell of the machine favours none.
    """
    records = [workload.records(count) for workload, count in cases]
    pairs = [(workload, bots) for (workload, _), bots in zip(cases, records, strict=True)]
    trades = [workload.backtester.run(bots)["total_trades"].mean() for workload, bots in pairs]
    turns = [[each.sweep_seconds(bots, repeats=1) for each, bots in pairs] for _ in range(rounds)]
    return list(zip(map(min, zip(*turns, strict=True)), trades, strict=True))


def field_costs(bars, count=2048):
    series = Series(bars)
    cases = [(Workload(series, **change), count) for change in FIELDS.values()]
    return dict(zip(FIELDS, measure(cases, rounds=12), strict=True))


def bar_costs(*markets):
    """Seconds and trades a bot-bar.

    Over many bars, costs would ruin most bots, and a ruined bot is no work. So positions are too
    small for that, and cycles keep their length.
    """
    cases = [
        (
            Workload(Series(bars), {"size": "0.1%"}, {"cycles": len(bars) // 1000}),
            max(1024, 2 * 10**8 // len(bars)),
        )
        for bars in markets
    ]
    costs = zip(measure(cases), map(len, markets), strict=True)
    return [(seconds / count, trades / count) for (seconds, trades), count in costs]


def print_field_costs():
    bars = standard_bars()
    costs = field_costs(bars)
    print(f"Each field by itself, on {describe(bars)}")
    print(f"{'':<20} {'us a bot':>9} {'ratio':>6} {'trades a bot':>13} {'ns a trade':>11}")
    for name, (seconds, trades) in costs.items():
        time = f"{seconds * 1e6:>9.1f} {seconds / costs['default'][0]:>6.2f}"
        print(f"{name:<20} {time} {trades:>13,.0f} {seconds / trades * 1e9:>11.0f}")


def print_growth(name, bars):
    print(f"\n{name:<20} {'ns a bot-bar':>13} {'ratio':>6} {'trades a bot-bar':>17} {'ratio':>6}")
    short, long = bar_costs(bars[-STANDARD_BARS:], bars)
    for count, (seconds, trades) in ((STANDARD_BARS, short), (len(bars), long)):
        time = f"{seconds * 1e9:>13.3f} {seconds / short[0]:>6.2f}"
        print(f"{count:>15,} bars {time} {trades:>17.5f} {trades / short[1]:>6.2f}")


def main():
    keep_to_one_core()
    print_field_costs()
    if path := real_file("BTC_USDT-5m.feather"):
        print_growth("real, 5 minutes", read_bars(path)[-100_000:])
    else:
        print("\n100,000 real bars: not measured, as ORCHESTRATOR_TEST_DATA is not set")
    print_growth("synthetic", synthetic_market(seed=0, count=1_000_000))


if __name__ == "__main__":
    main()
