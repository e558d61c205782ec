"""What the presets cost a trade, and whether the intraday one finds an effect in certain hours.

Run `python -m tests.benchmarks.presets [speed] [hours]`. One core.
"""

import sys

import numpy as np

from orchestrator.config.loader import read_config
from orchestrator.data.demo import synthetic_market
from orchestrator.statistics.verdict import FINALISTS
from tests.benchmarks.size import sized
from tests.benchmarks.standard import describe, keep_to_one_core, search_job, standard_bars
from tests.benchmarks.sweep import GROUP, Case, measure, stretches
from tests.cuda_tools import ROOT
from tests.searches.in_process import search_here

PRESETS = ("intraday-fx", "daily-stocks", "crypto-swing")
HOURS = range(13, 16)
MARKETS, BARS, BOTS = sized((20, 20_000, 20_000), (1, 5000, 500))
EFFECT = 0.8
# A bar's volatility. A major currency's is about 9% a year, which the preset's costs are meant for.
CURRENCY = 0.0005


def settings_of(name):
    written = read_config(ROOT / "configs" / f"{name}.toml")
    return {key: value for key, value in written.items() if key not in ("bots", "holdout")}


def print_speeds():
    bars, searches = standard_bars(), {"default": {}} | {n: settings_of(n) for n in PRESETS}
    cases = [Case(bars, each, stretches(8, 4 * GROUP), 4 * GROUP) for each in searches.values()]
    costs = dict(zip(searches, measure(cases, rounds=3), strict=True))
    print(f"On {describe(bars)}")
    print(f"{'':<14} {'us a bot':>9} {'trades a bot':>13} {'ns a trade':>11} {'ratio':>6}")
    for name, (seconds, trades) in costs.items():
        ratio = seconds / trades / (costs["default"][0] / costs["default"][1])
        a_trade = f"{seconds / trades * 1e9:>11.1f} {ratio:>6.2f}"
        print(f"{name:<14} {seconds * 1e6:>9.2f} {trades:>13,.0f} {a_trade}")


def print_findings():
    fx = settings_of("intraday-fx") | {"slippage": "0.003%", "swap_long": "0%", "swap_short": "0%"}
    costs = {key: value for key, value in fx.items() if key != "space"}
    for name, settings, effect in (
        ("preset", fx, EFFECT),
        ("default space", costs, EFFECT),
        ("preset, on noise", fx, 0),
    ):
        edges, shares = 0, []
        for seed in range(100, 100 + MARKETS):
            bars = synthetic_market(seed, BARS, effect=effect, usual=CURRENCY, hours=HOURS)
            job = search_job(bars, bots=BOTS, holdout="20%", **settings)
            rows = job.confirm(search_here(job).top[:FINALISTS])
            edges += job.verdict(rows, job.total)["edge"]
            entered = job.replay(rows[0]["bot_id"]).positions["entry_bar"]
            shares.append(np.isin(entered % 96 // 4, range(HOURS.start - 1, HOURS.stop)).mean())
        print(
            f"{name}: an edge in {edges} of {MARKETS} markets; the best bot makes "
            f"{np.median(shares):.0%} of its entries in those hours or the one before (median)",
            flush=True,
        )


if __name__ == "__main__":
    keep_to_one_core()
    for part in sys.argv[1:] or ("speed", "hours"):
        {"speed": print_speeds, "hours": print_findings}[part]()
