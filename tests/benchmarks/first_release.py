"""Today's default search against the first release's, which git gives, on one core in turns.

Run `python -m tests.benchmarks.first_release`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from orchestrator.data.read.reader import read_bars
from tests.benchmarks.standard import (
    STANDARD_BOTS,
    describe,
    keep_to_one_core,
    real_file,
    standard_bars,
    stretches,
)
from tests.benchmarks.sweep import GROUP
from tests.cuda_tools import ROOT

RELEASE = "5b30870061b12d33e66872de758c8d3438b6965e"
ROUNDS = 3

# Each checkout runs this, so it uses only what both have.
TURN = """
import json, pathlib, sys, time
if pathlib.Path("orchestrator/searches").exists():
    from orchestrator.engine.basket import read_arena as read
    from orchestrator.searches.job import SearchJob, SearchSettings
else:
    from orchestrator.jobs.search import Market, SearchJob, SearchSettings
    read = Market.read

written, firsts, length = json.loads(sys.argv[1])
settings = SearchSettings.checked(written)
evaluator = SearchJob(settings, read(settings)).workload.prepare("cpu")
start, trades = time.perf_counter(), 0
for first in firsts:
    trades += evaluator.evaluate(first, length, None).fetched().partial.totals["trades"][0]
bots = len(firsts) * length
print(json.dumps([(time.perf_counter() - start) / bots, trades / bots]))
"""


def take_turn(checkout, prices, firsts, length):
    """Seconds and trades a bot, from making the bots to their summaries and rows."""
    settings = {"data": str(prices), "bots": STANDARD_BOTS, "holdout": "0%", "keep": "profitable"}
    command = [sys.executable, "-c", TURN, json.dumps([settings, firsts, length])]
    return json.loads(subprocess.check_output(command, cwd=checkout))


def compare(bars, release):
    prices = release / "bars.parquet"
    pq.write_table(bars.to_arrow(), prices)
    # The first release draws every bot alike, so one stretch stands for all of its search.
    sides = (release, prices, [0], 2 * GROUP), (ROOT, prices, stretches(4, 16 * GROUP), 16 * GROUP)
    turns = [[take_turn(*side) for side in sides] for _ in range(ROUNDS)]
    (then, then_trades), (now, now_trades) = map(min, zip(*turns, strict=True))
    print(
        f"{describe(bars)}: {then * 1e6:.1f} us and {then_trades:,.0f} trades a bot then, "
        f"{now * 1e6:.1f} us and {now_trades:,.0f} now: {then / now:.1f} times as fast",
        flush=True,
    )


def main():
    keep_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        compare(standard_bars(), Path(folder))
        if path := real_file("BTC_USDT-5m.feather"):
            compare(read_bars(path)[-100_000:], Path(folder))
        else:
            print("100,000 real bars: not measured, as ORCHESTRATOR_TEST_DATA is not set")


if __name__ == "__main__":
    main()
