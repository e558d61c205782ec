import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from orchestrator.data.read.reader import read_bars
from orchestrator.engine.metrics import METRIC_NAMES
from orchestrator.jobs.histogram import count_histogram, histogram_edges
from orchestrator.jobs.job import RowStorage
from orchestrator.kernels.trading import scoring
from tests.commands import command, document, stored_rows, submit, write_prices

BOTS = 5000


@pytest.fixture(scope="module")
def run(prices, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "first"
    submit(folder, "--bots", BOTS, "--data", prices, "--keep", "all", "--seed", 5)
    return folder


@pytest.fixture(scope="module")
def result(run):
    return document("top", run)


def without_survival(metrics):
    return {name: value for name, value in metrics.items() if name != "generation_survived"}


def test_the_result_has_the_promised_shape(result):
    assert (result["evaluated"], result["device"], len(result["top"])) == (BOTS, "cpu", 10)
    for window in ("metrics", "holdout"):
        assert set(result["top"][0][window]) == {*METRIC_NAMES, "generation_survived"}
    assert result["verdict"]["status"] in ("edge", "no_edge", "inconclusive")


def test_the_leaderboard_is_the_best_of_each_list_of_trades(run, result):
    rows = [row for row in stored_rows(run).to_pylist() if row["fitness_score"] is not None]
    best = {}
    for row in sorted(rows, key=lambda row: (-row["fitness_score"], row["bot_id"])):
        best.setdefault(row["trades_hash"], row["bot_id"])
    assert [row["bot_id"] for row in result["top"]] == list(best.values())[:10]
    assert min(row["total_trades"] for row in rows) >= 30
    stored = pq.read_table(run / "leaderboard.parquet").to_pylist()
    assert [json.loads(row["bot"]) for row in stored] == [row["bot"] for row in result["top"]]


def test_every_bot_is_stored_once_and_summed_up(run, result):
    rows, population = stored_rows(run), result["population"]
    assert rows["bot_id"].to_pylist() == list(range(BOTS))
    assert str(rows.schema.field("sharpe_ratio").type) == "float"
    trades, sharpe = np.array(rows["total_trades"]), np.array(rows["sharpe_ratio"], float)
    assert (population["trades"], population["traded"]) == (trades.sum(), (trades > 0).sum())
    assert population["qualified"] == BOTS - rows["fitness_score"].null_count
    assert population["sharpe_mean"] == pytest.approx(sharpe[trades > 0].mean(), abs=1e-4)
    assert population["sharpe_deviation"] == pytest.approx(sharpe[trades > 0].std(ddof=1), abs=1e-4)


@pytest.mark.parametrize("machines", [("--workers", 1), ("--workers", 3, "--batch-size", 700)])
def test_workers_and_batches_change_nothing(run, result, prices, tmp_path, machines):
    again = submit(tmp_path, "--bots", BOTS, "--data", prices, "--seed", 5, *machines)
    assert (again["top"], again["population"]) == (result["top"], result["population"])
    profitable = [row for row in stored_rows(run).to_pylist() if row["total_pnl"] > 0]
    assert stored_rows(tmp_path).to_pylist() == profitable


def test_another_seed_gives_other_bots(result, prices, tmp_path):
    other = submit(tmp_path, "--bots", BOTS, "--data", prices, "--seed", 6, "--keep", "none")
    assert not [row for row in other["top"] if row["bot"] in [r["bot"] for r in result["top"]]]
    assert not list((tmp_path / "results").iterdir())


def test_a_moved_run_replays_and_runs_again_to_its_listed_figures(run, result, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    row = result["top"][3]
    (tmp_path / "bot.json").write_text(json.dumps(row["bot"]))
    for window, listed in (("search", row["metrics"]), ("holdout", row["holdout"])):
        by_id = document("replay", moved, "--bot", row["bot_id"], "--window", window)
        config = ("--config", moved / "job.toml", "--window", window)
        by_file = document("replay", tmp_path / "bot.json", *config)
        assert by_id["metrics"] == by_file["metrics"] == without_survival(listed)
    assert len(by_id["equity"]) == 600
    assert json.loads((moved / "best.json").read_text()) == result["top"][0]["bot"]
    assert submit(tmp_path / "again", moved / "job.toml")["top"] == result["top"]


def test_any_id_replays_to_its_stored_row(run):
    row = stored_rows(run).slice(1234, 1).to_pylist()[0]
    metrics = document("replay", run, "--bot", 1234)["metrics"]
    assert metrics["trades_hash"] == f"{row['trades_hash']:016x}"
    assert np.float32(metrics["final_balance"]) == row["final_balance"]


@pytest.mark.parametrize("generations", [1, 3])
def test_nothing_in_the_search_reads_the_holdout(prices, tmp_path, generations):
    bars = read_bars(prices)
    scale = np.concatenate([np.ones(2400), np.linspace(1.1, 3, 600)])
    other = replace(bars, **{name: values * scale for name, values in bars.columns.items()})
    files = (prices, write_prices(tmp_path / "other.csv", other))
    flags = ("--bots", 1000, "--generations", generations, "--data")
    first, second = (submit(tmp_path / file.stem, *flags, file)["top"] for file in files)
    assert [row | {"holdout": 0} for row in first] == [row | {"holdout": 0} for row in second]
    assert [row["holdout"] for row in first] != [row["holdout"] for row in second]


def test_the_terminal_shows_both_windows_and_the_rules_in_100_columns(run, result):
    out = command("top", run).out
    assert max(len(line) for line in out.splitlines() if str(run) not in line) <= 100
    for text in ("Search", "Holdout", "Buy when", "Verdict", str(result["top"][9]["bot_id"])):
        assert text in out
    assert max(map(len, command("replay", run).out.splitlines())) <= 100


def test_the_demo_market_says_that_it_is_synthetic(tmp_path):
    finished = command("submit", "--bots", 500, "--out", tmp_path, "--dashboard", "off")
    assert "synthetic" in finished.out and "synthetic" in finished.err
    assert "without funding" not in finished.err and "fee 0.06%" in finished.err
    assert document("top", tmp_path)["market"]["synthetic"]
    assert document("replay", tmp_path)["market"]["synthetic"]
    assert "synthetic" in command("replay", tmp_path).out


def test_leverage_without_funding_pays_interest(tmp_path):
    (config := tmp_path / "levered.toml").write_text("bots = 500\n[space]\nleverage = [1, 3]")
    finished = command("submit", config, "--out", tmp_path / "run", "--dashboard", "off")
    assert "margin interest 10% a year" in " ".join(finished.err.split())


def test_when_no_bot_qualifies_each_constraint_tells_how_many_it_removed(prices, tmp_path):
    flags = ("--bots", 1000, "--data", prices, "--keep", "all", "--holdout", "0%")
    result = submit(tmp_path, *flags, "--min-trades", 50, "--max-drawdown", "0.001%")
    rows = stored_rows(tmp_path).to_pylist()
    few = sum(row["total_trades"] < 50 and not row["ruined"] for row in rows)
    deep = sum(row["total_trades"] >= 50 and not row["ruined"] for row in rows)
    assert result["top"] == [] and not (tmp_path / "best.json").exists()
    out = " ".join(command("top", tmp_path).out.split())
    assert f"(--min-trades) {few} " in out and f"(--max-drawdown) {deep} " in out


def test_a_worker_that_disagrees_with_the_cpu_fails_the_run(prices, tmp_path, monkeypatch):
    from orchestrator.jobs.backtests import leaderboard

    def skewed(*arguments, score_leaders=leaderboard.score_leaders):
        return [m | {"fitness_score": scoring.UNBOUNDED_RATIO} for m in score_leaders(*arguments)]

    monkeypatch.setattr(leaderboard, "score_leaders", skewed)
    finished = command("submit", "--bots", 200, "--data", prices, "--out", tmp_path / "run")
    assert finished.code == 1 and "cannot be trusted" in finished.err
    assert document("runs", tmp_path)["runs"][0]["state"] == "failed"


def test_auto_keeps_the_profitable_until_they_would_pass_a_gibibyte():
    assert RowStorage.decide("auto", 10**7, 0.2, 64).keep == "profitable"
    huge = RowStorage.decide("auto", 10**9, 0.2, 64)
    assert huge.keep == "none" and "--keep profitable" in huge.notice
    assert RowStorage.decide("all", 10**9, 0.2, 64).disk_bytes == 64 * 10**9


def test_the_estimate_is_within_a_fifth_of_what_the_run_used(run, prices):
    estimate = document("estimate", "--bots", BOTS, "--data", prices, "--keep", "all")
    used = json.loads((run / "run.json").read_text())["usage"]
    assert set(used["buffer_bytes"]) == {"bars", "indicator buffer", "signal table"}
    for name, size in used["buffer_bytes"].items():
        assert estimate["memory_bytes"][name] == pytest.approx(size, rel=0.2), name
    on_disk = sum(path.stat().st_size for path in (run / "results").iterdir())
    assert estimate["disk_bytes"] == pytest.approx(on_disk, rel=0.3)
    assert "indicator buffer" in command("estimate", "--bots", "1e9", "--data", prices).out


def test_default_bots_trade_enough_on_real_bars(real_data, tmp_path):
    file = real_data / "series" / "crypto_2023" / "BTC_USDT-15m.feather"
    found = submit(tmp_path, "--bots", 10_000, "--data", file, "--start", "2023-09-18")[
        "population"
    ]
    assert found["trades"] >= 50 * 10_000 and found["traded"] >= 8_500


@pytest.mark.parametrize("name", ["STOCKS_GOOGL.csv", "FOREX_EURUSD_1H_ASK.csv"])
def test_default_ranges_suit_other_markets(real_data, tmp_path, name):
    found = submit(tmp_path, "--bots", 2000, "--data", real_data / "series" / name)["population"]
    assert found["qualified"] > 1000


def test_a_config_replays_resampled_bars_that_open_before_the_start(prices, tmp_path):
    cut = ("--start", "2024-01-02 03:00", "--timeframe", "4h", "--min-trades", 3)
    row = submit(tmp_path, "--bots", 300, "--data", prices, *cut)["top"][0]
    again = document("replay", tmp_path / "best.json", "--config", tmp_path / "job.toml")
    assert again["metrics"] == without_survival(row["metrics"])
    assert again["market"]["symbol"] == "prices"


@pytest.mark.parametrize("name", ["leaderboard.parquet", "summary.json", "best.json"])
def test_resume_writes_a_lost_file_again(run, tmp_path, name):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / name).unlink()
    document("resume", copy, "--dashboard", "off")
    assert (copy / name).read_bytes() == (run / name).read_bytes()


@pytest.mark.parametrize("score", [0.0, 3.7, -1e12])
@pytest.mark.parametrize("ulps", [0, 2])
def test_scores_that_differ_by_rounding_still_make_a_histogram(score, ulps):
    scores = np.repeat([score, score + ulps * abs(np.spacing(score))], 5)
    assert sum(count_histogram(np, scores, histogram_edges(scores, 0.6))) == 10
