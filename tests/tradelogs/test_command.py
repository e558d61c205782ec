import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from orchestrator.errors import InputError
from orchestrator.reports.terminal.draw import print_view
from orchestrator.reports.views.run import combinations_view
from orchestrator.runs.folder import FORMAT_VERSION, RunFolder
from orchestrator.tradelogs.demo import write_demo
from orchestrator.tradelogs.job import TradeGridJob
from tests.commands import command, document, refusal
from tests.tradelogs.scenarios import run_in_batches, scenario
from tests.tradelogs.test_reading import Listener

CONFIG = Path(__file__).parents[2] / "configs" / "trade-grid.toml"


def orchestrator(*arguments):
    command = [sys.executable, "-m", "orchestrator", *map(str, arguments), "--dashboard", "off"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A finished run that was moved, and whose inputs are gone."""
    folder = tmp_path_factory.mktemp("demo")
    trades, prices = write_demo(folder / "inputs", trades=400, prices_a_trade=200)
    flags = ["--trades", trades, "--data", prices, "--fee", "0.01%", "--workers", 1]
    result, notes = orchestrator("grid", CONFIG, *flags, "--out", folder / "first")
    shutil.rmtree(folder / "inputs")
    return result, notes, RunFolder((folder / "first").rename(folder / "moved"))


@pytest.mark.slow
def test_the_shipped_grid(demo):
    result, notes, run = demo
    assert "11,340 combinations" in notes
    assert result["evaluated"] == 11_340
    assert result["market"]["synthetic"]
    assert [result["baseline"][w]["total_trades"] for w in ("metrics", "holdout")] == [320, 80]
    stored = ds.dataset(run.path / "results").to_table()
    assert len(stored) == result["population"]["profitable"]
    assert sum(run.read("summary.json")["histogram"]["counts"]) == result["population"]["qualified"]
    best, maps = result["top"][0]["metrics"]["fitness_score"], run.read("heat_maps.json")["maps"]
    assert [max(z for row in it["z"] for z in row if z is not None) for it in maps] == [best] * 3


@pytest.mark.slow
def test_a_moved_run_replays_and_prints(demo, capsys, tmp_path):
    result, _, run = demo
    row = result["top"][3]
    flags = ("--bot", row["bot_id"], "--window", "holdout", "--csv", tmp_path / "trades.csv")
    replay = document("replay", run.path, *flags)
    assert replay["metrics"] == row["holdout"]
    with (tmp_path / "trades.csv").open() as file:
        total = sum(float(trade["return"]) for trade in csv.DictReader(file))
    assert total == pytest.approx(row["holdout"]["sum_return"])

    text = command("replay", run.path).out + command("top", run.path).out
    confirmed = min(result["verdict"]["finalists"], key=lambda each: each["p_value"])
    assert text.count(f"Combination {confirmed['bot_id']},") == 2
    assert max(len(line) for line in text.splitlines() if result["run"] not in line) <= 100
    assert "ids go from 0" in refusal("replay", run.path, "--bot", 11340)
    assert "--fee does not apply" in refusal("replay", run.path, "--fee", "1%")
    assert "--html does not apply" in refusal("replay", run.path, "--html", tmp_path / "a.html")


@pytest.mark.slow
def test_a_moved_run_resumes_to_the_same_result(demo, tmp_path):
    result, _, run = demo
    copy = RunFolder(shutil.copytree(run.path, tmp_path / "copy"))
    shutil.rmtree(copy.path / "checkpoints")
    copy.update(state="interrupted")
    again, _ = orchestrator("resume", copy.path, "--workers", 2, "--batch-size", 2000)
    assert (again["top"], again["verdict"]) == (result["top"], result["verdict"])


def saved(job, folder):
    run = RunFolder(folder)
    heading = {"format_version": FORMAT_VERSION, "kind": job.kind}
    with run.creating(heading | {"settings": job.settings.written()} | job.describe()):
        job.save(run)
    return run


@pytest.mark.parametrize("seed", range(12))
def test_a_stored_job_and_its_config_are_the_same_job(seed, tmp_path):
    job = scenario(300 + seed).job(keep="all", holdout="30%")
    run, (found, rows) = saved(job, tmp_path), run_in_batches(job)
    for again in (TradeGridJob.load(run), TradeGridJob.from_config(tmp_path / "job.toml", {})):
        assert run_in_batches(again)[1] == rows
        assert again.conclude(found, run) == job.conclude(found, run)


def test_altered_inputs_are_refused(tmp_path):
    run = saved(scenario(1, trade_count=10).job(), tmp_path)
    pq.write_table(pq.read_table(tmp_path / "trades.parquet")[1:], tmp_path / "trades.parquet")
    with pytest.raises(InputError, match="made on other trades"):
        TradeGridJob.load(run)


def test_bands_each_get_their_rows_and_running_out_is_warned_of(tmp_path, capsys):
    config = {
        "filters": {"Trend": {"min": [0, 1, 2]}, "Heat": {"bands": [0, 0.5, 1]}},
        "stages": [{"target": ["40%", "50%"], "stop": "-50%"}],
    }
    job = (
        scenario(2, trade_count=40)._replace(config=config).job(top_per="heat", top=2, min_trades=1)
    )
    found = job.search(lambda stage: run_in_batches(job)[0], listener := Listener())
    assert "run out of prices" in listener.lines[0]
    result = job.conclude(found, run := saved(job, tmp_path))
    assert [row["band"]["Heat"] for row in result["top"]] == [[0, 0.5]] * 2 + [[0.5, 1]] * 2
    heading = {"kind": job.kind, "run": "run", "seconds": 1, "device": "cpu", "workers": 1}
    print_view(combinations_view(run, result | heading | {"market": job.describe()["markets"][0]}))
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["1", str(result["top"][2]["bot_id"]), "0.5", "to", "1"] in [line[:5] for line in lines]
