"""Every command on a basket."""

import json
import re
import shutil
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
import tomli_w

import orchestrator
from orchestrator.figures import figure_cells
from tests.commands import command, document, refusal, stored_rows, submit, write_prices
from tests.markets import map_prices, uneven_markets

SEARCH = ["--bots", 600, "--min-trades", 10, "--keep", "all", "--top", 3]
HERE = ["--device", "cpu", "--dashboard", "off"]
SYMBOLS = ["GONE", "HOLIDAYS", "LATE", "NEW", "WHOLE"]
TEMPLATE = {
    "parameters": {"period": [7, 14], "level": [30, 40]},
    "bot": {
        "rules": [{"long": "rsi_{period} < {level}"}],
        "take_profit": ["2atr", "4atr"],
        "stop_loss": {"long": "lowest(low, {period}) - atr_14"},
    },
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markets")
    for bars in uneven_markets():
        write_prices(folder / f"{bars.symbol}.csv", bars)
    return folder


@pytest.fixture(scope="module")
def found(folder, tmp_path_factory):
    return submit(tmp_path_factory.mktemp("basket") / "run", *SEARCH, *whole(folder))


def whole(folder):
    return ["--data", folder, "--symbols", "all"]


def test_a_row_has_every_market_and_null_where_one_takes_no_part(found):
    markets = found["top"][0]["markets"]
    assert list(markets) == SYMBOLS
    assert markets["NEW"]["metrics"] is markets["GONE"]["holdout"] is None
    listed = json.loads((orchestrator.open_run(found["run"]).path / "run.json").read_text())
    assert [market["symbol"] for market in listed["markets"]] == SYMBOLS
    assert len({market["checksum"] for market in listed["markets"]}) == len(SYMBOLS)


def test_a_markets_figures_are_those_of_its_own_file(found, folder, tmp_path):
    row = found["top"][0]
    (tmp_path / "bot.json").write_text(json.dumps(row["bot"]))
    alone = ["replay", tmp_path / "bot.json", "--data", folder / "GONE.csv"]
    expected, metrics = row["markets"]["GONE"]["metrics"], document(*alone)["metrics"]
    assert expected["total_trades"] > 0
    for name in ("trades_hash", "sharpe_ratio", "total_return", "max_drawdown"):
        assert metrics[name] == expected[name]


def test_files_in_any_order_and_tables_give_the_same_search(found, folder, tmp_path):
    files = [part for name in SYMBOLS[::-1] for part in ("--data", folder / f"{name}.csv")]
    assert submit(tmp_path / "files", *SEARCH, *files)["top"] == found["top"]
    tables = {bars.symbol: bars.to_arrow() for bars in uneven_markets()}
    settings = {"bots": 600, "min_trades": 10, "top": 3, "dashboard": "off"}
    assert (
        orchestrator.search(tables, out=tmp_path / "api", **settings).result["top"] == found["top"]
    )


def test_the_scale_of_a_markets_prices_changes_no_rule_and_no_trade(found, tmp_path):
    for place, bars in enumerate(uneven_markets()):
        scaled = map_prices(bars, lambda prices, power=place: prices * 1024.0**power)
        write_prices(
            tmp_path / f"{bars.symbol}.csv", replace(scaled, volume=bars.volume * 4**place)
        )
    again = submit(tmp_path / "runs" / "scaled", *SEARCH, *whole(tmp_path))
    for row, other in zip(found["top"], again["top"], strict=True):
        assert row["bot"] == other["bot"] and row["bot"]["stop_loss"].endswith("atr")
        assert row["metrics"]["trades_hash"] == other["metrics"]["trades_hash"]


def test_a_moved_folder_resumes_and_runs_again_from_its_own_config(found, tmp_path):
    moved = shutil.copytree(found["run"], tmp_path / "moved")
    rows = stored_rows(moved)
    next((moved / "results").glob("*.parquet")).unlink()
    assert document("resume", moved, *HERE)["top"] == found["top"] and stored_rows(moved) == rows
    assert submit(tmp_path / "again", moved / "job.toml")["top"] == found["top"]


def test_replay_drills_down_and_shares_one_account(found, tmp_path):
    run, row = found["run"], found["top"][0]
    together = document("replay", run, "--window", "holdout")
    assert together["metrics"]["trades_hash"] == row["holdout"]["trades_hash"]
    assert len(together["equity"]) == len(together["times"])
    one = document("replay", run, "--symbol", "LATE")
    assert one["metrics"]["total_return"] == row["markets"]["LATE"]["metrics"]["total_return"]
    files = ["--html", tmp_path / "page.html", "--csv", tmp_path / "trades.csv"]
    shown = command("replay", run, "--max-open", 1, *files)
    assert shown.code == 0 and "at most 1 open" in " ".join(shown.out.split())
    assert (tmp_path / "trades.csv").read_text().lstrip('\ufeff"').startswith("symbol")
    assert "did you mean 'LATE'" in refusal("replay", run, "--symbol", "LATER")
    assert "--symbol" in refusal("replay", run, "--signals", tmp_path / "signals.csv")


def test_held_out_symbols_are_reported_apart_and_change_nothing(folder, tmp_path):
    apart = submit(tmp_path / "apart", *SEARCH, *whole(folder), "--holdout-symbols", "LATE")
    others = ",".join(name for name in SYMBOLS if name != "LATE")
    without = submit(tmp_path / "without", *SEARCH, "--data", folder, "--symbols", others)
    unseen = [row.pop("unseen") for row in apart["top"]]
    assert apart["top"] == without["top"] and list(unseen[0]["markets"]) == ["LATE"]
    assert unseen[0]["holdout"]["total_trades"] > 0
    assert (
        submit(tmp_path / "again", tmp_path / "apart" / "job.toml")["top"][0]["unseen"] == unseen[0]
    )


def test_an_evolution_and_a_grid_score_bots_as_their_replays_do(folder, tmp_path):
    (tmp_path / "grid.toml").write_text(tomli_w.dumps(TEMPLATE))
    grid = ["grid", tmp_path / "grid.toml", *whole(folder), "--min-trades", 5, *HERE]
    evolved = submit(tmp_path / "evolved", *SEARCH, *whole(folder), "--generations", 2)
    gridded = document(*grid, "--out", tmp_path / "grid")
    assert (evolved["evaluated"], gridded["evaluated"]) == (1200, 8)
    for result in (evolved, gridded):
        row = result["top"][-1]
        replayed = document("replay", result["run"], "--bot", row["bot_id"])["metrics"]
        assert replayed.items() <= row["metrics"].items()
    again = document("grid", tmp_path / "grid" / "job.toml", *HERE, "--out", tmp_path / "again")
    assert again["top"] == gridded["top"]


def test_validate_and_portfolio(found, tmp_path):
    run = shutil.copytree(found["run"], tmp_path / "run")
    checked = document("validate", run, "--permutations", 3, "--folds", 2, "--bots", 200, *HERE)
    assert all(
        checked[part] for part in ("finalists", "walk_forward", "permutation", "overfitting")
    )
    assert document("portfolio", run, "--size", 2)["members"]


def test_the_terminal_names_shares_gains_and_survivors_once(found):
    text = " ".join(command("top", found["run"]).out.split())
    assert "Share" in text and " of 4 markets in the search" in text
    assert text.count("flatters the past") == 1


def test_the_estimate_grows_with_the_markets(folder):
    one = document("estimate", "--bots", "1M", "--data", folder / "WHOLE.csv", "--device", "cpu")
    five = document("estimate", "--bots", "1M", *whole(folder), "--device", "cpu")
    assert five["memory_bytes"]["signal table"] > 2 * one["memory_bytes"]["signal table"]


def test_every_command_gives_the_same_account(found, tmp_path):
    row, run = found["top"][0], shutil.copytree(found["run"], tmp_path / "run")
    account, (finalist, *_) = row["account"], found["verdict"]["finalists"]
    assert account["metrics"]["sharpe_ratio"] != row["metrics"]["sharpe_ratio"]
    assert finalist["search_sharpe"] == pytest.approx(account["metrics"]["sharpe_ratio"])
    assert finalist["holdout_sharpe"] == pytest.approx(account["holdout"]["sharpe_ratio"])
    assert document("top", run, "--limit", 1)["top"][0]["account"] == account
    retested = document("retest", run, "--out", tmp_path / "retest", *HERE)
    assert retested["top"][0]["account"]["holdout"] == account["holdout"]
    stored = pq.read_table(run / "leaderboard.parquet").to_pylist()[0]
    assert stored["account_holdout_max_drawdown"] == account["holdout"]["max_drawdown"]

    checks = ["--bots", 100, "--permutations", 2, "--folds", 2]
    (checked, *_) = document("validate", run, *checks, *HERE)["finalists"]
    for window, key in (("search", "metrics"), ("holdout", "holdout")):
        replayed = document("replay", run, "--window", window)["account"]["metrics"]
        assert replayed.items() <= account[key].items()
        assert checked[window]["as_found"].items() <= account[key].items()


def test_the_account_stands_beside_buy_and_hold_and_the_fitness_has_its_own_column(found):
    row = found["top"][0]
    fitness, account = f"{row['metrics']['fitness_score']:.2f}", row["account"]
    cells = [fitness, *figure_cells(account["metrics"]), *figure_cells(account["holdout"])]
    cells.insert(2, f"{row['expected_sharpe']:.2f}")
    printed = command("top", found["run"]).out.replace("│", " ")
    lines = [line.split() for line in printed.splitlines()]
    shown = [
        "1",
        str(row["bot_id"]),
        *cells[:5],
        *cells[6:],
    ]  # without room for the search's trades
    assert shown in [line[: len(shown)] for line in lines]
    assert any(line[:4] == ["#", "Bot", "Fitness", "Sharpe"] for line in lines)
    page = (orchestrator.open_run(found["run"]).path / "report.html").read_text("utf-8")
    cells[6:6] = figure_cells(account["metrics"], ["win_rate"])  # A terminal has no room for it.
    assert " ".join(cells) in " ".join(
        re.sub("<.*?>", " ", page).replace("\N{MINUS SIGN}", "-").split()
    )
