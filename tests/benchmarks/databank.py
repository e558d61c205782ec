"""Choosing among ten million stored rows, retesting 100,000 of them, and asking for a signal."""

import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from tests.benchmarks.memory import measure
from tests.benchmarks.size import sized
from tests.benchmarks.standard import describe, standard_bars, timed

MACHINES = "--device cpu --dashboard off"
SEARCHES = sized(("100k", "1M", "10M"), ("2k",))
LARGEST = SEARCHES[-1]
CHOICES = (
    "--where total_trades>=50 --sort return_over_drawdown",
    "--where max_drawdown<20% --sort win_rate --distinct 0.7",
    "--where total_trades>=50 --limit 100k --out chosen.parquet",
)


def show(folder, line):
    seconds, peak = timed(measure, folder, f"{line} --json")
    print(f"{seconds:>6.1f} s {peak.whole / 2**20:>6,.0f} MiB  {line}", flush=True)
    return peak.document


def main():
    bars = standard_bars()
    print(f"Whole commands on {describe(bars)}")
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(bars.to_arrow(), Path(folder, "bars.parquet"))
        for count in SEARCHES:
            search = f"submit --bots {count} --data bars.parquet --keep all --out {count}"
            show(folder, f"{search} {MACHINES} --looks off")
        for choice in CHOICES:
            for count in SEARCHES[-2:]:
                show(folder, f"top {count} {choice} --looks off")
        for limit in sized(("10", "100k"), ("10",)):
            retest = f"retest {LARGEST} --where total_trades>=30 --limit {limit} --fee 0.1%"
            done = show(folder, f"{retest} {MACHINES} --looks off")
            print(f"{'':>21}of which the job: {done['seconds']:.1f} s for {done['evaluated']:,}")
        for _ in range(sized(2, 1)):
            show(folder, f"signal {LARGEST} --data bars.parquet")


if __name__ == "__main__":
    main()
