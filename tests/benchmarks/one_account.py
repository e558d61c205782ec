"""One account for a basket: its time against separate accounts and vectorbt, and its memory.

Run `python -m tests.benchmarks.one_account [time] [memory] [vectorbt] [warps]`.
"""

import sys
import tracemalloc
from functools import cache
from statistics import fmean

from orchestrator.cluster.top_k import to_bytes
from orchestrator.data.demo import related_markets
from orchestrator.jobs.backtests.workload import cpu_chunk
from tests import warps
from tests.benchmarks.baskets import batch_seconds, job_on
from tests.benchmarks.size import sized
from tests.benchmarks.standard import STANDARD_BOTS, keep_to_one_core, stretches
from tests.benchmarks.warps import cost, print_kernels
from tests.markets import universe_of

PLACES, BARS = 5, sized(2500, 200)
FEW_MARKETS, MANY_MARKETS = sized((40, 500), (6, 12))
BOTS, MANY_MARKETS_BOTS, WARP_BOTS = sized((2**14, 2**12, 2**12), (128, 128, 64))
SPACES = {"default bots": {}, "with a priority": {"priority": ["-rsi_14", "roc_20"]}}


@cache
def basket(markets):
    return universe_of(*related_markets(0, markets, BARS))


def workload_on(markets, **settings):
    """Of a large search, so that separate accounts have their trade caches."""
    return job_on(basket(markets), bots=STANDARD_BOTS, holdout="0%", **settings).bare_workload


def seconds_a_bot(workload, firsts, count):
    evaluator = workload.prepare("cpu")
    evaluator.evaluate(firsts[0], 256, None)  # so that compiling is not timed
    evaluator.backtester.load_kernels()
    return fmean(batch_seconds(evaluator, first, count) for first in firsts) / count


def print_time():
    for markets, count, turns in ((FEW_MARKETS, BOTS, 4), (MANY_MARKETS, MANY_MARKETS_BOTS, 1)):
        firsts = stretches(turns, count)
        apart = seconds_a_bot(workload_on(markets), firsts, count)
        print(f"{markets} markets of {BARS:,} bars, in CPU time a bot")
        print(f"  separate accounts: {apart * 1e6:,.1f} us")
        for name, space in SPACES.items():
            seconds = seconds_a_bot(
                workload_on(markets, max_open=PLACES, space=space), firsts, count
            )
            ratio = f"{seconds / apart:.2f} times as long"
            print(f"  {PLACES} places, {name}: {seconds * 1e6:,.1f} us, {ratio}", flush=True)


def print_memory():
    evaluator = workload_on(FEW_MARKETS, max_open=PLACES).prepare("cpu")
    evaluator.evaluate(0, 1, None)
    print(
        f"Buffers of {FEW_MARKETS} markets: {sum(evaluator.buffer_bytes.values()) / 2**20:.0f} MiB"
    )
    chunk = sized(cpu_chunk(FEW_MARKETS), BOTS)
    for count in (chunk // 16, chunk, 3 * chunk):
        tracemalloc.start()
        evaluator.evaluate(2**20, count, None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"  {count:,} bots: {peak / 2**20:.0f} MiB more at the peak", flush=True)


def print_vectorbt():
    from tests.benchmarks.shared_cash import compare

    bots, trades, ours, theirs = compare(basket(FEW_MARKETS), PLACES)
    print(
        f"{bots} bots on {FEW_MARKETS} markets make the same {trades:,} trades in vectorbt with "
        f"shared cash: {theirs / bots * 1e6:,.0f} us a bot against {ours / bots * 1e6:,.0f}, "
        f"{theirs / ours:.0f} times as long",
        flush=True,
    )


def count_warps():
    (first,) = stretches(1, WARP_BOTS)
    workload = workload_on(FEW_MARKETS, max_open=PLACES)
    evaluator = workload.prepare("cuda")
    with warps.counting() as launches:
        found = evaluator.evaluate(first, WARP_BOTS, None).partial
    assert to_bytes(found) == to_bytes(
        workload.prepare("cpu").evaluate(first, WARP_BOTS, None).partial
    )
    instructions, threads = cost(launches, WARP_BOTS)
    trades = found.totals["trades"][0] / WARP_BOTS
    print(
        f"{WARP_BOTS:,} bots of {trades:.0f} trades on {FEW_MARKETS} markets, emulated on the CPU"
    )
    print(f"  warp instructions a bot: {instructions:,.0f}, with {threads:.0%} of threads active")
    print_kernels(launches, WARP_BOTS)


def print_warps():
    from tests.benchmarks import one_account as importable

    warps.run_emulated(importable.count_warps)


PARTS = {
    "time": print_time,
    "memory": print_memory,
    "vectorbt": print_vectorbt,
    "warps": print_warps,
}

if __name__ == "__main__":
    keep_to_one_core()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
