"""A verdict that remembers, as users meet it."""

import os
import shlex
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import orchestrator
from orchestrator.api.kinds import load_job
from orchestrator.data.demo import synthetic_market
from orchestrator.data.resampling import resample
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.jobs.observer import SILENT
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import LookRecord
from orchestrator.runs.looks import RunLooks
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from tests.commands import command, document, submit, write_prices

FREE = {"fee": "0%", "slippage": "0%", "workers": 1, "dashboard": "off", "device": "cpu"}
WALK = synthetic_market(11, 6000)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_prices("walk.csv", WALK)


def search(data="walk.csv", **settings):
    return orchestrator.search(data, **{"bots": 3000} | FREE | settings)


def alone(bot, data="walk.csv", **settings):
    bot = bot | {"sizing": bot["sizing"][0]}
    return orchestrator.grid({"bot": bot}, data, min_trades=0, **FREE | settings).result["verdict"]


def test_the_best_holdout_of_a_hundred_is_no_edge():
    write_prices("walk.csv", synthetic_market(3, 6000))
    rows = search(top=100).result["top"]
    lucky = max(rows, key=lambda row: row["holdout"]["sharpe_ratio"])["bot"]
    assert alone(lucky, looks="off")["edge"]
    verdict = alone(lucky, shutil.copy("walk.csv", "other name.csv"))
    assert (verdict["reason"], verdict["looks"], verdict["bots_seen"]) == ("seen_before", 1, 100)
    assert verdict["p_value"] < 0.05 < verdict["p_value_overall"]
    assert 10 < verdict["finalists"][0]["tries"] <= 101
    assert verdict["trials"] == 3000 and "A clean test needs" in verdict["text"]


def test_the_bars_that_chose_a_bot_are_no_holdout_for_it():
    best = search(holdout="0%").result["top"][0]["bot"]
    verdict = alone(best, holdout="60%")
    assert verdict["reason"] == "searched_on" and verdict["p_value_overall"] == 1


def test_the_same_search_again_is_no_new_look_and_new_bars_are_fresh():
    first = search(end="2024-01-31").result["verdict"]
    again = search(end="2024-01-31", out="elsewhere/again").result["verdict"]
    assert (again["looks"], again["p_value_overall"]) == (0, first["p_value"])
    assert len(orchestrator.list_looks()["looks"]) == 1
    assert search(end="2024-01-31", seed=1).result["verdict"]["looks"] == 1
    assert search(seed=2).result["verdict"]["looks"] == 0


def test_a_planted_effect_confirms_after_other_looks():
    write_prices("trend.csv", synthetic_market(5, 10_000, effect=0.4))
    verdicts = [search("trend.csv", seed=seed).result["verdict"] for seed in range(3)]
    assert [(verdict["edge"], verdict["looks"]) for verdict in verdicts] == [
        (True, n) for n in range(3)
    ]


def test_every_way_of_seeing_a_holdout_is_recorded():
    run = search(out="first")
    run.top(sort="total_trades")
    run.replay(0, "holdout")
    run.replay(1)
    run.portfolio()
    orchestrator.replay("first/best.json", "walk.csv")
    names = [look["name"] for look in document("looks")["looks"]]
    assert names == ["first", "top first", "replay first", "portfolio first", "replay best.json"]
    assert "top first" in command("looks").out
    assert document("looks", "--clear")["looks"] == []


def test_a_stored_verdict_never_changes():
    first = search(out="first")
    verdict = first.result["verdict"]
    search(seed=1)
    for name in ("leaderboard.parquet", "result.json"):
        (first.path / name).unlink()
        assert first.resume(workers=1, dashboard="off").result["verdict"] == verdict


@pytest.mark.parametrize("fault", ["garbage", "another program's", "a folder", "an entry"])
def test_a_record_that_cannot_be_used_costs_no_run(own_record, fault):
    own_record.parent.mkdir(exist_ok=True)
    if fault == "garbage":
        own_record.write_bytes(b"my notes " * 500)
    elif fault == "a folder":
        own_record.mkdir()
    else:
        if fault == "an entry":
            search(seed=1)
        with sqlite3.connect(own_record) as database:
            database.execute(
                "UPDATE looks SET look = '{}'" if fault == "an entry" else "CREATE TABLE mine (x)"
            )
    before = own_record.is_file() and own_record.read_bytes()
    flags = ("--data", "walk.csv", "--workers", 1, "--dashboard", "off", "--out", "run")
    said = command("submit", "--bots", 500, *flags)
    assert said.code == 0 and said.err.count("the record of looks") == 1
    assert str(own_record) in document("top", "run")["verdict"]["record_error"]
    page = Path("run", "report.html").read_text("utf-8")
    assert "record of looks could not be read" in page and str(own_record) not in page
    if fault != "a folder":
        assert document("looks", "--clear")["looks"] == []
    if fault in ("garbage", "another program's"):
        assert own_record.with_name(f"{own_record.name}.damaged").read_bytes() == before


def test_runs_at_once_lose_no_look():
    (own,) = RunLooks.of(RunFolder(search(looks="off").path)).accesses
    others = [
        own.model_copy(update={"look": own.look.model_copy(update={"key": str(n)})})
        for n in range(24)
    ]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: LookRecord.chosen(None).add(each), others))
    assert len(LookRecord.chosen(None).looks_at(own.prices)) == 24


def test_the_cure_for_a_damaged_record_spares_the_usual_one(tmp_path):
    search()
    (damaged := tmp_path / "other looks.sqlite").write_bytes(b"my notes " * 500)
    error = search(out="other", looks=damaged).result["verdict"]["record_error"]
    assert command(*shlex.split(error.split("`")[1])[1:]).code == 0
    assert document("looks")["looks"] and not document("looks", "--looks", damaged)["looks"]


def test_a_run_in_which_nothing_qualified_is_no_look():
    assert not search(out="empty", min_trades=10**6).result["top"]
    assert "empty" not in search(out="second").result["verdict"]["text"]


def test_another_machine_is_told_of_a_damaged_record(tmp_path):
    run = search(looks="off")
    for name in ("result.json", "looks.json"):
        (run.path / name).unlink()
    (damaged := tmp_path / "damaged.sqlite").write_bytes(b"my notes " * 500)
    load_job(run.folder, damaged).pack(run.folder, SILENT)
    assert (
        "not a database" in run.resume(workers=1, dashboard="off").result["verdict"]["record_error"]
    )


def test_a_run_for_another_machine_brings_the_earlier_looks_along(tmp_path):
    search(out="first")
    run = search(out="away/second", seed=1, looks="off")
    for name in ("result.json", "looks.json"):
        (run.path / name).unlink()
    load_job(run.folder, os.environ["ORCHESTRATOR_LOOKS"]).pack(run.folder, SILENT)
    assert run.resume(workers=1, dashboard="off").result["verdict"]["looked_at_by"] == ["first"]


def test_trade_logs_are_remembered_too(tmp_path):
    times = WALK.time[::20][:-1].astype(str)
    lines = [f"{time},{'long' if at % 2 else 'short'},1" for at, time in enumerate(times)]
    (tmp_path / "log.csv").write_text("\n".join(["Entry Time,Side,Size", *lines]))

    def verdict(targets):
        config = {"stages": [{"target": targets, "stop": ["-0.5%", "-1%"]}], "max_hold": "4h"}
        run = orchestrator.grid(config, "walk.csv", trades="log.csv", workers=1, dashboard="off")
        return run.result["verdict"]

    assert [verdict(each)["looks"] for each in (["1%", "2%"], ["1%", "2%"], ["0.3%"])] == [0, 0, 1]


def test_rounding_to_a_tick_is_no_edge():
    wild = np.round(
        2e-7 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.008, len(WALK)))), 8
    )
    opens = np.concatenate([wild[:1], wild[:-1]])
    rounded = {
        "open": opens,
        "close": wild,
        "high": np.maximum(opens, wild),
        "low": np.minimum(opens, wild),
    }
    verdict = submit(
        "r", "--bots", 5000, "--data", write_prices("dust.csv", replace(WALK, **rounded))
    )["verdict"]
    assert verdict["reason"] == "tick" and verdict["p_value"] < 0.05
    assert "--slippage" in verdict["text"] and 0.02 < verdict["tick"] < 0.2


def print_of(bars):
    return PriceFingerprint.of(bars.time, bars.close)


LONG = synthetic_market(1, 70_000)
SAME = {
    "cut": LONG[5000:5400],
    "hourly": resample(LONG[1000:], parse_timeframe("1h")),
    "daily": resample(LONG, parse_timeframe("1d")),
    "weekly": resample(LONG, parse_timeframe("1w")),
    "in cents": replace(LONG, close=(100 * LONG.close).astype(np.float32).astype(float)),
    "in another zone": replace(LONG, time=LONG.time + np.timedelta64(5, "h"))[:9000],
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_prices_are_recognised(name):
    assert print_of(LONG).matches(print_of(SAME[name])) and print_of(SAME[name]).matches(
        print_of(LONG)
    )


def test_related_markets_are_told_apart(real_data):
    files = sorted((real_data / "series" / "crypto_2023").glob("*_USDT-15m.feather"))
    tables = [orchestrator.read_bars(file) for file in files]
    prints = [
        PriceFingerprint.of(it["timestamp"].to_numpy(), it["close"].to_numpy()) for it in tables
    ]
    assert len(prints) > 1
    assert all(one.matches(other) == (one is other) for one in prints for other in prints)


def test_a_market_kept_from_the_search_is_no_earlier_look_however_like_the_others_it_is():
    write_prices("twin.csv", replace(WALK, high=1.001 * WALK.high))
    result = search(["walk.csv", "twin.csv"], bots=200, holdout_symbols="twin").result
    assert list(result["top"][0]["markets"]) == ["walk"] and result["verdict"]["looks"] == 0
