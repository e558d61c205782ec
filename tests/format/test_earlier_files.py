"""`resume` on runs of bots in formats 1 and 2, and on the kinds whose figures are unchanged."""

import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import orchestrator
from orchestrator.api.kinds import load_job
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.data.funding import FUNDING_COLUMN, instants_due, schedule
from orchestrator.jobs.observer import SILENT
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.inventory import is_whole
from orchestrator.runs.migrations import upgrade_bars
from orchestrator.shell import quote_argument
from tests.commands import command, document, refusal
from tests.format.stored import (
    FOLDER,
    OUTDATED,
    QUIET,
    assert_same_trades_in_rows,
    assert_todays,
    contents,
    interrupt,
    read,
    rows,
    stored,
)

EVOLUTIONS = ["1/evolution", "2/evolution"]


def computed(run):
    """All that a run finds, without when, where and how fast."""
    result, files = read(run / "result.json"), contents(run)
    return (
        [result.get(key) for key in ("top", "population", "generations", "buy_and_hold")],
        result["verdict"]["finalists"],
        read(run / "summary.json"),
        rows(run).to_pandas().to_csv(),
        {name: files[name] for name in files if name.startswith(("parents", "heat_maps"))},
    )


@pytest.mark.parametrize("name", [name for name in OUTDATED if not name.endswith("retest")])
def test_an_unfinished_run_becomes_what_its_config_gives_today(name, run, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_LOOKS", "off")
    interrupt(run)
    before = contents(run)
    (listed,) = document("runs", tmp_path)["runs"]
    assert (
        f"resume {quote_argument(str(run))}` computes it afresh"
        in listed["earlier_release"]["text"]
    )
    resumed = command("resume", run, *QUIET)
    assert resumed.code == 0 and "computed afresh" in resumed.err, resumed.err
    assert_todays(run)
    assert is_whole(RunFolder(run)) and contents(run / "earlier") == before
    assert not list(run.glob("validation*")) and not list(run.glob("portfolio*"))
    result = document("top", run)
    assert "earlier_release" not in result and result["begun_by"]["format_version"] == int(name[0])
    start, fresh = "grid" if "grid" in name else "submit", tmp_path / "fresh"
    document(start, run / "job.toml", "--out", fresh, *QUIET)
    assert computed(run) == computed(fresh)
    drawn = read(run / "run.json")["settings"].get("bots", len(rows(run)))
    assert_same_trades_in_rows(rows(run)[:drawn], rows(FOLDER / name)[:drawn])


@pytest.mark.parametrize(("name", "hours"), [("1/search", 8), ("2/search", 4)])
def test_funding_stays_due_as_its_release_read_it(run, hours):
    interrupt(run)
    job = load_job(folder := RunFolder(run))
    job.reopen(folder, SILENT)
    bars = job.universe.bars
    rates = np.where(instants_due(bars.time, 4) > 0, 1e-4, np.nan)
    funded = replace(bars, extras={FUNDING_COLUMN: rates})
    assert schedule(upgrade_bars(funded, folder.manifest))[0] == hours


@pytest.mark.parametrize("name", ["2/retest"])
def test_an_unfinished_retest_still_marks_its_sources_figures(name, run):
    interrupt(run)
    assert all(row["source_is_earlier"] for row in document("resume", run, *QUIET)["top"])
    assert_todays(run)
    assert_same_trades_in_rows(rows(run), rows(FOLDER / name))


@pytest.mark.parametrize("name", ["1/evolution"])
@pytest.mark.parametrize("has_finished", [False, True])
def test_it_may_be_killed_at_any_step(run, tmp_path, monkeypatch, has_finished):
    """Each step is a rename, so all that a kill can leave is what lies between two of them."""

    class Killed(BaseException):
        pass

    def dying_after(steps):
        def renaming(path, target):
            if not next(left):
                raise Killed
            return rename(path, target)

        left = itertools.count(steps, -1)
        return renaming

    def reopened(folder):
        job.reopen(RunFolder(folder), SILENT)
        return {name: data for name, data in contents(folder).items() if name != "run.json"}

    (run / "result.json").unlink() if has_finished else interrupt(run)
    job, rename = load_job(RunFolder(run)), Path.replace
    unbroken = reopened(shutil.copytree(run, tmp_path / "unbroken"))
    assert any(name.startswith("parents") for name in unbroken) == has_finished
    for steps in itertools.count():
        folder = shutil.copytree(run, tmp_path / str(steps))
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying_after(steps))
            try:
                reopened(folder)
                break
            except Killed:
                assert read(folder / "run.json")["format_version"] == 1
        assert reopened(folder) == unbroken
    assert steps > 10
    document("resume", tmp_path / "5", *QUIET)
    assert_todays(tmp_path / "5")


@pytest.mark.parametrize("name", [*EVOLUTIONS, "2/basket"])
def test_a_finished_run_that_lost_its_rows_keeps_its_result(name, run):
    for path in list(run.glob("results/*")):
        path.unlink()
    before = contents(run)
    said = command("resume", run, *QUIET)
    assert said.code == 0 and "its result is left as it is" in " ".join(said.err.split())
    assert document("top", run)["top"] == stored(name)["top"]
    assert contents(run).items() >= before.items()
    assert "restore it from a copy, or `orchestrator retest" in refusal("top", run, "--limit", 5)


@pytest.mark.parametrize("name", ["1/search", "2/basket"])
def test_what_its_result_holds_is_written_again(name, run):
    (run / "best.json").write_text("{")
    (run / "leaderboard.parquet").unlink()
    assert document("resume", run, *QUIET)["top"] == stored(name)["top"]
    assert read(run / "best.json") == read(FOLDER / name / "best.json")
    boards = (orchestrator.open_run(each).leaderboard() for each in (run, FOLDER / name))
    assert next(boards).to_pandas().equals(next(boards).to_pandas())


@pytest.mark.parametrize("name", EVOLUTIONS)
def test_an_evolution_that_lost_its_result_keeps_its_bots(name, run):
    for lost in ("result.json", "results/*"):
        for path in list(run.glob(lost)):
            path.unlink()
        document("resume", run, *QUIET)
        assert_todays(run)
        assert_same_trades_in_rows(rows(run), rows(FOLDER / name))
        assert contents(run / "parents") == contents(FOLDER / name / "parents")


@pytest.mark.parametrize("name", ["2/evolution"])
def test_without_its_parents_too_it_is_refused_untouched(run):
    for lost in ("result.json", "parents/000001.npy"):
        (run / lost).unlink()
    before = contents(run)
    assert "000001.npy cannot be read" in refusal("resume", run, *QUIET)
    assert contents(run) == before


@pytest.mark.parametrize("name", ["2/search"])
def test_its_first_look_stays_on_record_and_its_verdict_is_new(name, run, tmp_path):
    (run / "result.json").unlink()
    result = document("resume", run, "--looks", record := tmp_path / "looks.sqlite", *QUIET)
    best = result["verdict"]["finalists"][0]
    assert best["search_sharpe"] == pytest.approx(result["top"][0]["metrics"]["sharpe_ratio"])
    assert result["verdict"] != stored(name)["verdict"]
    assert document("looks", "--looks", record)["looks"][0]["name"] == "search"
    assert "looks" not in read(run / "run.json")["settings"]


@pytest.mark.parametrize("name", ["1/trade_grid", "2/trade_grid"])
def test_a_trade_logs_grid_carries_on_from_its_checkpoints(name, run, monkeypatch):
    interrupt(run)
    monkeypatch.setattr(PartitionStore, "store", None)
    said = command("resume", run, *QUIET)
    assert said.code == 0 and "afresh" not in said.err, said.err
    assert document("top", run)["top"] == stored(name)["top"]


def test_so_does_a_workload(tmp_path, monkeypatch):
    def square(index, row):
        row.value = index * index

    def call():
        flags = {"out": tmp_path, "device": "cpu", "workers": 1, "dashboard": "off"}
        return orchestrator.run_workload(square, 20, columns=["value"], score="value", **flags)

    top = call().result["top"]
    interrupt(tmp_path)
    manifest = read(tmp_path / "run.json") | {"format_version": 2}
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    monkeypatch.setattr(PartitionStore, "store", None)
    assert call().result["top"] == top
