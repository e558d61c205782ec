"""How often the verdict claims an edge where there is none, and where there is one.

python -m tests.benchmarks.verdict [--cases PATTERN,...] [--seeds FIRST:STOP] [--record FILE]
python -m tests.benchmarks.verdict --real FOLDER
python -m tests.benchmarks.verdict --cost

Each market has 10,000 bars with clustered volatility, and gets a whole search. The cases take about
35 minutes of one core. --record adds each trial to a file, from which a later call goes on.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatch
from functools import lru_cache, partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from scipy.stats import binom

from orchestrator.config.loader import read_config
from orchestrator.data.demo import synthetic_market
from orchestrator.data.read.reader import read_bars
from orchestrator.errors import InputError
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from orchestrator.statistics.spreads import TRUSTED_SCORE, estimate_spread
from orchestrator.statistics.verdict import FINALISTS, LEVEL
from tests.benchmarks.size import sized
from tests.cuda_tools import ROOT
from tests.markets import universe_of
from tests.searches.in_process import search_here
from tests.statistics.false_edges import (
    bouncing,
    heikin_ashi,
    real_markets,
    reverting,
    verdict_on_replayed_log,
    with_next_return,
)

BOTS, REAL_BOTS = sized((5000, 100_000), (200, 500))
BARS, BASKET = 10_000, (8, 1250)  # markets, and bars of each
FREE = {"fee": "0%", "slippage": "0%"}
DRIFT = 3.0  # a year: holding the market has a Sharpe ratio near 6, up for even seeds, else down
CLEAR_EFFECT, FAINT_EFFECT = 0.4, 0.2
ONE_SIDED = {"space": {"sides": ["both", "long", "short"]}}
SMALL_TARGETS = {"space": {"take_profit": ["0.05%", "0.1%", "0.2%"], "stop_loss": ["3%", "none"]}}
# Both help a false edge to pass: jumps that dwarf the costs, and a long holdout.
WILD, LONG_HOLDOUT = 0.01, {"holdout": "50%"}
FLAWED = {
    "steps": lambda seed, count: synthetic_market(seed, count, usual=WILD),
    "bounce": lambda seed, count: bouncing(seed, count, 0.008, own_opens=seed % 2 == 0),
    "heikin-ashi": lambda seed, count: heikin_ashi(synthetic_market(seed, count)),
    "leak": lambda seed, count: with_next_return(synthetic_market(seed, count)),
}
CONFIGS = {path.stem: read_config(path) for path in sorted((ROOT / "configs").glob("*.toml"))}
SPACES = {"default": {}} | {name: config for name, config in CONFIGS.items() if "bots" in config}
PASS_AS_BOOKED = ("confirmed", "spread", "fills")
REAL_SERIES = (
    "BTC_USDT-1h_2017-2024.feather",
    "crypto_2023/BTC_USDT-15m.feather",
    "crypto_2023/ETH_USDT-15m.feather",
    "FOREX_EURUSD_1H_ASK.csv",
    "STOCKS_GOOGL.csv",
)


def verdict_on(*markets, **settings):
    job = SearchJob(SearchSettings.checked(settings), universe_of(*markets))
    return job.verdict(job.confirm(search_here(job).top[:FINALISTS]), job.total)


def on_synthetic(seed, settings, drift=0.0, effect=0.0):
    bars = synthetic_market(1000 + seed, BARS, effect, drift * (-1) ** seed)
    return verdict_on(bars, seed=seed, **settings | {"bots": BOTS})["reason"]


def on_reverting(seed):
    bars, space = reverting(1000 + seed, BARS, 0.3), {"max_bars": [1, 2], "rules": [1, 2]}
    return verdict_on(bars, bots=BOTS, seed=seed, space=space, **FREE)["reason"]


@lru_cache(2)
def flawed_markets(kind, seed, markets, count):
    """As the reader gives them, or None if it refuses. The spaces take their turns on each seed."""
    tables = (FLAWED[kind](1000 + seed + 2000 * it, count).to_arrow() for it in range(markets))
    try:
        return [replace(read_bars(table), symbol=f"M{it}") for it, table in enumerate(tables)]
    except InputError as error:
        assert "nobody can trade" in str(error), error
        return None


def on_flawed(seed, kind, space):
    settings = SPACES[space] | LONG_HOLDOUT | {"bots": BOTS, "seed": seed}
    if "generations" in settings:
        settings |= {"bots": BOTS // 5, "generations": 5}
    if is_basket := "max_open" in settings:
        settings["bots"] = BOTS // 5
    if kind == "leak":
        settings["space"] = settings.get("space", {}) | {"indicators": ["hint", "default"]}
    markets = flawed_markets(kind, seed, *(BASKET if is_basket else (1, BARS)))
    try:
        return verdict_on(*markets, **settings)["reason"] if markets else "refused"
    except InputError as error:
        assert "sees the future" in str(error), error
        return "refused"


def on_log(seed, order, effect=0.0):
    bars = synthetic_market(1000 + seed, BARS // 2, effect)
    return verdict_on_replayed_log(bars, order, **LONG_HOLDOUT)["reason"]


class Case(NamedTuple):
    trial: Callable[[int], str]  # from a seed to the verdict's reason
    markets: int = 200
    power: float | None = None  # the least share that must be confirmed, of those with an effect

    def is_within_limits(self, edges, markets):
        if self.power is not None:
            return markets < self.markets or edges >= self.power * markets
        return edges <= binom.ppf(0.975, markets, LEVEL)


def synthetic(settings, **market):
    return partial(on_synthetic, settings=settings, **market)


CASES = {
    "driftless": Case(synthetic({})),
    "driftless-free": Case(synthetic(FREE)),
    "drifting": Case(synthetic({}, drift=DRIFT)),
    "drifting-free": Case(synthetic(FREE, drift=DRIFT)),
    "drifting-free-one-sided": Case(synthetic(FREE | ONE_SIDED, drift=DRIFT)),
    "driftless-free-small-targets": Case(synthetic(FREE | SMALL_TARGETS)),
    "planted": Case(synthetic({}, effect=CLEAR_EFFECT), 100, 0.9),
    "planted-faintly": Case(synthetic({}, effect=FAINT_EFFECT), 100, 0.0),
    "planted/crypto-swing": Case(synthetic(SPACES["crypto-swing"], effect=0.3), 50, 0.0),
    "planted/intraday-fx": Case(synthetic(SPACES["intraday-fx"], effect=0.3), 50, 0.0),
    "planted-reversal": Case(on_reverting, 50, 0.0),
    "planted/log": Case(partial(on_log, order="stop", effect=0.3), 50, 0.0),
    **{f"log/{order}": Case(partial(on_log, order=order)) for order in ("limit", "stop")},
    **{
        f"{kind}/{space}": Case(partial(on_flawed, kind=kind, space=space))
        for kind in FLAWED
        for space in SPACES
    },
}


def calibrate(names, seeds, record):
    """Print each case's counts, and return whether all are within their limits."""
    found = defaultdict(dict)
    for line in record.read_text().splitlines() if record and record.exists() else ():
        name, seed, reason = line.split()
        found[name][int(seed)] = reason
    for seed in range(max(CASES[name].markets for name in names))[seeds]:
        for name in names:
            if seed < CASES[name].markets and seed not in found[name]:
                found[name][seed] = CASES[name].trial(seed)
                if record:
                    with record.open("a") as file:
                        print(name, seed, found[name][seed], file=file)
    within_limits = []
    for name in names:
        reasons = Counter(found[name].values())
        booked, edges = sum(reasons[it] for it in PASS_AS_BOOKED), reasons.pop("confirmed", 0)
        others = ", ".join(f"{reason} {count}" for reason, count in sorted(reasons.items()))
        print(f"{name}: an edge in {edges} of {len(found[name])}, and {booked} as booked; {others}")
        within_limits.append(CASES[name].is_within_limits(edges, len(found[name])))
    return all(within_limits)


def print_spreads(folder):
    """Where the estimate can be trusted. A synthetic bar's usual move is 0.28%."""

    def estimates(markets):
        return zip(*(estimate_spread(it.high, it.low, it.close) for it in markets), strict=True)

    kinds = {
        f"a spread of {spread:.2%}, {layout}": partial(bouncing, spread=spread, **options)
        for spread in (0.0005, 0.001, 0.002, 0.008)
        for layout, options in (
            ("eight prints a bar", {}),
            ("opening at the last close", {"own_opens": False}),
            ("one print a bar", {"prints": 1}),
        )
    }
    kinds |= {"noise": synthetic_market, "a trend": partial(synthetic_market, effect=CLEAR_EFFECT)}
    kinds |= {f"a reversal of {share}": partial(reverting, share=share) for share in (0.1, 0.3)}
    for name, market in kinds.items():
        spreads, scores = estimates(market(seed, BARS) for seed in range(sized(50, 1)))
        trusted = sum(score >= TRUSTED_SCORE for score in scores)
        print(f"{name}: {median(spreads):.3%} (median), trusted in {trusted} of {len(scores)}")
    spreads, scores = estimates(real_markets(folder))
    print(
        f"{len(scores)} real files: up to {max(spreads):.2%}, and {max(scores):.1f} standard errors"
    )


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
    parser.add_argument("--cases", default="*")
    parser.add_argument("--seeds", default=sized(":", ":1"))
    parser.add_argument("--record", type=Path)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--cost", action="store_true")
    arguments = parser.parse_args()
    if arguments.real:
        print_spreads(arguments.real)
        judge_real_series(arguments.real)
    elif arguments.cost:
        measure_cost()
    else:
        seeds = slice(*(int(end) if end else None for end in arguments.seeds.split(":")))
        patterns = arguments.cases.split(",")
        names = [name for name in CASES if any(fnmatch(name, it) for it in patterns)]
        print(f"{BOTS:,} bots on each market")
        sys.exit(not calibrate(names, seeds, arguments.record))


if __name__ == "__main__":
    main()
