"""Runs stored by the first release. They are promises to users: never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
from pyarrow import dataset

import orchestrator
from tests.commands import command, document, refusal

STORED = Path(__file__).with_name("1")
TRADING = ("search", "evolution", "grid", "trade_grid")
QUIET = ("--device", "cpu", "--dashboard", "off")


@pytest.fixture
def run(kind, tmp_path):
    return shutil.copytree(STORED / kind, tmp_path / kind)


def stored(kind):
    return json.loads((STORED / kind / "result.json").read_text())


def rows(folder):
    table = dataset.dataset(folder / "results").to_table()
    return table.sort_by(table.column_names[0])


@pytest.mark.parametrize("kind", [*TRADING, "workload"])
def test_it_opens(kind, run):
    assert document("top", run) == stored(kind) | {"run": str(run)}
    assert command("top", run).code == 0
    assert document("runs", run.parent)["runs"][0]["state"] == "finished"
    opened = orchestrator.open_run(run)
    assert len(opened.leaderboard()) == len(stored(kind)["top"]) == 3
    assert len(opened.results()) == stored(kind)["evaluated"]


@pytest.mark.parametrize("kind", TRADING)
@pytest.mark.parametrize("lost", ["result.json", "results/*"])
def test_it_resumes_to_the_same_figures(kind, run, lost):
    """From its stored checkpoints, and from nothing but its inputs."""
    for path in list(run.glob(lost)):
        path.unlink()
    resumed = document("resume", run, *QUIET)
    assert (resumed["top"], resumed["evaluated"]) == (
        stored(kind)["top"],
        stored(kind)["evaluated"],
    )
    assert rows(run).equals(rows(STORED / kind))
    assert (run / "report.html").exists()


@pytest.mark.parametrize("kind", TRADING)
def test_it_replays_to_the_same_figures(kind, run):
    row = stored(kind)["top"][1]
    for window, listed in (("search", row["metrics"]), ("holdout", row["holdout"])):
        metrics = document("replay", run, "--bot", row["bot_id"], "--window", window)["metrics"]
        assert len(metrics) > 5 and metrics.items() <= listed.items()


@pytest.mark.parametrize("kind", TRADING)
def test_its_config_runs_again(kind, run, tmp_path):
    name = "grid" if "grid" in kind else "submit"
    again = document(name, run / "job.toml", "--out", tmp_path / "again", *QUIET)
    assert again["top"] == stored(kind)["top"]


@pytest.mark.parametrize("kind", ["search", "evolution"])
def test_its_config_needs_the_generator_named_once_it_leaves_the_folder(kind, run, tmp_path):
    (run / "run.json").unlink()
    newest = document("submit", run / "job.toml", "--out", tmp_path / "newest", *QUIET)
    assert newest["top"] != stored(kind)["top"]
    first = ("--generator", 1, "--out", tmp_path / "first")
    assert document("submit", run / "job.toml", *first, *QUIET)["top"] == stored(kind)["top"]
    again = document("submit", tmp_path / "first" / "job.toml", "--out", tmp_path / "again", *QUIET)
    assert again["top"] == stored(kind)["top"]


@pytest.mark.parametrize("kind", ["search"])
def test_it_validates_to_the_same_figures(kind, run):
    before = json.loads((run / "validation.json").read_text())
    again = document("validate", run, "--folds", 2, "--permutations", 19, "--cold-folds", *QUIET)
    assert again["overfitting"] == before["overfitting"]
    for ours, theirs in zip(
        *(each["walk_forward"]["folds"] for each in (again, before)), strict=True
    ):
        assert (ours["bot"], ours["in_sample"]) == (theirs["bot"], theirs["in_sample"])
    # Shuffled prices come from NumPy's exponential, whose last bit depends on the processor.
    assert again["permutation"]["shuffled"] == pytest.approx(before["permutation"]["shuffled"])


@pytest.mark.parametrize("kind", ["search"])
def test_its_config_asks_for_the_generator_if_the_manifest_is_damaged(kind, run):
    (run / "run.json").write_text("{")
    assert "write generator = 1 or 2 in" in refusal("submit", run / "job.toml")


@pytest.mark.parametrize("kind", ["search"])
def test_its_winner_replays_in_one_piece(kind, run):
    flags = (run / "best.json", "--config", run / "job.toml", "--cycles", "none")
    reasons = [trade["reason"] for trade in document("replay", *flags)["trades"]]
    assert reasons and "end" not in reasons[:-1]
