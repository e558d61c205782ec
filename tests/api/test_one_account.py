"""Every command on a basket that shares one account."""

import shutil

import pytest
import tomli_w

import orchestrator
from orchestrator.statistics.bot_verdict import market_parts
from tests.api.test_baskets import HERE, TEMPLATE
from tests.commands import command, document, refusal, stored_rows, submit, write_prices
from tests.markets import uneven_markets, written_market

SEARCH = ["--bots", 300, "--min-trades", 10, "--keep", "all", "--top", 3, "--workers", 1]
FIGURES = ("sharpe_ratio", "total_return", "max_drawdown", "total_trades")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markets")
    for bars in uneven_markets(600):
        write_prices(folder / f"{bars.symbol}.csv", bars)
    return folder


@pytest.fixture(scope="module")
def found(folder, tmp_path_factory):
    flags = ("--data", folder, "--max-open", 1, "--holdout-symbols", "HOLIDAYS")
    return submit(tmp_path_factory.mktemp("account") / "run", *SEARCH, *flags)


def figures(metrics):
    return [metrics[key] for key in FIGURES]


def shown(*arguments):
    finished = command(*arguments)
    assert finished.code == 0, finished.err
    return " ".join((finished.out + finished.err).split())


def test_rows_are_ranked_and_shown_by_the_accounts_own_figures(found):
    row = found["top"][0]
    assert row["account"] == {"metrics": row["metrics"], "holdout": row["holdout"]}
    assert row["metrics"]["fitness_score"] == row["metrics"]["sharpe_ratio"]
    for figured in (row, row["unseen"]):
        shares = [each.get("share", 0) for each in figured["markets"].values()]
        assert sum(shares) == pytest.approx(figured["metrics"]["total_return"])
    stored = stored_rows(orchestrator.open_run(found["run"]).path).to_pylist()[row["bot_id"]]
    assert figures(stored) == pytest.approx(figures(row["metrics"]), rel=1e-6)
    text = shown("top", found["run"], "--sort", "total_return") + shown("top", found["run"])
    assert "share one account" in text and "found no place" in text
    assert not any(word in text for word in ("Fitness", "means of", "markets' mean", "--max-open"))
    page = (orchestrator.open_run(found["run"]).path / "report.html").read_text()
    assert "Open positions" in page and "Signals without a place" in page


def test_what_goes_on_from_the_run_inherits_its_account_unless_told(found, tmp_path):
    run, row = found["run"], found["top"][0]
    source = f"{run}:{row['bot_id']}"
    own = document("replay", run)
    assert own["max_open"] == 1 and figures(own["metrics"]) == figures(row["metrics"])
    assert own["crowded_out"] == found["basket"]["crowded_out"]["search"]
    assert document("replay", run, "--max-open", 2)["max_open"] == 2
    apart = document("replay", run, "--max-open", "none")
    assert "max_open" not in apart
    for name, flags, expected in (("same", (), own), ("apart", ("--max-open", "none"), apart)):
        again = document("retest", source, *flags, *HERE, "--out", tmp_path / name)
        assert figures(again["top"][0]["metrics"]) == figures(expected["metrics"])
    held = [it for market in document("signal", run)["markets"] for it in market["positions"]]
    assert len(held) <= 1
    assert "--combine" in refusal("retest", run, "--combine", "worst")


def test_a_moved_run_resumes_and_runs_again(found, tmp_path):
    moved = shutil.copytree(found["run"], tmp_path / "moved")
    next((moved / "results").glob("*.parquet")).unlink()
    assert document("resume", moved, *HERE)["top"] == found["top"]
    assert submit(tmp_path / "again", moved / "job.toml", "--workers", 1)["top"] == found["top"]


def test_one_market_shows_its_trades_within_the_account(found, tmp_path):
    whole = document("replay", found["run"])
    one = document("replay", found["run"], "--symbol", "WHOLE")
    trades = [{"symbol": "WHOLE"} | trade for trade in one["trades"]]
    assert trades == [trade for trade in whole["trades"] if trade["symbol"] == "WHOLE"] != []
    assert one["metrics"]["total_return"] == pytest.approx(whole["markets"]["WHOLE"]["share"])
    files = ("--html", tmp_path / "bot.html", "--signals", tmp_path / "signals.csv")
    assert "within the basket's one" in shown(
        "replay", found["run"], "--symbol", "HOLIDAYS", *files
    )


def test_a_grid_an_evolution_and_an_estimate_take_it(folder, tmp_path):
    (tmp_path / "grid.toml").write_text(tomli_w.dumps(TEMPLATE))
    flags = ("--data", folder, "--max-open", 1, "--min-trades", 5, "--workers", 1)
    grid = document("grid", tmp_path / "grid.toml", *flags, *HERE, "--out", tmp_path / "grid")
    bred = submit(tmp_path / "bred", *flags, "--bots", 100, "--generations", 2)
    for result in (grid, bred):
        replayed = orchestrator.open_run(result["run"]).replay(result["top"][0]["bot_id"])
        assert replayed.open_positions.max() == 1
        assert figures(replayed.metrics) == figures(result["top"][0]["metrics"])
    assert document("estimate", *flags, "--bots", 100, "--device", "cpu")["seconds"] > 0


def test_validation_and_a_portfolio_use_the_account(found, tmp_path):
    run, row = shutil.copytree(found["run"], tmp_path / "run"), found["top"][0]
    flags = ("--permutations", 2, "--folds", 2, "--bots", "all", "--workers", 1, *HERE)
    checks = document("validate", run, "--bot", row["bot_id"], *flags)
    assert figures(checks["finalists"][0]["search"]["as_found"]) == figures(row["metrics"])
    assert checks["permutation"]["actual"] == pytest.approx(row["metrics"]["sharpe_ratio"])
    assert checks["walk_forward"]["folds"] and checks["overfitting"]["bots"] == 300
    (member,) = document("portfolio", f"{run}:{row['bot_id']}")["members"]
    assert member["search_sharpe"] == row["metrics"]["sharpe_ratio"]
    followed = document("signal", run / "portfolio.json")
    assert followed["equity"] == document("signal", f"{run}:{row['bot_id']}")["equity"]


def test_the_markets_part_of_the_verdict_is_over_the_one_equity():
    """B loses more than the starting balance, which the account has earned on A."""
    prices = {"A": [1, 1, 5, 5, 5, 5, 5], "B": [8, 8, 8, 8, 8, 4, 2]}
    signals = {"A": [1, 0, 0, 0, 0, 0, 0], "B": [0, 0, 0, 1, 0, 0, 0]}
    data = {}
    for symbol, closes in prices.items():
        opens = [closes[0], *closes[:-1]]
        bars = [(a, max(a, b), min(a, b), b) for a, b in zip(opens, closes, strict=True)]
        data[symbol] = written_market(
            bars + [closes[-1]] * 20, go=signals[symbol] + [0] * 20
        ).to_arrow()
    bot = {"rules": [{"long": "go > 0"}], "max_bars": 3, "size": "100%"}
    terms = {"fee": "0%", "slippage": "0%", "max_open": 1, "asset_class": "crypto"}
    replayed = orchestrator.replay(bot, data, **terms)
    assert replayed.equity[:7].tolist() == [1e4, 1e4, 5e4, 5e4, 5e4, 2.5e4, 1.25e4]
    assert market_parts(replayed)[0] == pytest.approx(replayed.returns)


def test_a_replay_says_when_its_priority_does_nothing(folder, tmp_path):
    bot = tmp_path / "bot.json"
    bot.write_text('{"rules": [{"long": "rsi_3 < 30"}], "max_bars": 2, "priority": "-rsi_3"}')
    assert "priority does nothing" in shown("replay", bot, "--data", folder)
    assert "priority does nothing" not in shown("replay", bot, "--data", folder, "--max-open", 1)
