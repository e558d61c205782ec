"""What the first release's runs need, now that defaults have changed."""

import json
import shutil

import pytest

from tests.commands import document, refusal
from tests.format.test_stored_runs import FOLDER, QUIET, stored


@pytest.fixture
def run(kind, tmp_path):
    return shutil.copytree(FOLDER / "1" / kind, tmp_path / kind)


@pytest.mark.parametrize("kind", ["search", "evolution"])
def test_its_config_needs_the_generator_named_once_it_leaves_the_folder(kind, run, tmp_path):
    (run / "run.json").unlink()
    newest = document("submit", run / "job.toml", "--out", tmp_path / "newest", *QUIET)
    assert newest["top"] != stored(f"1/{kind}")["top"]
    first = ("--generator", 1, "--out", tmp_path / "first")
    assert document("submit", run / "job.toml", *first, *QUIET)["top"] == stored(f"1/{kind}")["top"]
    again = document("submit", tmp_path / "first" / "job.toml", "--out", tmp_path / "again", *QUIET)
    assert again["top"] == stored(f"1/{kind}")["top"]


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
