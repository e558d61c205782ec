"""Warp instructions of the compiled CUDA kernels, counted by executing their PTX on the CPU.

Run `python -m tests.benchmarks.warps`; `--default` stops after the default bots. This is a count,
not a timing: nothing here runs on a GPU. So are the times that real CuPy would wait for the card.
"""

import sys
from collections import Counter

from orchestrator.cluster.top_k import to_bytes
from orchestrator.kernels.trading import sweep, trade_cache
from tests import cuda_tools, warps
from tests.benchmarks.size import sized
from tests.benchmarks.standard import EXTENDED, STANDARD_BOTS, describe, search_job, standard_bars

WARP = 32
BATCH = sized(2**20, 2**14)  # bots; a card of 8 GB has room for this many
OTHER_BATCH = sized(2**16, 2**8)  # the fewest that a GPU is given once it is up to speed
OTHERS = {
    "six extended fields": ({"space": EXTENDED}, sized(2**18, 2**14)),
    "without a trade cache": ({"generator": 1}, 4 * OTHER_BATCH),
    "exit on the opposite signal": ({"space": {"exit_on_opposite": True}}, OTHER_BATCH),
    "2 positions": ({"space": {"max_positions": 2}}, OTHER_BATCH),
}


def count_batch(settings, count):
    """Every launch of one batch from the middle of a search, which must equal the CPU's."""
    workload = search_job(standard_bars(), **settings).workload
    evaluator, first = workload.prepare("cuda"), STANDARD_BOTS // 2 // count * count
    with warps.counting() as launches:
        found = evaluator.evaluate(first, count, None).fetched()
    expected = workload.prepare("cpu").evaluate(first, count, None).fetched()
    assert to_bytes(found.partial) == to_bytes(expected.partial)
    assert found.rows.equals(expected.rows)
    return launches, found.partial.totals["trades"][0] / count


def cost(launches, count):
    """Warp instructions a bot, and the share of their threads that were active."""
    instructions = sum(launch.warp_instructions for launch in launches)
    threads = sum(launch.thread_instructions for launch in launches)
    return instructions / count, threads / (WARP * instructions)


def print_kernels(launches, count):
    print(f"  {'kernel':<22} {'launches':>8} {'a bot':>8} {'active':>6}")
    for name, times in Counter(launch.kernel for launch in launches).items():
        instructions, threads = cost([each for each in launches if each.kernel == name], count)
        print(f"  {name:<22} {times:>8} {instructions:>8,.0f} {threads:>6.0%}")
    print(f"  Not counted: {launches.array_operations} array operations of CuPy's own.")
    print(f"  host synchronisations a batch: {launches.synchronisations}", flush=True)


def print_waits(launches):
    for (cause, caller), times in launches.waits.items():
        print(f"  {times:>4} {cause:<12} {caller}", flush=True)


def print_assembly():
    print(f"\n  {'compiled for sm_90':<22} {'registers':>9} {'spilt':>6} {'local':>8}")
    for kernel in sorted(warps.kernels_in(trade_cache, sweep), key=lambda each: each.body.__name__):
        for report in map(cuda_tools.assemble, warps.launched_ptx(kernel)):
            sizes = f"{report.registers:>9} {report.spills:>4} B {report.local:>6} B"
            print(f"  {kernel.body.__name__:<22} {sizes}")


def report_default():
    launches, trades = count_batch({}, BATCH)
    instructions, threads = cost(launches, BATCH)
    bars = describe(standard_bars())
    print(f"A batch of {BATCH:,} default bots on {bars}, {trades:.0f} trades each")
    print(f"warp instructions a bot: {instructions:.0f}\nactive threads: {threads:.0%}")
    print_kernels(launches, BATCH)
    print_waits(launches)


def report():
    report_default()
    for name, (settings, count) in OTHERS.items():
        launches, trades = count_batch(settings, count)
        instructions, threads = cost(launches, count)
        print(f"\n{name.capitalize()}: {count:,} bots, {trades:.0f} trades each", end="; ")
        print(f"{instructions:,.0f} instructions a bot, {threads:.0%} of threads")
        print_kernels(launches, count)
    print_assembly()


if __name__ == "__main__":
    from tests.benchmarks import warps as importable

    print("Emulated on the CPU. These are counts of PTX instructions, not GPU timings.", flush=True)
    warps.run_emulated(importable.report_default if "--default" in sys.argv else importable.report)
