"""What a basket costs, how often its verdict is right, and whether it finds better bots.

Run `python -m tests.benchmarks.baskets [cost] [noise] [weak] [together]`.
"""

import os
import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from orchestrator.engine.universe import Universe, read_universe
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.workload import cpu_chunk
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from orchestrator.statistics.verdict import FINALISTS
from tests.benchmarks.size import sized
from tests.benchmarks.standard import STANDARD_BOTS, stretches
from tests.benchmarks.verdict import DRIFT, FREE
from tests.markets import related_markets, universe_of
from tests.searches.in_process import search_here

# With the flags that each needs, and costs that suit it.
REAL = {
    "crypto_4h_2y": {},
    "crypto_4h_long": {},
    "us_etfs_1d": {"adjust": True, "fee": "0.01%"},
    "fx_4h": {"fee": "0.002%", "slippage": "0.003%"},
}
NOISY_BASKETS, WEAK_TRIALS = sized((200, 20), (1, 1))
MOST_FALSE_EDGES = 16  # of 200: 5%, and twice the sampling error
MANY_MARKETS, WEAK_MARKETS = sized((500, 24), (5, 3))
COST_BOTS, NOISE_BOTS, WEAK_BOTS, REAL_BOTS = sized(
    (2**16, 2000, 5000, 20_000), (256, 300, 300, 100)
)
WEAK_CASES = ((0.09, 0.2), (0.11, 0.2), (0.11, 0.4), (0.15, 0.4))  # effect, and correlation


def real_basket(name):
    folder = Path(os.environ["ORCHESTRATOR_TEST_DATA"], "baskets", name)
    return read_universe(
        BotJobSettings.checked({"data": str(folder), "symbols": "all"} | REAL[name])
    )


def basket_of(all_bars):
    return universe_of(*all_bars)


def job_on(universe, **settings):
    return SearchJob(SearchSettings.checked(settings), universe)


def best_rows(job, count):
    return job.confirm(search_here(job).top[:count])


def has_edge(universe, **settings):
    job = job_on(universe, top=1, **settings)
    return job.verdict(best_rows(job, FINALISTS), job.total)["edge"]


def batch_seconds(evaluator, first, count):
    started = time.process_time()
    evaluator.evaluate(first, count, None).fetched()
    return time.process_time() - started


def print_cost():
    baskets = {"synthetic markets": basket_of(related_markets(0, MANY_MARKETS, 1500))}
    if "ORCHESTRATOR_TEST_DATA" in os.environ:
        baskets = {"coins": real_basket("crypto_4h_2y")} | baskets
    for name, basket in baskets.items():
        job = job_on(basket, bots=STANDARD_BOTS, keep="profitable", holdout="0%")
        workload, count = job.workload, COST_BOTS
        job.market_arrays  # noqa: B018  Every evaluator then shares the job's tables.
        together = workload.prepare("cpu")
        alone = [
            replace(workload, universe=Universe.of(each)).prepare("cpu")
            for each in workload.universe.markets
        ]
        turns = [
            (batch_seconds(together, at, count), sum(batch_seconds(e, at, count) for e in alone))
            for at in stretches(3 if len(alone) < 100 else 1, count)
        ]
        whole, parts = map(fmean, zip(*turns, strict=True))
        print(
            f"{len(alone)} {name}, {job.bar_visits:,} bars in all: {whole / count * 1e6:.1f} us a "
            f"bot, against {parts / count * 1e6:.1f} for the same bots on each market alone: "
            f"{whole / parts:.2f}"
        )
        peaks = []
        for size in (chunk := sized(cpu_chunk(len(alone)), count), 4 * chunk):
            tracemalloc.start()
            replace(workload, keep="none").prepare("cpu").evaluate(2**20, size, None)
            peaks.append(f"{tracemalloc.get_traced_memory()[1] / 2**20:.0f} MiB for {size:,} bots")
            tracemalloc.stop()
        buffers = sum(together.buffer_bytes.values()) / 2**20
        print(f"  buffers of {buffers:.0f} MiB, and a peak of {' and '.join(peaks)}", flush=True)


def print_noise():
    for name, drift in (("driftless", 0), ("drifting", DRIFT)):
        edges = sum(
            has_edge(
                basket_of(related_markets(2000 + seed, 8, 2500, drift=drift * (-1) ** seed)),
                bots=NOISE_BOTS,
                seed=seed,
                space={"sides": ["both", "long", "short"]},
                **FREE,
            )
            for seed in range(NOISY_BASKETS)
        )
        print(f"{name} related noise: an edge in {edges} of {NOISY_BASKETS} baskets", flush=True)
        assert edges <= MOST_FALSE_EDGES


def print_weak_effect():
    for effect, likeness in WEAK_CASES:
        together = alone = 0
        for seed in range(WEAK_TRIALS):
            markets = related_markets(3000 + seed, WEAK_MARKETS, effect=effect, likeness=likeness)
            settings = {"bots": WEAK_BOTS, "seed": seed} | FREE
            together += has_edge(basket_of(markets), **settings)
            alone += sum(has_edge(universe_of(bars), **settings) for bars in markets[:2])
        print(
            f"an effect of {effect}, in markets that correlate by {likeness}: confirmed in "
            f"{together} of {WEAK_TRIALS} baskets of {WEAK_MARKETS}, and in {alone} of "
            f"{2 * WEAK_TRIALS} of their markets alone",
            flush=True,
        )


def later_sharpe_ratios(basket, settings):
    """Of the best ten bots, in the holdout, as means over the markets that have both windows."""
    job = job_on(basket, bots=REAL_BOTS, **settings)
    rows, start = best_rows(job, 10), job.window("holdout").time[0]
    both = set(job.window().symbols) & set(job.window("holdout").symbols)
    # The same exits as the basket's, so that only the choice of bots differs.
    exits = {name: job.space.choices[name] for name in ("take_profit", "stop_loss")}
    together, alone = [], []
    for market in (each for each in basket.markets if each.bars.symbol in both):
        share = 100 * ((market.bars.time >= start).sum() + 0.5) / len(market.bars)
        try:
            own = job_on(
                Universe.of(market), bots=REAL_BOTS, holdout=f"{share}%", space=exits, **settings
            )
        except InputError:  # Listed just before the holdout.
            continue
        if chosen := best_rows(own, 10):
            alone.append(fmean(row["holdout"]["sharpe_ratio"] for row in chosen))
            figures = (row["markets"][market.bars.symbol]["holdout"] for row in rows)
            together.append(fmean(each["sharpe_ratio"] for each in figures))
    return fmean(together), fmean(alone), len(alone)


def print_together_and_alone():
    if "ORCHESTRATOR_TEST_DATA" not in os.environ:
        print("Choosing together and alone needs the real baskets of ORCHESTRATOR_TEST_DATA.")
        return
    for name, settings in sized(REAL, {"fx_4h": REAL["fx_4h"]}).items():
        whole = real_basket(name)
        for share in sized((0.64, 0.8, 1.0), (0.2,)):  # So each trial's holdout is another stretch.
            basket = whole.until(int(share * len(whole)))
            together, alone, markets = later_sharpe_ratios(basket, settings)
            print(
                f"{name} to {basket.bars.time_at(-1):%Y-%m}, {markets} markets: "
                f"together {together:.2f}, alone {alone:.2f}",
                flush=True,
            )


PARTS = {
    "cost": print_cost,
    "noise": print_noise,
    "weak": print_weak_effect,
    "together": print_together_and_alone,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
