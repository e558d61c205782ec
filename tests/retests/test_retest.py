import json
import shutil

import numpy as np
import pytest

import orchestrator
from orchestrator.data.demo import synthetic_market
from tests.commands import command, document, refusal, stored_rows, submit, write_prices

HERE = ("--workers", 1, "--dashboard", "off", "--device", "cpu")
LONDON = {
    "rules": [{"long": "hour == 8"}],
    "filters": ["close > sma_50"],
    "entry": {"order": "stop", "long": "high"},
    "stop_loss": {"long": "low - atr_14"},
    "take_profit": "1%",
    "timezone": "Europe/London",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("retests")
    for seed, name in enumerate("ab"):
        prices = write_prices(folder / f"{name}.csv", synthetic_market(seed, 3000, effect=0.1))
        submit(folder / name, "--bots", 3000, "--data", prices, "--fee", "0.02%", "--workers", 1)
    (folder / "bot.json").write_text(json.dumps(LONDON))
    return folder


@pytest.fixture(autouse=True)
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


def retest(out, *arguments):
    return document("retest", *arguments, "--out", out, *HERE)


def test_on_its_own_terms_a_retest_repeats_the_leaderboard(tmp_path):
    old, new = document("top", "a"), retest(tmp_path / "r", "a")
    for before, after in zip(old["top"], new["top"], strict=True):
        assert all(after[key] == before[key] for key in ("bot", "metrics"))
        assert after["holdout"]["trades_hash"] == before["holdout"]["trades_hash"]
        assert after["source"] == f"a:{before['bot_id']}"
        assert after["source_metrics"]["sharpe_ratio"] == before["metrics"]["sharpe_ratio"]
    assert new["verdict"]["deflated_sharpe"] == old["verdict"]["deflated_sharpe"]
    assert new["verdict"]["trials"] == 3000


def test_every_bot_has_the_figures_of_its_own_replay(tmp_path):
    choice = ("--where", "total_trades >= 20", "--limit", 60)
    terms = ("--data", "b.csv", "--fee", "0.1%", "--holdout", "0%")
    found = retest(tmp_path / "r", "a", "b:7", "bot.json", *choice, *terms)
    rows = orchestrator.open_run(tmp_path / "r").rows(sort="bot_id").to_pylist()
    assert found["evaluated"] == len(rows) == 62
    assert [row["source"] for row in rows[-2:]] == ["b:7", "bot.json"]
    assert rows[-1]["total_trades"] > 0 and rows[-1]["source_total_trades"] is None
    for row in rows[::6] + rows[-2:]:
        metrics = orchestrator.replay(json.loads(row["bot"]), "b.csv", fee="0.1%").metrics
        assert row["trades_hash"] == metrics["trades_hash"]
        assert row["total_return"] == np.float32(metrics["total_return"])
    report = (tmp_path / "r" / "report.html").read_text()
    assert "Old against new" in report and "bot.json" in report


def test_it_resumes_without_its_sources_and_runs_on_a_basket(tmp_path):
    source = shutil.copytree("a", tmp_path / "source")
    basket = ("--data", "a.csv", "--data", "b.csv", "--batch-size", 64)
    first = retest(tmp_path / "r", source, "--limit", 200, *basket)
    assert first["top"][0]["markets"].keys() == {"a", "b"}
    rows = stored_rows(tmp_path / "r")
    shutil.rmtree(source)
    next((tmp_path / "r").glob("results/*.parquet")).unlink()
    again = document("resume", tmp_path / "r", *HERE)
    assert (again["top"], again["verdict"]) == (first["top"], first["verdict"])
    assert stored_rows(tmp_path / "r")["trades_hash"] == rows["trades_hash"]
    assert "chosen beforehand" in document("validate", tmp_path / "r")["missing"]["permutation"]


def test_a_bot_is_not_tested_on_the_bars_that_chose_it_however_low_it_ranked(tmp_path):
    low = orchestrator.open_run("a").rows(where="total_trades > 40")["bot_id"][150].as_py()
    found = retest(tmp_path / "r", f"a:{low}", "--end", "2024-01-20", "--holdout", "50%")
    (finalist,) = found["verdict"]["finalists"]
    assert (finalist["searched_on"], finalist["p_value_overall"]) == (["a"], 1.0)


def test_another_timeframe_is_warned_of(tmp_path):
    line = ("retest", "a", "--data", "b.csv", "--timeframe", "1h", "--out", tmp_path / "r", *HERE)
    assert "found on bars of 15m" in command(*line).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "--where", "total_trades < 0"], "nothing to retest"),
        (["a:3000"], "ids go from 0 to 2,999"),
        (["bot.json", "--limit", 5], "name a RUN"),
        (["nowhere"], "does not exist"),
    ],
)
def test_mistakes_are_named(arguments, message):
    assert message in refusal("retest", *arguments)


def test_validate_takes_any_bot_and_sets_the_searchs_dates_apart(tmp_path):
    run, skip = shutil.copytree("a", tmp_path / "a"), "walk-forward,permutation,overfitting"
    line = (
        "validate",
        run,
        "--bot",
        5,
        "--bot",
        9,
        "--also",
        "a.csv",
        "--also",
        "b.csv",
        "--skip",
        skip,
    )
    found = document(*line)["finalists"]
    assert [each["bot_id"] for each in found] == [5, 9]
    own, other = found[0]["other_markets"]
    assert "the search itself ran on" in own["warnings"][0] and not other["warnings"]
    assert [period["name"] for period in own["periods"]] == ["during", "after"]
    windows = [found[0][name]["as_found"] for name in ("search", "holdout")]
    assert [period["figures"] for period in own["periods"]] == windows
    assert all(word in command(*line).out for word in ("the search's dates", "Drawdown", "Trades"))


def test_a_portfolio_across_markets_adds_up_its_members(tmp_path):
    found = document("portfolio", "a", "b", "--size", 4, "--out", tmp_path / "mix")
    assert {member["market"] for member in found["members"]} == {"a", "b"}
    mix = found["mixes"]["risk_parity"]
    for window in ("search", "holdout"):
        returns = [
            orchestrator.open_run(it["market"]).replay(it["bot_id"], window).metrics["total_return"]
            for it in found["members"]
        ]
        assert mix[window]["total_return"] == pytest.approx(np.dot(mix["weights"], returns))
    assert (tmp_path / "mix" / "report.html").exists()


def test_a_portfolios_holdout_follows_every_members_search(tmp_path):
    flags = ("--data", "b.csv", "--timeframe", "1h", "--holdout", "10%", "--min-trades", 5)
    submit(tmp_path / "hours", "--bots", 1000, *flags, "--workers", 1)
    found = document("portfolio", "a", tmp_path / "hours", "bot.json")
    assert found["members"][0]["source"] == "bot.json" and found["report"] is None
    times = found["mixes"]["equal"]["holdout"]["curve"]["time"]
    held_out = orchestrator.open_run(tmp_path / "hours").replay(window="holdout").window.bars.time
    assert times == held_out.astype("datetime64[ms]").astype(int).tolist()
