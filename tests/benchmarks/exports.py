"""Searched bots in freqtrade and a Pine engine, trade by trade against ours.

Run `make engines`, then `python -m tests.benchmarks.exports [default] [entry-orders]`.
"""

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from orchestrator.data.demo import synthetic_market
from orchestrator.data.read.reader import read_bars
from orchestrator.exports.targets import TARGETS
from tests.benchmarks.presets import settings_of
from tests.benchmarks.size import sized
from tests.benchmarks.standard import search_job
from tests.cuda_tools import ROOT
from tests.exports.engines import both_trades, causes, python_of
from tests.searches.in_process import search_here

BARS, AMONG, BOTS, WITH_ORDERS = sized((10_000, 20_000, 100, 20), (2000, 500, 2, 2))
PARTS = sized(["default", "entry-orders"], ["default"])
CLASSICS = {
    name: json.loads((ROOT / "configs" / f"{name}.json").read_text())
    for name in ("connors-rsi2", "turtle", "london-breakout")
}


def hours():
    if folder := os.environ.get("ORCHESTRATOR_TEST_DATA"):
        return read_bars(Path(folder, "series", "BTC_USDT-1h_2017-2024.feather"))[-BARS:]
    return synthetic_market(0, BARS)


def searched_bots(bars, space, count, among=AMONG, **changes):
    settings = {} if space == "default" else {"space": settings_of(space)["space"] | changes}
    job = search_job(bars, bots=among, **settings)
    return [bot.written() for bot in job.bots(search_here(job).top["id"][:count].tolist())]


def with_entry_orders(bars):
    searched = searched_bots(bars, "crypto-swing", WITH_ORDERS - 2, entry=["breakout", "pullback"])
    return [CLASSICS["turtle"], CLASSICS["london-breakout"], *searched]


def compare(target, pairs):
    found, extra, exact = Counter(), 0, 0
    for ours, theirs in pairs:
        own, more = causes(ours, theirs)
        found, extra = found + own, extra + more
        exact += own.keys() <= {"the same"} and not more
    same, total = found.pop("the same", 0), found.total()
    lines = [f"  {target}: {same / (same + total):.2%} of our {same + total:,} trades are the same"]
    lines += [f"    all of them for {exact} bots; it makes {extra:,} entries that we don't"]
    lines += [f"    {count:>6,}  {cause}" for cause, count in found.most_common()]
    print("\n".join(lines), flush=True)


def main():
    if not all(python_of(target).exists() for target in TARGETS):
        sys.exit("The engines are missing; run `make engines`.")
    bars = hours()
    for part in sys.argv[1:] or PARTS:
        bots = searched_bots(bars, part, BOTS) if part == "default" else with_entry_orders(bars)
        print(f"{part}: {len(bots)} bots, on {len(bars):,} bars of {bars.symbol}")
        for target in TARGETS:
            with tempfile.TemporaryDirectory() as folder:
                compare(target, both_trades(target, bots, bars, Path(folder), same_start=True))


if __name__ == "__main__":
    main()
