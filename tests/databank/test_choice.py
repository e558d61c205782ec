"""Choices among stored rows, against pandas on the same files."""

import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import orchestrator
from orchestrator.databank import choice
from orchestrator.databank.conditions import columns_for, figure_of
from tests.commands import command, document, refusal, stored_rows, submit, write_prices


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("databank")
    flags = ("--data", write_prices(folder / "prices.csv"), "--keep", "all", "--workers", 1)
    submit(folder / "run", "--bots", 6000, "--batch-size", 1024, *flags)
    return folder / "run"


@pytest.fixture(scope="module")
def frame(run):
    return stored_rows(run).to_pandas()


def test_figures_too_large_to_store_are_not_put_in_any_order(run, monkeypatch):
    def overflowing(name, columns):
        return np.where(columns["bot_id"] < 3, np.inf, figure_of(name, columns))

    monkeypatch.setattr(choice, "figure_of", overflowing)
    assert "3 rows have a cagr too large to store" in refusal("top", run, "--sort", "cagr")
    assert len(ids_of(run, "--sort", "cagr", "--where", "bot_id >= 3")) == 10


def ids_of(*arguments):
    return [row["bot_id"] for row in document("top", *arguments)["top"]]


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("total_trades >= 50 and max_drawdown < 9%", "total_trades >= 50 and max_drawdown < 0.09"),
        ("40% <= win_rate < 0.6 OR NOT ruined = false", "0.4 <= win_rate < 0.6 or ruined"),
        (
            "total_return > -1% and avg_win > -2 * avg_loss",
            "total_return > -0.01 and avg_win > -2 * avg_loss",
        ),
        ("return_over_drawdown > 3", "total_return / max_drawdown > 3"),
        ("cagr > 10% and exposure < 50%", "cagr > 0.1 and exposure < 0.5"),
    ],
)
@pytest.mark.parametrize(
    ("sort", "rising"), [("total_return", False), ("max_drawdown", True), ("-total_trades", True)]
)
def test_rows_are_those_that_pandas_finds(run, frame, monkeypatch, where, query, sort, rising):
    monkeypatch.setattr(choice, "_ROWS_AT_ONCE", 500)
    matching = frame.query(query)
    expected = matching.sort_values([sort.lstrip("-"), "bot_id"], ascending=[rising, True])
    found = document("top", run, "--where", where, f"--sort={sort}", "--limit", 25)
    assert [row["bot_id"] for row in found["top"]] == expected.bot_id[:25].tolist()
    assert found["choice"]["matched"] == len(matching) > 25


@pytest.mark.parametrize("name", ["sortino_ratio", "calmar_ratio"])
def test_a_ratio_without_a_fall_is_the_best_after_a_gain_and_else_missing(name):
    columns = {name: np.array([np.nan, np.nan, 2.0]), "total_return": np.array([0.1, 0, 0.1])}
    np.testing.assert_array_equal(figure_of(name, columns), [np.inf, np.nan, 2])
    assert set(columns_for(name)) == set(columns)


def test_the_examples_in_the_help_run(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"orchestrator top runs/first (.+)", command("top", "--help").out)
    assert len(examples) == 2
    assert [command("top", run, *shlex.split(flags)).code for flags in examples] == [0, 0]


def test_a_chosen_row_is_as_the_leaderboard_has_it(run):
    assert document("top", run, "--limit", 1)["top"] == document("top", run)["top"][:1]


def test_distinct_takes_each_bot_that_is_unlike_those_before(run):
    opened, ranked = orchestrator.open_run(run), ids_of(run, "--limit", 200)
    expected, series = [], {bot_id: opened.replay(bot_id).returns for bot_id in ranked}
    for bot_id, own in series.items():
        if all(np.corrcoef(own, series[other])[0, 1] <= 0.4 for other in expected):
            expected.append(bot_id)
    assert ids_of(run, "--distinct", 0.4, "--limit", 5) == expected[:5] != ranked[:5]


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_written_rows_have_rules_and_no_holdout(run, frame, tmp_path, name, own_record):
    path = tmp_path / name
    said = document("top", run, "--where", "total_trades > 20", "--out", path)
    rows = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(path)
    assert said["rows"] == len(rows) == (frame.total_trades > 20).sum()
    assert not any("holdout" in column for column in rows) and not own_record.exists()
    assert rows.return_over_drawdown.tolist() == pytest.approx(
        (rows.total_return / rows.max_drawdown).tolist(), rel=1e-5
    )
    opened = orchestrator.open_run(run)
    for row in rows.iloc[::97].itertuples():
        replay = opened.replay(row.bot_id)
        assert orchestrator.replay(json.loads(row.bot), looks="off").bot == replay.bot
        assert str(replay.bot.conditions[0]) in row.rules
        assert row.trades_hash == replay.metrics["trades_hash"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--where", "total_trade > 5"], "did you mean 'total_trades'"),
        (["--where", "max_drawdown < 20"], "write 20% or 0.2"),
        (["--where", "exposure < 50"], "write 50% or 0.5"),
        (["--where", "total_trades > 5%"], "takes no %"),
        (["--where", "holdout_sharpe_ratio > 1"], "no holdout"),
        (["--where", "__import__('os')"], "cannot be read"),
        (["--where", "total_trades"], "neither true nor false"),
        (["--where", "total_trades.real > 1"], "cannot be read"),
        (["--where", ""], "cannot be read"),
        (["--sort", "sharpe"], "did you mean 'sharpe_ratio'"),
        (["--distinct", "7"], "out of range"),
        (["--limit", "20000"], "--out FILE takes more"),
        (["--out", "rows.txt"], "must end in"),
    ],
)
def test_mistakes_are_named(run, flags, message):
    assert message in refusal("top", run, *flags)


def test_no_match_is_said(run):
    assert (
        "0 of the 6,000 stored rows match" in command("top", run, "--where", "total_trades < 0").out
    )
    assert len(orchestrator.open_run(run).rows(where="total_trades < 0")) == 0


def test_a_lost_partition_is_no_silent_gap(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    next(copy.glob("results/*.parquet")).unlink()
    assert "orchestrator resume" in refusal("top", copy, "--limit", 3)


def test_a_run_without_rows_offers_its_best_and_says_so(tmp_path):
    best = submit(tmp_path / "r", "--bots", 2000, "--keep", "none", "--workers", 1)["top"]
    assert "among its best 100" in command("top", tmp_path / "r", "--limit", 3).err
    assert document("top", tmp_path / "r", "--limit", 3)["top"] == best[:3]


def test_a_trade_logs_rows_can_be_chosen_too(tmp_path):
    orchestrator.write_examples(tmp_path)
    stages = [{"target": ["0.2%", "0.4%", "0.6%"], "stop": ["-0.3%", "-0.5%"]}]
    files = {"data": tmp_path / "demo-prices.parquet", "trades": tmp_path / "demo-trades.parquet"}
    run = orchestrator.grid(
        {"stages": stages}, **files, out=tmp_path / "r", keep="all", workers=1, dashboard="off"
    )
    rates = [row["metrics"]["win_rate"] for row in run.top(sort="win_rate")["top"]]
    assert rates == sorted(rates, reverse=True) and len(rates) == 6
    assert json.loads(run.rows()["parameters"][0].as_py()) == run.result["top"][0]["parameters"]
    assert command("top", run.path, "--sort", "win_rate").code == 0
