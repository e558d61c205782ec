"""One account for a basket: its time against separate accounts and vectorbt, and its memory.

Run `python -m tests.benchmarks.one_account [time] [memory] [vectorbt] [warps]`.
"""

import sys
import tracemalloc
from dataclasses import replace
from functools import cache
from statistics import fmean

from orchestrator.cluster.top_k import to_bytes
from orchestrator.jobs.backtests.workload import cpu_chunk
from tests import warps
from tests.benchmarks.baskets import batch_seconds, job_on
from tests.benchmarks.size import sized
from tests.benchmarks.standard import STANDARD_BOTS, keep_to_one_core, stretches
from tests.benchmarks.warps import cost, print_kernels
from tests.markets import related_markets, universe_of

PLACES, BARS = 5, sized(2500, 200)
FEW_MARKETS, MANY_MARKETS = sized((40, 500), (6, 12))
BOTS, WARP_BOTS = sized((2**14, 2**10), (128, 64))
SMALL_SEARCH = sized(100_000, 1000)


@cache
def basket(markets, bars=BARS):
    return universe_of(*related_markets(0, markets, bars))


def workload_on(markets, bots=STANDARD_BOTS, bars=BARS, **settings):
    return job_on(basket(markets, bars), bots=bots, holdout="0%", **settings).bare_workload


def seconds_a_bot(workload, count, turns, keeps):
    """In stretches that are spread over the search, for each choice of `keep`."""
    firsts, evaluator = stretches(turns, count, workload.plan.total), workload.prepare("cpu")
    evaluator.backtester.load_kernels()
    for keep in keeps:
        evaluator = replace(workload, keep=keep).prepare("cpu")
        evaluator.evaluate(firsts[0], 64, None).fetched()  # so that no compiling is timed
        yield fmean(batch_seconds(evaluator, first, count) for first in firsts) / count


def print_time():
    """Separate accounts gain most from a large search's trade caches, and from keeping no rows."""
    print(f"CPU time a default bot on markets of {BARS:,} bars, with {PLACES} places, in us")
    print(f"{'markets':>7} {'search':>11} {'keep':>10} {'separate':>9} {'one':>7} {'ratio':>6}")
    for markets, bots, count, turns in (
        (FEW_MARKETS, SMALL_SEARCH, BOTS // 8, 6),
        (FEW_MARKETS, STANDARD_BOTS, BOTS, 3),
        (MANY_MARKETS, STANDARD_BOTS, BOTS, 1),
    ):
        keeps = ("none", "profitable", "all") if markets == FEW_MARKETS else ("profitable",)
        apart = list(seconds_a_bot(workload_on(markets, bots), count, turns, keeps))
        shared = workload_on(markets, bots, max_open=PLACES)
        (one,) = seconds_a_bot(shared, count, turns, ["profitable"])  # Its records are all whole.
        for keep, seconds in zip(keeps, apart, strict=True):
            figures = f"{seconds * 1e6:>9,.0f} {one * 1e6:>7,.0f} {one / seconds:>6.2f}"
            print(f"{markets:>7} {bots:>11,} {keep:>10} {figures}", flush=True)


def print_memory():
    evaluator = workload_on(FEW_MARKETS, bars=150, max_open=PLACES).prepare("cpu")
    evaluator.evaluate(0, 1, None)
    buffers = sum(evaluator.buffer_bytes.values())
    print(f"Buffers of {FEW_MARKETS} short markets: {buffers / 2**20:.0f} MiB")
    chunk = sized(cpu_chunk(FEW_MARKETS), BOTS)
    for count in (chunk, 2 * chunk, 6 * chunk):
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
