"""Each kind of search on a GPU and on one core: its speed, its kernels and its longest launch."""

import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

from orchestrator.cluster.top_k import to_bytes
from orchestrator.data.demo import synthetic_market
from orchestrator.kernels.trading.sizing import SIZING_RULES
from tests.benchmarks.baskets import job_on
from tests.benchmarks.size import sized
from tests.benchmarks.standard import EXTENDED, STAKES, STANDARD_BARS, STANDARD_BOTS, timed
from tests.markets import related_markets, universe_of

BATCH, SAMPLE = sized((2**20, 2**14), (64, 32))


class Search(NamedTuple):
    settings: dict
    markets: int = 1
    bars: int = STANDARD_BARS
    batch: int = BATCH


SEARCHES = {
    "default": Search({}),
    "by drawdown": Search({"max_drawdown": "20%"}),
    "sizing rules": Search({"space": STAKES | {"sizing": SIZING_RULES}}),
    "exit on the opposite": Search({"space": {"exit_on_opposite": True}}),
    "two positions": Search({"space": STAKES | {"max_positions": 2}}),
    "filters and orders": Search({"space": EXTENDED}),
    "a million bars": Search({}, bars=1_000_000, batch=BATCH // 16),
    "two positions, a million bars": Search(
        {"space": STAKES | {"max_positions": 2}}, bars=1_000_000, batch=BATCH // 64
    ),
    "basket": Search({}, markets=40, bars=2500, batch=BATCH // 4),
    "one account": Search({"max_open": 5}, markets=40, bars=2500, batch=BATCH // 4),
}


def workload_of(search):
    bars = sized(search.bars, 200)
    markets = related_markets(0, sized(search.markets, min(search.markets, 6)), bars)
    universe = (
        universe_of(*markets) if search.markets > 1 else universe_of(synthetic_market(0, bars))
    )
    job = job_on(universe, bots=STANDARD_BOTS, holdout="0%", **search.settings)
    return replace(job.bare_workload, keep="none")


def compare(search):
    """Both devices' evaluators, once they have stored the same rows, and a core's bots a second."""
    workload, first = workload_of(search), STANDARD_BOTS // 2 & -BATCH
    count = max(SAMPLE * STANDARD_BARS // max(search.bars, STANDARD_BARS), SAMPLE // 64)
    gpu, cpu = map(workload.prepare, ("cuda", "cpu"))
    for keep in ("profitable", "none"):
        for each in (gpu, cpu):
            each.workload, each.whole = replace(workload, keep=keep), keep
        found = gpu.evaluate(first, count, None).fetched()
        seconds, expected = timed(lambda: cpu.evaluate(first, count, None).fetched())
        assert to_bytes(found.partial) == to_bytes(expected.partial)
        assert keep == "none" or found.rows.equals(expected.rows)
    return gpu, first, count / seconds


def compile_kernels(search):
    compare(search)


def profile(search):
    gpu, first, core_rate = compare(search)
    seconds = min(timed(gpu.evaluate, first, search.batch, None)[0] for _ in range(2))
    launches = timed_launches(gpu, first, search.batch)
    by_kernel = Counter()
    for name, taken in launches:
        by_kernel[name] += taken
    return {
        "bots a second": round(search.batch / seconds),
        "times a core": round(search.batch / seconds / core_rate),
        "ms a batch": round(1000 * seconds, 1),
        "launches": len(launches),
        "ms of the longest launch": round(1000 * max(taken for _, taken in launches), 1),
        "ms by kernel": {name: round(1000 * taken, 1) for name, taken in by_kernel.most_common(5)},
    }


def timed_launches(evaluator, first, count):
    """Each kernel's name and seconds in a batch."""
    from orchestrator.kernels.cuda_launcher import Launcher

    launch, launches = Launcher.launch, []

    def wait():
        evaluator.device.xp.zeros(1).tolist()

    def launch_and_wait(launcher, *arguments):
        wait()
        start = time.perf_counter()
        launch(launcher, *arguments)
        wait()
        launches.append((launcher.body.__name__, time.perf_counter() - start))

    with mock.patch.object(Launcher, "launch", launch_and_wait):
        evaluator.evaluate(first, count, None)
    return launches
