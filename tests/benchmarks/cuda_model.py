"""What can be known of the CUDA kernel without a GPU: the compiler's report, and divergence.

Run `python -m tests.benchmarks.cuda_model`. Nothing here runs on a GPU.
"""

import re

import numpy as np

from orchestrator.engine.backtester import REHEARSAL_SHARE
from orchestrator.kernels.trading.sweep import sweep_many_positions, sweep_one_position
from tests import cuda_tools
from tests.benchmarks.standard import describe, standard_workload

WARP, BOTS = 32, 2**17


def busy_share(work):
    """The share of thread time spent working, if each warp waits for its busiest thread."""
    return work.mean() / work.reshape(-1, WARP).max(axis=1).mean()


def main():
    workload = standard_workload()
    backtester, bots = workload.backtester, workload.records(BOTS)
    results = backtester.run(bots)
    # A step is a trade, or a cycle's last search for a signal.
    work = results["total_trades"] + float(workload.settings.cycles)
    plain, ordered = busy_share(work), busy_share(work[backtester.busiest_first(bots)])
    net = 1 / (1 / ordered + 1 / (plain * REHEARSAL_SHARE))
    print(f"{BOTS:,} default bots on {describe(workload.bars)}; busy share of a warp's threads:")
    print(f"  in id order {plain:.0%}; busiest first {ordered:.0%}; less the rehearsal {net:.0%}")
    common = (np.arange(1), bots, results, backtester.sweep)
    launches = {
        sweep_one_position: (*common, backtester.vote(bots[:1])),
        sweep_many_positions: common,
    }
    for kernel, arguments in launches.items():
        ptx = cuda_tools.compile_ptx(kernel, arguments)
        report, wide = cuda_tools.assemble(ptx), len(re.findall(r"ld\S*\.v4\.[fbu]32", ptx))
        print(
            f"{kernel.body.__name__} for sm_90: {report.registers} registers, {report.spills} B "
            f"spilt, {report.local} B local, {len(cuda_tools.fusable_instructions(ptx))} fusable "
            f"products, {wide} 16-byte loads"
        )


if __name__ == "__main__":
    main()
