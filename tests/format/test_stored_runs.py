"""Runs stored in each format. They are promises to users: never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
from pyarrow import dataset

import orchestrator
from orchestrator.runs.folder import FORMAT_VERSION
from tests.commands import command, document

FOLDER = Path(__file__).parent
RUNS = sorted(str(path.parent.relative_to(FOLDER)) for path in FOLDER.glob("*/*/run.json"))
TRADING = [name for name in RUNS if not name.endswith("workload")]
QUIET = ("--device", "cpu", "--dashboard", "off")


@pytest.fixture
def run(name, tmp_path):
    return shutil.copytree(FOLDER / name, tmp_path / "run")


def stored(name):
    return json.loads((FOLDER / name / "result.json").read_text())


def rows(folder):
    table = dataset.dataset(folder / "results").to_table()
    return table.sort_by(table.column_names[0])


@pytest.mark.parametrize("name", RUNS)
def test_it_opens(name, run):
    assert document("top", run) == stored(name) | {"run": str(run)}
    assert command("top", run).code == 0
    assert document("runs", run.parent)["runs"][0]["state"] == "finished"
    opened = orchestrator.open_run(run)
    assert len(opened.leaderboard()) == len(stored(name)["top"]) == 3
    assert len(opened.results()) == stored(name)["evaluated"]


@pytest.mark.parametrize("name", TRADING)
@pytest.mark.parametrize("lost", ["result.json", "results/*"])
def test_it_resumes_to_the_same_figures(name, run, lost):
    """From its stored checkpoints, and from nothing but its inputs."""
    for path in list(run.glob(lost)):
        path.unlink()
    resumed = document("resume", run, *QUIET)
    assert (resumed["top"], resumed["evaluated"]) == (
        stored(name)["top"],
        stored(name)["evaluated"],
    )
    assert rows(run).equals(rows(FOLDER / name))
    assert (run / "report.html").exists()


@pytest.mark.parametrize("name", TRADING)
def test_it_replays_to_the_same_figures(name, run):
    row = stored(name)["top"][1]
    for window, listed in (("search", row["metrics"]), ("holdout", row["holdout"])):
        metrics = document("replay", run, "--bot", row["bot_id"], "--window", window)["metrics"]
        assert len(metrics) > 5 and metrics.items() <= listed.items()


@pytest.mark.parametrize("name", [name for name in TRADING if not name.endswith("retest")])
def test_its_config_runs_again(name, run, tmp_path):
    again = document(
        "grid" if "grid" in name else "submit",
        run / "job.toml",
        "--out",
        tmp_path / "again",
        *QUIET,
    )
    assert again["top"] == stored(name)["top"]


def test_every_format_is_kept():
    assert {int(Path(name).parts[0]) for name in RUNS} == set(range(1, FORMAT_VERSION + 1))


def test_the_record_of_looks_of_format_2_is_counted(tmp_path):
    record = shutil.copy(FOLDER / "2" / "looks.sqlite", tmp_path)
    flags = ("--seed", 5, "--looks", record, "--out", tmp_path / "again", *QUIET)
    verdict = document("submit", FOLDER / "2" / "search" / "job.toml", *flags)["verdict"]
    assert "search" in verdict["looked_at_by"]
