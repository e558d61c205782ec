"""The whole `grid --trades` command against a Numba loop that simulates each combination.

1.2 billion combinations (5 filters of 16 values, 34 targets, 34 stops) over 2,000 trades of 1,800
prices. The loop runs on one core over a random sample of them, and must give the same sums.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import psutil
import pyarrow.parquet as pq
import tomli_w

from orchestrator.tradelogs.demo import demo_log
from orchestrator.tradelogs.storage import trades_table, write_prices
from tests.benchmarks.size import sized
from tests.tradelogs.noise import MARKETS, verdict_on

TRADES, PRICES, FILTERS, VALUES, LEVELS = sized((2000, 1800, 5, 16, 34), (200, 100, 2, 4, 5))
THRESHOLDS = np.arange(VALUES) / VALUES
PERCENTAGES = [round(0.1 + 0.05 * step, 2) for step in range(LEVELS)]
SHAPE = (VALUES,) * FILTERS + (LEVELS, LEVELS)
SAMPLE, LOGS = sized((50_000, 200), (5000, 1))


@numba.njit
def simulate_each(prices, first, last, entry, side, columns, least, targets, stops):
    sums = np.zeros(len(targets))
    for row in range(len(targets)):
        for trade in range(len(first)):
            passes = True
            for column in range(columns.shape[1]):
                if columns[trade, column] < least[row, column]:
                    passes = False
                    break
            if passes:
                gain = 0.0
                for index in range(first[trade], last[trade] + 1):
                    gain = side[trade] * (prices[index] / entry[trade] - 1)
                    if gain <= stops[row] or gain >= targets[row]:
                        break
                sums[row] += gain
    return sums


def plain_sums(log, ids):
    *filters, target, stop = np.unravel_index(ids, SHAPE)
    columns, levels = np.stack(list(log.columns.values()), axis=1), np.array(PERCENTAGES) / 100
    trades = (log.prices.values[:, 0].copy(), log.first, log.last, log.entry, log.side, columns)
    least = THRESHOLDS[np.stack(filters, axis=1)]
    started = time.process_time()
    sums = simulate_each(*trades, least, levels[target], -levels[stop])
    return sums, time.process_time() - started


def write_inputs(folder, stages_first):
    # Even columns, so that each threshold turns away as many trades as the next.
    values = np.random.default_rng(0).random((FILTERS, TRADES))
    log = replace(
        demo_log(TRADES, PRICES), columns={f"Signal {n}": row for n, row in enumerate(values, 1)}
    )
    pq.write_table(trades_table(log), folder / "trades.parquet")
    write_prices(log.prices, folder / "prices.parquet")
    config = {
        "stages_first": stages_first,
        "filters": {name: {"min": THRESHOLDS.tolist()} for name in log.columns},
        "stages": [
            {"target": [f"{n}%" for n in PERCENTAGES], "stop": [f"-{n}%" for n in PERCENTAGES]}
        ],
    }
    (folder / "grid.toml").write_text(tomli_w.dumps(config))
    return log


def run_command(folder, workers):
    """The result, the seconds, and of all its processes the CPU seconds and the peak memory."""
    flags = "--data prices.parquet --trades trades.parquet --holdout 0% --fee 0% --device cpu"
    command = [sys.executable, "-m", "orchestrator", "grid", "grid.toml", *flags.split(), "--json"]
    started, peak, busy = time.perf_counter(), 0, {}
    with (folder / "result.json").open("w") as output:
        process = psutil.Popen([*command, "--workers", str(workers)], cwd=folder, stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                busy |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    result = json.loads((folder / "result.json").read_text())
    return result, time.perf_counter() - started, sum(busy.values()), peak


def calibrate_verdict():
    for name, market in MARKETS.items():
        edges = sum(verdict_on(seed, **market)["edge"] for seed in range(LOGS))
        print(f"{name}: an edge in {edges} of {LOGS} logs")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=psutil.cpu_count())
    parser.add_argument("--stages-first", action="store_true", help="ladders change slowest")
    parser.add_argument("--verdict", action="store_true", help="count claimed edges instead")
    options = parser.parse_args()
    if options.verdict:
        calibrate_verdict()
        return
    with tempfile.TemporaryDirectory() as folder:
        log = write_inputs(Path(folder), options.stages_first)
        result, seconds, busy, peak = run_command(Path(folder), options.workers)

    total, ladders = result["evaluated"], LEVELS * LEVELS
    ids = np.array([row["bot_id"] for row in result["top"]])
    if options.stages_first:
        ids = ids % VALUES**FILTERS * ladders + ids // VALUES**FILTERS
    assert total == np.prod(SHAPE)
    expected = [row["metrics"]["sum_return"] for row in result["top"]]
    np.testing.assert_allclose(plain_sums(log, ids)[0], expected, rtol=0, atol=1e-8)
    loop = plain_sums(log, np.random.default_rng(1).integers(total, size=SAMPLE))[1] / SAMPLE
    ours = seconds * options.workers / total
    print(f"{total:,} combinations in {seconds:.1f} s on {options.workers} cores")
    print(f"Whole command: {1e9 * ours:.1f} ns a combination a core")
    print(f"Numba loop:    {1e6 * loop:.1f} microseconds a combination, over {SAMPLE:,} of them")
    print(f"Ratio:         {loop / ours:,.0f} (at least 1,000 is wanted)")
    print(f"By CPU time:   {loop * total / busy:,.0f}, from {busy:.1f} CPU seconds")
    print(f"Peak memory:   {peak / 2**30:.2f} GiB (under 1.5 is wanted)")


if __name__ == "__main__":
    main()
