"""Runs stored in each format. They are promises to users: never regenerate a released one."""

import re
import shutil
from pathlib import Path

import pytest

import orchestrator
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.looks import RunLooks
from orchestrator.runs.migrations import FORMAT_VERSION
from orchestrator.statistics.verdict_json import Finalist, Verdict
from tests.commands import command, document, refusal
from tests.format.stored import (
    FOLDER,
    OUTDATED,
    QUIET,
    RUNS,
    TRADING,
    UNCHANGED,
    contents,
    read,
    rows,
    stored,
)


def test_every_format_is_kept():
    assert {int(Path(name).parts[0]) for name in RUNS} == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_with_its_own_figures_and_no_file_changes(name, run):
    result, (listed,) = document("top", run), document("runs", run.parent)["runs"]
    mark = result.pop("earlier_release", None)
    assert result == stored(name) | {"run": str(run)}
    assert bool(mark) == (name in OUTDATED)
    assert (listed["state"], listed["earlier_release"]) == ("finished", mark)
    for said in (command("top", run).out, command("runs", run.parent).out):
        assert ("earlier release" in " ".join(said.split())) == bool(mark)
    opened = orchestrator.open_run(run)
    assert opened.earlier_release == opened.result.get("earlier_release") == mark
    assert len(opened.leaderboard()) == len(result["top"]) == 3
    assert opened.results().to_pandas().equals(rows(FOLDER / name).to_pandas())
    for table in (opened.leaderboard(), opened.results()):
        assert (b"earlier_release" in (table.schema.metadata or {})) == bool(mark)
    assert contents(run) == contents(FOLDER / name)


@pytest.mark.parametrize("name", TRADING)
def test_its_verdict_is_upgraded_to_all_of_todays_keys(name, run):
    verdict, old = RunFolder.open(run).strategy_result["verdict"], stored(name)["verdict"]
    assert verdict.keys() == Verdict.__required_keys__
    for finalist, stored_one in zip(verdict["finalists"], old["finalists"], strict=True):
        assert finalist.keys() == Finalist.__required_keys__
        assert finalist.items() >= stored_one.items()


@pytest.mark.parametrize("name", ["2/search", "3/search"])
def test_its_own_look_is_read_and_written_under_the_stored_key(run):
    before, looks = read(run / "looks.json"), RunLooks.of(RunFolder(run))
    assert [each.look.name for each in looks.accesses] == ["search"]
    looks.save(RunFolder(run))
    assert read(run / "looks.json") == before


@pytest.mark.parametrize("name", TRADING)
def test_resume_only_adds_the_report_to_a_whole_run(name, run):
    assert document("resume", run, *QUIET)["top"] == stored(name)["top"]
    files = contents(run)
    assert (b"as an earlier release" in files.pop("report.html")) == (name in OUTDATED)
    assert files == contents(FOLDER / name)


@pytest.mark.parametrize("name", UNCHANGED)
@pytest.mark.parametrize("lost", ["result.json", "results/*"])
def test_it_resumes_to_the_same_figures(name, run, lost):
    """From its stored checkpoints, and from nothing but its inputs."""
    for path in list(run.glob(lost)):
        path.unlink()
    resumed = document("resume", run, *QUIET)
    for key in ("top", "evaluated"):
        assert resumed[key] == stored(name)[key]
    assert rows(run).to_pandas().equals(rows(FOLDER / name).to_pandas())
    assert (run / "report.html").exists() and not (run / "earlier").exists()


@pytest.mark.parametrize("name", UNCHANGED)
def test_it_replays_to_the_same_figures(name, run):
    row = stored(name)["top"][1]
    for window, listed in (("search", row["metrics"]), ("holdout", row["holdout"])):
        metrics = document("replay", run, "--bot", row["bot_id"], "--window", window)["metrics"]
        assert len(metrics) > 5 and metrics.items() <= listed.items()


@pytest.mark.parametrize("name", [name for name in UNCHANGED if not name.endswith("retest")])
def test_its_config_runs_again(name, run, tmp_path):
    start = "grid" if "grid" in name else "submit"
    again = document(start, run / "job.toml", "--out", tmp_path / "again", *QUIET)
    assert again["top"] == stored(name)["top"]


@pytest.mark.parametrize("record", sorted(FOLDER.glob("*/looks.sqlite")), ids=lambda p: p.parts[-2])
def test_its_record_of_looks_is_counted(record, tmp_path):
    flags = ("--seed", 5, "--looks", shutil.copy(record, tmp_path), "--out", tmp_path / "again")
    verdict = document("submit", record.parent / "search" / "job.toml", *flags, *QUIET)["verdict"]
    assert "search" in verdict["looked_at_by"]


@pytest.mark.parametrize("name", TRADING)
def test_it_is_explained_if_its_bots_were_drawn_blindly(name, run, tmp_path):
    out = tmp_path / "next.toml"
    if name.endswith(("retest", "trade_grid")):
        assert re.search("chosen for their results|needs bots", refusal("explain", run))
    elif name.endswith("grid"):
        assert document("explain", run)["sampled"] > 0
        assert "narrows a search" in refusal("explain", run, "--out", out)
    else:
        assert document("explain", run, "--out", out)["sampled"] > 0
        assert document("submit", out, "--out", tmp_path / "next", *QUIET)["evaluated"] > 0
    assert contents(run) == contents(FOLDER / name)
