"""How often a search on one account confirms relative strength, and how often it does so on noise.

Run `python -m tests.benchmarks.relative_strength`. One core.
"""

import time

from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from orchestrator.statistics.verdict import FINALISTS
from tests.benchmarks.presets import settings_of
from tests.benchmarks.size import sized
from tests.benchmarks.standard import keep_to_one_core
from tests.markets import rotating_markets, universe_of
from tests.searches.in_process import search_here

PLANTED, NOISE, MARKETS, BARS, BOTS = sized((20, 60, 16, 3000, 1000), (1, 1, 6, 400, 100))
EFFECT = 0.15


def searched(markets, bots, seed, **space):
    """The preset's finalists and its verdict, with some of its space changed."""
    preset = settings_of("ranked-portfolio")
    changes = {"bots": bots, "seed": seed, "holdout": "30%", "space": preset["space"] | space}
    job = SearchJob(SearchSettings.checked(preset | changes), universe_of(*markets))
    rows = job.confirm(search_here(job).top[:FINALISTS])
    return rows, job.verdict(rows, job.total)


def print_findings():
    print(f"{BOTS:,} bots of the preset, on baskets of {MARKETS} markets with {BARS:,} daily bars")
    for name, effect, baskets, space in (
        ("relative strength", EFFECT, PLANTED, {}),
        ("noise, market orders", 0, NOISE, {"entry": "none"}),
        ("noise, limit orders", 0, NOISE, {"entry": "pullback"}),
    ):
        started, edges = time.perf_counter(), 0
        for seed in range(100, 100 + baskets):
            markets = rotating_markets(seed, MARKETS, BARS, effect)
            edges += searched(markets, BOTS, seed, **space)[1]["edge"]
        seconds = time.perf_counter() - started
        print(f"{name}: an edge in {edges} of {baskets} baskets ({seconds:.0f} s)", flush=True)


if __name__ == "__main__":
    keep_to_one_core()
    print_findings()
