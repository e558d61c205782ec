"""How often the verdict claims an edge where there is none, and where there is one.

python -m tests.benchmarks.verdict [--cases NAME,...] [--seeds FIRST:STOP]
python -m tests.benchmarks.verdict --real FOLDER
python -m tests.benchmarks.verdict --cost

Each market has 10,000 fifteen-minute bars with clustered volatility, and gets a whole search with
the default settings.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from orchestrator.data.demo import synthetic_market
from orchestrator.data.read.reader import read_bars
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from orchestrator.statistics.verdict import FINALISTS
from tests.benchmarks.size import sized
from tests.markets import universe_of
from tests.searches.in_process import search_here

BOTS, REAL_BOTS = sized((5000, 100_000), (500, 500))
FREE = {"fee": "0%", "slippage": "0%"}
DRIFT = 3.0  # a year: holding the market has a Sharpe ratio near 6, up for even seeds, else down
CLEAR_EFFECT = 0.4
ONE_SIDED = {"space": {"sides": ["both", "long", "short"]}}
SMALL_TARGETS = {"space": {"take_profit": ["0.05%", "0.1%", "0.2%"], "stop_loss": ["3%", "none"]}}


class Case(NamedTuple):
    markets: int
    market: dict
    settings: dict
    least: int = 0
    most: int = 16


CASES = {
    "driftless": Case(200, {}, {}),
    "driftless-free": Case(200, {}, FREE),
    "drifting": Case(200, {"drift": DRIFT}, {}),
    "drifting-free": Case(200, {"drift": DRIFT}, FREE),
    "drifting-free-one-sided": Case(200, {"drift": DRIFT}, FREE | ONE_SIDED),
    "driftless-free-small-targets": Case(200, {}, FREE | SMALL_TARGETS),
    "planted": Case(100, {"effect": CLEAR_EFFECT}, {}, least=90, most=100),
}
REAL_SERIES = (
    "BTC_USDT-1h_2017-2024.feather",
    "crypto_2023/BTC_USDT-15m.feather",
    "crypto_2023/ETH_USDT-15m.feather",
    "FOREX_EURUSD_1H_ASK.csv",
    "STOCKS_GOOGL.csv",
)


def verdict_on(bars, **settings):
    job = SearchJob(SearchSettings.checked(settings), universe_of(bars))
    return job.verdict(job.confirm(search_here(job).top[:FINALISTS]), job.total)


def calibrate(name, seeds):
    """Print a case's counts, and return whether they are within its limits."""
    case, reasons = CASES[name], Counter()
    seeds = range(case.markets)[seeds]
    for seed in seeds:
        drift = case.market.get("drift", 0.0) * (-1) ** seed
        bars = synthetic_market(1000 + seed, **case.market | {"drift": drift})
        reasons[verdict_on(bars, bots=BOTS, seed=seed, **case.settings)["reason"]] += 1
    edges = reasons.pop("confirmed", 0)
    others = ", ".join(f"{reason} {count}" for reason, count in sorted(reasons.items()))
    print(f"{name}: an edge in {edges} of {len(seeds)} markets; {others}", flush=True)
    return len(seeds) < case.markets or case.least <= edges <= case.most


def judge_real_series(folder):
    for name in REAL_SERIES:
        bars = read_bars(folder / "series" / name)
        verdict = verdict_on(bars, bots=REAL_BOTS)
        print(f"{name}, {len(bars):,} bars:", verdict["text"], *verdict["notes"], flush=True)


def measure_cost():
    """The verdict against a search on one core. Only the search grows with the bots."""
    for count, bots in sized(((10_000, 100_000), (1_000_000, 50_000)), [(3000, 2000)]):
        bars = synthetic_market(0, count, effect=0.1)
        job = SearchJob(SearchSettings.checked({"bots": bots}), universe_of(bars))
        started = time.process_time()
        rows = job.confirm(search_here(job).top[:FINALISTS])
        searched = time.process_time()
        job.verdict(rows, job.total)
        search, verdict = searched - started, time.process_time() - searched
        print(
            f"{bots:,} bots on {count:,} bars: search {search:.2f} s, verdict {verdict:.3f} s "
            f"({verdict / search:.1%})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("--seeds", default=sized(":", ":1"))
    parser.add_argument("--real", type=Path)
    parser.add_argument("--cost", action="store_true")
    arguments = parser.parse_args()
    if arguments.real:
        judge_real_series(arguments.real)
    elif arguments.cost:
        measure_cost()
    else:
        seeds = slice(*(int(end) if end else None for end in arguments.seeds.split(":")))
        print(f"{BOTS:,} random bots on each market")
        within_limits = [calibrate(name, seeds) for name in arguments.cases.split(",")]
        sys.exit(not all(within_limits))


if __name__ == "__main__":
    main()
