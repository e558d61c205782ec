import json
import shutil
from dataclasses import replace

import pytest

from orchestrator.api.kinds import load_job
from orchestrator.cli.main import run as orchestrator
from orchestrator.errors import RunError
from orchestrator.jobs.observer import SILENT, Silent
from orchestrator.runs.folder import RunFolder
from orchestrator.validation import validator
from orchestrator.validation.repeats import RepeatEvaluator
from orchestrator.validation.settings import ValidationSettings
from tests.validation.runs import FLAGS, NOISE, OPTIONS, finish, grid, search, write_bars

QUICK = ValidationSettings.checked({"folds": 2, "permutations": 3})
PARTS = ("walk_forward", "permutation", "overfitting")


def validate_run(run, settings, options, observer=SILENT):
    return validator.validate_run(run, load_job(run), settings, options, observer)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return finish(search(out=tmp_path_factory.mktemp("runs") / "run"))


@pytest.fixture
def run(finished, tmp_path):
    return RunFolder.open(shutil.copytree(finished.path, tmp_path / "run"))


def test_everything_is_printed_stored_and_reported(run, tmp_path, capsys):
    other = write_bars(NOISE[::4], tmp_path / "other.parquet")
    command = ["validate", str(run.path), "--permutations", "3", "--also", other, *FLAGS]
    assert orchestrator(command) == 0
    printed, told = capsys.readouterr()
    assert all(words in printed for words in ("Doubled costs", "On other", "Joined"))
    assert max(len(line) for line in printed.splitlines() if "Open" not in line) <= 100
    assert "permutation: 4 searches of 300 bots, about" in " ".join(told.split())
    assert "bars of 1h" in " ".join(told.split())

    stored = run.read("validation.json")
    assert stored["missing"] == {}
    for checks, row in zip(stored["finalists"], run.result["top"][:5], strict=True):
        assert checks["search"]["as_found"].items() <= row["metrics"].items()
        assert checks["holdout"]["as_found"].items() <= row["holdout"].items()
    assert stored["permutation"]["actual"] == run.result["top"][0]["metrics"]["fitness_score"]
    assert "Walk-forward" in (run.path / "report.html").read_text()

    assert orchestrator([*command, "--json", "--skip", "walk-forward,permutation,overfitting"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "run": str(run.path),
        "market": run.result["market"],
        **stored,
    }


@pytest.mark.slow
def test_worker_processes_and_batches_change_nothing(run, monkeypatch):
    expected = validate_run(run, QUICK, OPTIONS)
    (run.path / "validation.json").unlink()
    monkeypatch.setattr("orchestrator.cluster.launch.worker_layout.THREADS_BELOW_SECONDS", 0)
    assert validate_run(run, QUICK, replace(OPTIONS, workers=2, batch_size=1)) == expected


def test_an_interruption_keeps_what_had_ended(run):
    class Interrupter(Silent):
        def update(self, progress):
            if progress.stage_label == "permutation":
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        validate_run(run, QUICK, OPTIONS, Interrupter())
    partly = run.read("validation.json")
    assert list(partly["missing"]) == ["permutation", "overfitting"]
    whole = validate_run(run, QUICK.replace(skip="walk-forward"), OPTIONS)
    assert whole["walk_forward"] == partly["walk_forward"]

    with pytest.raises(KeyboardInterrupt):
        validate_run(run, QUICK.replace(skip="walk-forward", seed=1), OPTIONS, Interrupter())
    assert run.read("validation.json") == whole


def test_an_interrupted_validation_repeats_no_search_that_had_ended(run, monkeypatch):
    settings = QUICK.replace(skip="overfitting", permutations=5)
    expected = validate_run(run, settings, OPTIONS)
    (run.path / "validation.json").unlink()
    evaluate, begun = RepeatEvaluator.evaluate, []

    def failing(self, first, count, inputs):
        if first >= 1200:
            raise RunError("the machine has gone")
        return evaluate(self, first, count, inputs)

    def counting(self, first, count, inputs):
        begun.append(first)
        return evaluate(self, first, count, inputs)

    one_by_one = replace(OPTIONS, batch_size=1)
    monkeypatch.setattr(RepeatEvaluator, "evaluate", failing)
    with pytest.raises(RunError, match="has gone"):
        validate_run(run, settings, one_by_one)
    monkeypatch.setattr(RepeatEvaluator, "evaluate", counting)
    assert validate_run(run, settings, one_by_one) == expected
    assert sorted(begun) == [1200, 1500]
    assert not run.has("validating")


def test_evolution_is_permuted_but_gets_no_overfitting_figure(tmp_path):
    run = finish(search(out=tmp_path / "run", bots=100, generations=2, holdout="0%"))
    found = validate_run(run, QUICK, OPTIONS)
    assert found["permutation"]["actual"] == run.result["top"][0]["metrics"]["fitness_score"]
    assert (found["overfitting"], found["finalists"][0]["holdout"]) == (None, None)
    assert "evolution" in found["missing"]["overfitting"]


def test_a_grid(tmp_path):
    run = finish(grid(out=tmp_path / "run"))
    found = validate_run(run, QUICK, OPTIONS)
    assert all(found[part] for part in PARTS)
    assert found["overfitting"]["bots"] == run.result["evaluated"] < run.manifest["total"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--skip", "permutaton"], "permutation"),
        (["--folds", "0"], "--folds"),
        (["--folds", "900"], "too few for 900 folds"),
        (["--train", "0.5"], "--train"),
        (["--bots", "many"], "--bots"),
        (["--also", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(run, capsys, flags, words):
    assert orchestrator(["validate", str(run.path), *flags]) == 2
    assert words in capsys.readouterr().err
    assert not run.has("validation.json")


@pytest.mark.parametrize("command", ["validate", "portfolio"])
def test_runs_that_cannot_be_used(run, capsys, command):
    def refusal(code=2):
        assert orchestrator([command, str(run.path)]) == code
        return capsys.readouterr().err

    with run.locked():
        assert "another process" in refusal(1)
    run.write("summary.json", {"shortlist": []})
    assert "no bot qualified" in refusal()
    run.update(kind="trade_grid")
    assert "trade log" in refusal()
    run.update(state="interrupted")
    (run.path / "result.json").unlink()
    assert "orchestrator resume" in refusal()
