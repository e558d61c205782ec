"""What each further market costs the whole command, from CSV files to the report.

Run `python -m tests.benchmarks.many_markets`.
"""

import json
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from orchestrator.data.writer import write_bars
from tests.benchmarks.command import measure
from tests.benchmarks.size import sized
from tests.markets import related_markets

TURNS = sized(3, 1)


class Case(NamedTuple):
    markets: int
    bars: int
    bots: int


FEW, MANY = Case(3, 300, 300), Case(sized(200, 6), 300, 300)
LARGE = sized(Case(500, 5000, 10_000), Case(8, 500, 300))


def search(case, folder):
    """With a record of looks of its own, so that no turn has more to compare than another."""
    data = Path(folder, f"{case.markets}x{case.bars}")
    if not data.exists():
        for bars in related_markets(0, case.markets, case.bars):
            write_bars(bars, data / f"{bars.symbol}.csv")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        line = f"submit --bots {case.bots} --data ../{data.name} --device cpu --looks looks --json"
        result = measure(scratch, line)
    assert len(json.loads(result.out)["top"][0]["markets"]) == case.markets
    return result


def main():
    with tempfile.TemporaryDirectory() as folder:
        search(FEW, folder)  # Compiles whatever the cache lacks.
        turns = [[search(case, folder).seconds for case in (FEW, MANY)] for _ in range(TURNS)]
        few, many = map(statistics.median, zip(*turns, strict=True))
        print(
            f"{MANY.bots} bots on {MANY.bars} bars: {FEW.markets} markets take {few:.1f} s and "
            f"{MANY.markets} take {many:.1f} s, {many / few:.1f} times as long; "
            f"{1000 * (many - few) / (MANY.markets - FEW.markets):.0f} ms a market",
            flush=True,
        )
        large = search(LARGE, folder)
        print(
            f"{LARGE.bots:,} bots on {LARGE.markets} markets of {LARGE.bars:,} bars: "
            f"{large.seconds:.1f} s, of which {json.loads(large.out)['seconds']:.1f} s are the "
            f"search; {large.peak_bytes / 2**20:,.0f} MiB over all processes"
        )


if __name__ == "__main__":
    main()
