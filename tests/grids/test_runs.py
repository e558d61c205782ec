"""Whole runs, through the command line."""

import json
import shutil
from itertools import product
from pathlib import Path

import pyarrow.dataset
import pytest

from orchestrator.api.jobs import build_grid
from orchestrator.api.kinds import load_job
from orchestrator.bots.definition import Bot
from orchestrator.cli.main import run
from orchestrator.cluster.options import ClusterOptions
from orchestrator.engine.replayer import score_bots
from orchestrator.grids import job as job_module
from orchestrator.grids.heat_maps import heat_maps
from orchestrator.grids.source import GridMaker
from orchestrator.jobs.runner import Runner
from orchestrator.runs.folder import RunFolder
from tests.grids.brute_force import job_for

pytestmark = pytest.mark.slow

CONFIGS = Path(__file__).parents[2] / "configs"
GRID = """
constraints = ["fast < slow"]
end = 2024-01-20
min_trades = 5
keep = "all"

[bot]
max_bars = { from = 4, to = 32, step = 4 }
rules = [{ long = "sma_{fast} > sma_{slow}" }]
stop_loss = ["1%", "2%"]

[parameters]
fast = { from = 2, to = 30, step = 2 }
slow = { from = 4, to = 60, step = 4 }
"""
LISTS = (range(4, 33, 4), ["1%", "2%"], range(2, 31, 2), range(4, 61, 4))
NAMES = ("max_bars", "stop_loss", "fast", "slow")
QUICK = ("--workers", "1", "--dashboard", "off")


def printed(capsys, *arguments):
    capsys.readouterr()
    assert run([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def stored_rows(folder):
    return pyarrow.dataset.dataset(folder / "results").to_table().sort_by("bot_id")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    (folder / "grid.toml").write_text(GRID)
    assert run(["grid", str(folder / "grid.toml"), "--out", str(folder / "run"), *QUICK]) == 0
    return RunFolder(folder / "run")


@pytest.fixture(scope="module")
def scores(finished):
    """By id, for the combinations that the constraint leaves."""
    bots = {
        index: {"rules": [{"long": f"sma_{f} > sma_{s}"}], "max_bars": hold, "stop_loss": stop}
        for index, (hold, stop, f, s) in enumerate(product(*LISTS))
        if f < s
    }
    job = load_job(finished)
    metrics = score_bots(list(map(Bot.checked, bots.values())), job.window(), job.settings)
    return dict(zip(bots, metrics, strict=True))


def test_the_result_equals_brute_force(finished, scores):
    ranked = sorted((-m["fitness_score"], i) for i, m in scores.items() if m["fitness_score"])
    best_of = {}
    for _, index in ranked:
        best_of.setdefault(scores[index]["trades_hash"], index)
    result, combinations = finished.result, list(product(*LISTS))
    assert result["evaluated"] == len(scores)
    assert [row["bot_id"] for row in result["top"]] == list(best_of.values())[:10]
    assert stored_rows(finished.path)["bot_id"].to_pylist() == list(scores)
    for row in result["top"]:
        assert row["parameters"] == dict(zip(NAMES, combinations[row["bot_id"]], strict=True))
        assert row["holdout"]["total_trades"] > 0


def test_heat_maps_cut_through_the_best(finished, scores):
    document, best = finished.read("heat_maps.json"), finished.result["top"][0]["parameters"]
    ids = {tuple(map(str, values)): index for index, values in enumerate(product(*LISTS))}
    assert (document["score"], len(document["maps"])) == ("sharpe_ratio", 3)
    for each in document["maps"]:
        assert each["fixed"] == {n: best[n] for n in NAMES if n not in (each["x"], each["y"])}
        for y, row in zip(each["y_values"], each["z"], strict=True):
            for x, cell in zip(each["x_values"], row, strict=True):
                given = each["fixed"] | {each["x"]: x, each["y"]: y}
                metrics = scores.get(ids[tuple(str(given[name]) for name in NAMES)])
                assert cell == (metrics and metrics["fitness_score"])


def test_a_long_list_alone_gives_one_thinned_row_that_has_the_best():
    job = job_for(
        {"parameters": {"n": range(2, 202)}, "bot": {"rules": [{"long": "close > sma_{n}"}]}}
    )
    (only,) = heat_maps(job.grid.axes, 77, job.grid.parameters(77), 400, lambda ids: ids / 2)
    assert (only["y"], len(only["x_values"]), only["x_values"][-1]) == (None, 40, "201")
    assert only["z"][0][only["x_values"].index("79")] == 38.5


def test_job_toml_runs_again_on_other_workers_batches_and_slices(
    finished, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(job_module, "MOST_SIGNAL_ROWS", 40)
    flags = ("--workers", 2, "--batch-size", 1024, "--dashboard", "off", "--out", tmp_path)
    again = printed(capsys, "grid", finished.path / "job.toml", *flags)
    assert again["top"] == finished.result["top"]
    assert stored_rows(tmp_path) == stored_rows(finished.path)


def test_resume(finished, tmp_path, capsys, monkeypatch):
    firsts, make = [], GridMaker.make

    def failing(self, backtester, first, count, inputs):
        if count:  # or else it only loads the kernels
            firsts.append(first)
        if first >= 2048 and not (tmp_path / "moved").exists():
            raise RuntimeError("the machine is lost")
        return make(self, backtester, first, count, inputs)

    monkeypatch.setattr(GridMaker, "make", failing)
    job = build_grid(finished.path.parent / "grid.toml", None, None, {"out": tmp_path / "run"})
    with pytest.raises(RuntimeError, match="the machine is lost"):
        Runner(ClusterOptions(workers=1, batch_size=1024, dashboard="off")).start(job)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    firsts.clear()
    assert printed(capsys, "resume", moved, *QUICK)["top"] == finished.result["top"]
    assert min(firsts) == 2048
    assert stored_rows(moved) == stored_rows(finished.path)


def test_any_id_replays_from_a_moved_folder(finished, scores, tmp_path, capsys):
    moved = shutil.copytree(finished.path, tmp_path / "moved")
    for index in list(scores)[::900]:
        metrics = printed(capsys, "replay", moved, "--bot", index)["metrics"]
        assert metrics.items() >= scores[index].items()
    best = printed(capsys, "replay", moved / "best.json", "--config", moved / "job.toml")
    assert best["metrics"]["fitness_score"] == finished.result["top"][0]["metrics"]["fitness_score"]
    assert run(["replay", str(moved), "--bot", "15"]) == 2
    assert "breaks a constraint" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "count", "evaluated"),
    [
        ("rsi", "360", "360"),
        ("crossover", "4,640", "3,272"),
        ("connors-rsi2", "432", "432"),
        ("turtle", "600", "450"),
        ("london-breakout", "432", "432"),
    ],
)
def test_the_example_configs(name, count, evaluated, tmp_path, capsys):
    assert run(["grid", str(CONFIGS / f"{name}-grid.toml"), "--out", str(tmp_path), *QUICK]) == 0
    out, err = capsys.readouterr()
    assert err.index(f"Grid: {count} combinations") < err.index("Running on")
    assert f"{evaluated} " in out.strip().splitlines()[0]
    assert "Parameters" in out
