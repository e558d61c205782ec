"""Whole commands of this checkout beside those of the last release, which git gives.

Run `python -m tests.benchmarks.last_release [ROW...] [--turns N]`. The two sides take turns and
each one's best counts, so that a busy spell of the machine favours neither.
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
import tomli_w

from orchestrator.data.read.reader import read_bars
from orchestrator.kernels.trading.sizing import SIZING_RULES
from tests.benchmarks.command import measure
from tests.benchmarks.size import TINY, sized
from tests.benchmarks.standard import STAKES, STANDARD_BOTS, describe, real_file, standard_bars
from tests.cuda_tools import ROOT

RELEASE = "f9a77f4"
LONG_BARS = sized(100_000, 12_000)
FEW_BOTS = 2000
BOT = {"rules": [{"long": "rsi_2 < 10"}], "stop_loss": "4atr", "exit_rules": ["close > sma_5"]}


class Row(NamedTuple):
    title: str
    bots: int | None  # None replays BOT
    flags: str = ""
    space: dict | None = None  # None leaves each side its own default
    data: str = "standard"
    cold: bool = False
    config: dict | None = None  # other keys of the search


# The default space stakes everything, so costs may ruin its bots early, which is less work.
ROWS = {
    "default": Row("The default command", STANDARD_BOTS),
    "keep-all": Row("--keep all", STANDARD_BOTS, "--keep all"),
    "by-drawdown": Row("Ranked by drawdown", STANDARD_BOTS, "--objective return_over_drawdown"),
    "max-drawdown": Row("--max-drawdown 20%", STANDARD_BOTS, "--max-drawdown 20%"),
    "long": Row("Long history, same space", 10**6, space=STAKES, data="long"),
    "long-default": Row("Long history, own space", 10**6, data="long"),
    "evolution": Row("Evolution, same space", 100_000, f"--generations {sized(10, 2)}", STAKES),
    "evolution-default": Row("Evolution, own space", 100_000, f"--generations {sized(10, 2)}"),
    "sizing": Row("Sizing rules", 3 * 10**6, space=STAKES | {"sizing": SIZING_RULES}),
    "generator-1": Row("No shared plans", 2 * 10**6, space=STAKES, config={"generator": 1}),
    "opposite": Row("Exit on the opposite", 500_000, space=STAKES | {"exit_on_opposite": True}),
    "positions": Row("Two positions", 500_000, space=STAKES | {"max_positions": 2}),
    "first-search": Row("A first search", 100_000, cold=True),
    "first-replay": Row("A first replay", None, cold=True),
}


class Turn(NamedTuple):
    seconds: float
    peak_bytes: int
    bots: int
    trades: float  # a bot


def has_history():
    asked = ["git", "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    return subprocess.run(asked, cwd=ROOT, capture_output=True).returncode == 0


def unpack_release(checkout):
    checkout.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)


def write_bytecode(checkout):
    """An installed release has it, so no run should pay for that."""
    for package in ("orchestrator", "cluster", "kernels"):
        compileall.compile_dir(checkout / package, quiet=1)


def check_imports(checkout, folder):
    """An editable install must not lend either side the other's code."""
    code = "import orchestrator.kernels as kernels; print(kernels.__file__)"
    environment = {"PYTHONPATH": str(checkout)}
    found = subprocess.check_output(
        [sys.executable, "-c", code], cwd=folder, env=environment, text=True
    )
    assert Path(found.strip()).resolve().is_relative_to(checkout.resolve()), found


def take_turn(row, bots, checkout, folder):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        environment = {"PYTHONPATH": str(checkout)}
        if row.cold and not TINY:
            environment["NUMBA_CACHE_DIR"] = str(Path(scratch, "cache"))
        if bots is None:
            Path(scratch, "bot.json").write_text(json.dumps(BOT))
            line = "replay bot.json"
        else:
            config = (row.config or {}) | {"space": row.space or {}}
            Path(scratch, "search.toml").write_text(tomli_w.dumps(config))
            line = f"submit search.toml --bots {bots} --holdout 0% --device cpu {row.flags}"
        result = measure(scratch, f"{line} --data ../{row.data}.parquet --json", **environment)
    found = json.loads(result.out)
    if bots is None:
        return Turn(result.seconds, result.peak_bytes, 1, found["metrics"]["total_trades"])
    evaluated = found["evaluated"]
    return Turn(
        result.seconds, result.peak_bytes, evaluated, found["population"]["trades"] / evaluated
    )


def compare(row, sides, folder, turns):
    """Each side's fastest turn."""
    if not (row.cold or TINY):
        for side in sides:  # It may have to compile.
            take_turn(row, row.bots // 50, side, folder)
    bots = row.bots and sized(row.bots, FEW_BOTS)
    taken = [
        [take_turn(row, bots, side, folder) for side in sides]
        for _ in range(1 if row.cold else turns)
    ]
    then, now = map(min, zip(*taken, strict=True))
    assert then.bots == now.bots >= (bots or 1) and then.trades > 0 and now.trades > 0
    return then, now


def print_row(title, then, now):
    print(
        f"{title:<25}{now.bots:>11,}{then.seconds:>8.1f}{now.seconds:>7.1f}"
        f"{then.seconds / now.seconds:>10.2f}{then.trades:>9,.0f}{now.trades:>7,.0f}"
        f"{then.peak_bytes / 2**20:>9,.0f}{now.peak_bytes / 2**20:>7,.0f}",
        flush=True,
    )


def write_markets(folder):
    markets = {"standard": standard_bars()}
    if path := real_file("BTC_USDT-5m.feather"):
        markets["long"] = read_bars(path)[-LONG_BARS:]
    for name, bars in markets.items():
        pq.write_table(bars.to_arrow(), folder / f"{name}.parquet")
        print(f"The {name} history: {describe(bars)}")
    return markets


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--turns", type=int, default=sized(2, 1), help="first runs take one")
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if given.turns < 1:
        parser.error("--turns must be 1 or more")
    if not has_history():
        sys.exit(f"This needs commit {RELEASE}: run it in a clone with the whole history.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides = folder / "release", ROOT
        unpack_release(sides[0])
        for side in sides:
            write_bytecode(side)
            check_imports(side, folder)
        markets = write_markets(folder)
        print(f"{'':<36}{'seconds':>15}{'times':>10}{'trades a bot':>16}{'peak MiB':>16}")
        print(f"{'bots':>36}{RELEASE:>8}{'now':>7}{'as fast':>10}" + 2 * f"{RELEASE:>9}{'now':>7}")
        for row in map(ROWS.get, given.rows or ROWS):
            if row.data in markets:
                print_row(row.title, *compare(row, sides, folder, given.turns))
            else:
                print(f"{row.title:<25} not measured, as ORCHESTRATOR_TEST_DATA is not set")


if __name__ == "__main__":
    main()
