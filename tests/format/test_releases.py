"""Runs that each release stored of real bars, through every command."""

import tarfile

import pytest

from tests.commands import command, document
from tests.cuda_tools import ROOT
from tests.format.stored import (
    QUIET,
    assert_same_trades,
    assert_same_trades_in_rows,
    assert_todays,
    contents,
    read,
    rows,
)
from tests.test_docs import blocks

FINISHED = {
    1: ("search", "wide", "evolution", "grid"),
    2: ("search", "preset", "evolution", "basket", "retest"),
}

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(version, real_data, tmp_path):
    """It has the runs and, in `want.json`, what that release printed for them."""
    with tarfile.open(real_data / "releases" / f"format-{version}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize(("version", "kind"), [(v, k) for v in FINISHED for k in FINISHED[v]])
def test_a_finished_run_serves_every_command(version, kind, folder):
    run, printed = folder / kind, read(folder / "want.json")[kind]
    before, result = contents(run), document("top", run)
    assert result["top"] == printed["top"] == document("resume", run, *QUIET)["top"]
    assert result["earlier_release"]["format_version"] == version
    assert document("top", run, "--limit", 10)["top"][0].items() >= printed["top"][0].items()
    replayed, other = document("replay", run, "--bot", printed["other_id"]), printed["other"]
    assert replayed["bot"] == other["bot"]
    if "metrics" in other:
        assert_same_trades(replayed["metrics"], other["metrics"])
    else:
        for ours, theirs in zip(replayed["trades"], other["trades"], strict=True):
            money = {k: pytest.approx(v, 1e-9) for k, v in theirs.items() if isinstance(v, float)}
            assert {key: ours[key] for key in theirs} == theirs | money
    old = {f"{run}:{row['bot_id']}": row for row in printed["top"]}
    for row in document("retest", run, "--out", folder / "retested", *QUIET)["top"]:
        for window in ("metrics", "holdout"):
            assert_same_trades(row[window], old[row["source"]][window])
    for words in (
        ("top", run, "--where", "total_trades > 5", "--sort", "win_rate", "--distinct", 0.7),
        ("top", run, "--out", folder / "rows.csv"),
        ("validate", run, "--bots", 300, "--folds", 2, "--permutations", 19, *QUIET),
        ("portfolio", run),
        ("signal", run),
        ("report", run),
    ):
        finished = command(*words)
        assert finished.code == 0, finished.err
    assert contents(run).items() >= before.items()


@pytest.mark.parametrize("version", [2])
def test_the_manuals_config_draws_that_releases_default_bots(folder):
    costs, space = blocks(ROOT / "CHANGELOG.md", "toml")
    (folder / "old.toml").write_text(f"{costs}\n{space}")
    settings = read(folder / "search" / "run.json")["settings"]
    flags = ("--data", folder / "bars.parquet", "--bots", settings["bots"], *QUIET)
    again = folder / "again"
    document("submit", folder / "old.toml", "--seed", settings["seed"], "--out", again, *flags)
    assert_same_trades_in_rows(rows(again), rows(folder / "search"))


@pytest.mark.parametrize("version", FINISHED)
def test_an_interrupted_run_is_computed_afresh(folder):
    run, printed = folder / "interrupted", read(folder / "want.json")["interrupted"]
    assert "computed afresh" in command("resume", run, *QUIET).err
    assert_todays(run)
    result = document("top", run)
    assert result["evaluated"] == printed["evaluated"]
    fresh = document("submit", run / "earlier" / "job.toml", "--out", folder / "fresh", *QUIET)
    assert (result["top"], result["population"]) == (fresh["top"], fresh["population"])
    for row in printed.get("top", ()):
        replayed = document("replay", run, "--bot", row["bot_id"])
        assert replayed["bot"] == row["bot"]
        assert_same_trades(replayed["metrics"], row["metrics"])
