"""Searched bots on freqtrade's backtester and a Pine engine, trade by trade against ours.

Run `make engines`, then `python -m tests.benchmarks.exports [default] [crypto-swing]...`.
"""

import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator.data.demo import synthetic_market
from orchestrator.data.read.reader import read_bars
from orchestrator.exports.targets import TARGETS
from tests.benchmarks.presets import PRESETS, settings_of
from tests.benchmarks.size import sized
from tests.benchmarks.standard import search_job
from tests.exports.engines import both_trades, causes, python_of
from tests.searches.in_process import search_here

BARS, AMONG = sized((10_000, 20_000), (2000, 500))
BOTS = sized({"default": 100} | dict.fromkeys(PRESETS, 20), {"default": 2})


def hours():
    if folder := os.environ.get("ORCHESTRATOR_TEST_DATA"):
        return read_bars(Path(folder, "series", "BTC_USDT-1h_2017-2024.feather"))[-BARS:]
    return synthetic_market(0, BARS)


def searched_bots(bars, space, count, among=AMONG):
    settings = {} if space == "default" else {"space": settings_of(space)["space"]}
    job = search_job(bars, bots=among, **settings)
    return [bot.written() for bot in job.bots(search_here(job).top["id"][:count].tolist())]


def compare(target, bots, bars):
    found, extra, exact = Counter(), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for ours, theirs in both_trades(target, bots, bars, Path(folder)):
            own, more = causes(ours, theirs)
            found, extra, exact = (
                found + own,
                extra + more,
                exact + (own.keys() <= {"the same"} and not more),
            )
    same, total = found.pop("the same", 0), found.total()
    lines = [f"  {target}: {same / (same + total):.2%} of our {same + total:,} trades are the same"]
    lines += [f"    all of them for {exact} bots; it makes {extra:,} entries that we don't"]
    return "\n".join(lines + [f"    {count:>6,}  {cause}" for cause, count in found.most_common()])


def main():
    if not all(python_of(target).exists() for target in TARGETS):
        sys.exit("The engines are missing; run `make engines`.")
    bars = hours()
    for space in sys.argv[1:] or BOTS:
        bots = searched_bots(bars, space, BOTS[space])
        print(f"The best {len(bots)} of the {space} space, on {len(bars):,} bars of {bars.symbol}:")
        with ThreadPoolExecutor() as pool:
            for text in pool.map(compare, TARGETS, [bots] * 2, [bars] * 2):
                print(text, flush=True)


if __name__ == "__main__":
    main()
