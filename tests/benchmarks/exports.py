"""Searched bots in freqtrade and a Pine engine, trade by trade against ours.

Run `make engines`, then `python -m tests.benchmarks.exports [default] [entry-orders] [dry-run]`.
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
from tests.exports.dry_run import dry_run, ticks_of
from tests.exports.engines import both_trades, causes, export_for, python_of, trades_from
from tests.searches.in_process import search_here

BARS, AMONG, LIVE_BARS = sized((10_000, 20_000, 200), (2000, 500, 10))
BOTS = sized({"default": 100, "entry-orders": 20, "dry-run": 6}, {"default": 2})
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


def with_entry_orders(bars, count):
    searched = searched_bots(bars, "crypto-swing", count - 2, entry=["breakout", "pullback"])
    return [CLASSICS["turtle"], CLASSICS["london-breakout"], *searched]


def dry_run_trades(bots, bars, folder):
    """Over the last bars, for an account that is flat before them."""
    first, markets = len(bars) - LIVE_BARS, {"BTC": bars}
    for number, bot in enumerate(bots):
        (home := folder / str(number)).mkdir()
        export_for("freqtrade", bot, home / "Bot.py", bars)
        ours = trades_from(first, bot, bars)
        ticks = ticks_of(markets, range(first + 1, len(bars)), {"BTC": ours})
        theirs = dry_run(home / "Bot.py", markets, ticks)["trades"]
        yield [[it for it in trades if it["exit_bar"] < len(bars) - 1] for trades in (ours, theirs)]


def compare(engine, pairs):
    found, extra, exact = Counter(), 0, 0
    for ours, theirs in pairs:
        own, more = causes(ours, theirs)
        found, extra = found + own, extra + more
        exact += own.keys() <= {"the same"} and not more
    same, total = found.pop("the same", 0), found.total()
    lines = [f"  {engine}: {same / (same + total):.2%} of our {same + total:,} trades are the same"]
    lines += [f"    all of them for {exact} bots; it makes {extra:,} entries that we don't"]
    lines += [f"    {count:>6,}  {cause}" for cause, count in found.most_common()]
    print("\n".join(lines), flush=True)


def main():
    if not all(python_of(target).exists() for target in TARGETS):
        sys.exit("The engines are missing; run `make engines`.")
    bars = hours()
    for part in sys.argv[1:] or BOTS:
        count = BOTS[part]
        bots = (
            searched_bots(bars, part, count)
            if part == "default"
            else with_entry_orders(bars, count)
        )
        print(f"{part}: {len(bots)} bots, on {len(bars):,} bars of {bars.symbol}")
        for engine in ["freqtrade's dry run"] if part == "dry-run" else TARGETS:
            with tempfile.TemporaryDirectory() as folder:
                if engine in TARGETS:
                    compare(engine, both_trades(engine, bots, bars, Path(folder), same_start=True))
                else:
                    compare(engine, dry_run_trades(bots, bars, Path(folder)))


if __name__ == "__main__":
    main()
