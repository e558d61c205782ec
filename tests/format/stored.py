"""The stored runs, and what a later release must keep of them."""

import json
from pathlib import Path

import pytest
from pyarrow import dataset

from orchestrator.runs.migrations import FORMAT_VERSION

FOLDER = Path(__file__).parent
RUNS = sorted(path.parent.relative_to(FOLDER).as_posix() for path in FOLDER.glob("*/*/run.json"))
TRADING = [name for name in RUNS if not name.endswith("workload")]
OUTDATED = [name for name in TRADING if name[0] in "12" and not name.endswith("trade_grid")]
UNCHANGED = [name for name in TRADING if name not in OUTDATED]
QUIET = ("--device", "cpu", "--workers", 1, "--dashboard", "off")
ADDED = ("sortino_ratio", "cagr", "calmar_ratio", "exposure")

_EXACT = ("trades_hash", "total_trades", "winning_trades", "losing_trades", "liquidations")
_MONEY = ("total_return", "total_pnl", "final_balance", "max_drawdown")


def read(path):
    return json.loads(path.read_text("utf-8"))


def stored(name):
    return read(FOLDER / name / "result.json")


def rows(folder):
    table = dataset.dataset(folder / "results").to_table()
    return table.sort_by(table.column_names[0])


def contents(folder):
    """Every file but the lock and scratch files."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def interrupt(run):
    """As a job leaves it that is stopped just before it concludes."""
    manifest = read(run / "run.json")
    for name in ("files", "usage"):
        del manifest[name]
    (run / "run.json").write_text(json.dumps(manifest | {"state": "interrupted"}))
    for name in ("result.json", "leaderboard.parquet"):
        (run / name).unlink()


def assert_same_trades(ours, theirs):
    """Of two sets of metrics."""
    assert [ours[key] for key in _EXACT] == [theirs[key] for key in _EXACT]
    assert [ours[key] for key in _MONEY] == pytest.approx([theirs[key] for key in _MONEY], 1e-9)


def assert_same_trades_in_rows(ours, theirs):
    """Of two runs' stored rows, whose floats are float32."""
    exact = ["bot_id", *_EXACT]
    assert ours.select(exact).to_pydict() == theirs.select(exact).to_pydict()
    for key in _MONEY:
        assert ours[key].to_pylist() == pytest.approx(theirs[key].to_pylist(), 1e-6)


def assert_todays(run):
    manifest = read(run / "run.json")
    assert (manifest["format_version"], manifest["state"]) == (FORMAT_VERSION, "finished")
    assert {*ADDED} <= read(run / "result.json")["top"][0]["metrics"].keys()
