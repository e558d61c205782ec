"""The pages of real runs, read without a browser."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from orchestrator.api.kinds import load_job
from orchestrator.data.demo import synthetic_market
from orchestrator.figures import BOT_FIGURES, CURVE_FIGURES, figure_cells
from orchestrator.reports import run_report
from orchestrator.reports.blocks import Block
from orchestrator.reports.curves import milliseconds
from orchestrator.statistics.verdict_text import featured_finalist
from tests.commands import write_prices
from tests.markets import uneven_markets
from tests.reports.pages import (
    HOSTILE_COLUMN,
    HOSTILE_INDICATOR,
    HOSTILE_SYMBOL,
    charts_of,
    command,
    make_run,
    number,
    page_of,
    text_of,
    typeset,
)

pytestmark = pytest.mark.slow


def sections_of(html):
    return re.findall(r'<section id="(.*?)">', html)


def panel_of(html, bot_id):
    panel = html.partition(f'id="bot-{bot_id}"')[2].partition("</article>")[0]
    return text_of(f"<body>{panel}<script")


def row_text(metrics, keys=BOT_FIGURES):
    return " ".join(map(typeset, figure_cells(metrics, keys)))


def test_the_verdict_comes_first_and_reads_without_scripts(evolved):
    html, result = page_of(evolved), evolved.result
    text, best = text_of(html), result["top"][0]
    later = ["what-helped", "population", "validation", "portfolio"]
    assert sections_of(html) == ["verdict", "leaderboard", *later]
    assert result["verdict"]["text"].partition(": ")[2][1:] in text
    sharpe, others = row_text(best["metrics"], (*BOT_FIGURES, "win_rate")).split(" ", 1)
    searched = f"{sharpe} {number(best['expected_sharpe'])} {others}"
    assert f"1 {best['bot_id']} {searched} {row_text(best['holdout'])}" in text
    assert f"These are 100 of the {len(result['top']):,} in leaderboard.parquet" in text
    assert "synthetic" not in text


def test_names_from_users_stay_text(evolved, trade_log):
    assert "<img src=x" not in page_of(evolved) + page_of(trade_log)
    assert HOSTILE_COLUMN in text_of(page_of(trade_log))
    assert HOSTILE_INDICATOR in text_of(page_of(evolved))
    assert f"1,800 bots on {HOSTILE_SYMBOL}" in text_of(page_of(evolved))


def test_a_bots_charts_agree_with_its_figures(evolved):
    html, best = page_of(evolved), evolved.result["top"][0]
    search, holdout = best["metrics"], best["holdout"]
    equity, split = charts_of(html, "Equity")[0], load_job(evolved).window("holdout").bars.time[0]
    start = equity["shade", "holdout"]["x"][0]
    assert start == split.astype("datetime64[ms]").astype(float)
    ends = search["final_balance"] * (1 + holdout["total_return"])
    assert equity["line", "accent"]["y"][-1] == pytest.approx(ends)
    deepest = max(search["max_drawdown"], holdout["max_drawdown"])
    assert charts_of(html, "Drawdown")[0]["line", "loss"]["y"].min() == pytest.approx(-deepest)
    trades = charts_of(html, "Trades")[0]["trades", "sign"]
    assert (trades["x"] >= start).sum() == holdout["total_trades"]
    assert trades["profit"][trades["x"] < start].sum() == pytest.approx(search["total_pnl"], 1e-5)
    *cycles, held_out = charts_of(html, "Returns by cycle")[0]["columns", "sign"]["y"]
    assert np.prod(1 + np.array(cycles, float)) == pytest.approx(1 + search["total_return"])
    assert held_out == pytest.approx(holdout["total_return"])


@pytest.mark.parametrize("rank", [0, 99], ids=["with charts", "without"])
def test_a_bots_figures_stand_beside_buy_and_hold(evolved, rank):
    row, held = evolved.result["top"][rank], evolved.result["buy_and_hold"]
    text = panel_of(page_of(evolved), row["bot_id"])
    for window, figures in (("Search", row["metrics"]), ("Holdout", row["holdout"])):
        assert f"{window} {row_text(figures, CURVE_FIGURES)}" in text
        assert f"Buy & hold {row_text(held[window.lower()], CURVE_FIGURES)}" in text


def test_the_population_charts_agree_with_the_run(evolved):
    html, result, shortlist = page_of(evolved), evolved.result, evolved.result["top"][:100]
    (fitness,), (scatter,) = (
        charts_of(html, title) for title in ("Fitness of the population", "Search against holdout")
    )
    assert fitness["columns", "grey"]["y"].sum() == result["population"]["qualified"]
    held_out = [row["holdout"]["sharpe_ratio"] for row in shortlist]
    assert scatter["points", "accent"]["y"] == pytest.approx(held_out)
    (indicators,) = charts_of(html, "Indicators of the best bots")
    shares = dict(zip(indicators["y"]["names"], indicators["bars", "grey"]["x"], strict=True))
    assert shares["rsi_14"] == pytest.approx(np.mean(["rsi_14" in str(r) for r in shortlist]))
    best = [generation["best"] for generation in result["generations"]]
    assert charts_of(html, "Generations")[0]["line", "accent"]["y"] == pytest.approx(best)


def test_validation_and_portfolio_appear_once_they_exist(evolved):
    html, text = page_of(evolved), text_of(page_of(evolved))
    validation, portfolio = evolved.read("validation.json"), evolved.read("portfolio.json")
    walk, stresses = validation["walk_forward"], validation["finalists"][0]["search"]
    terms = ("as_found", "doubled_costs", "late_entry", "trade_through")
    assert " ".join(number(stresses[name]["sharpe_ratio"]) for name in terms) in text
    assert f"Joined {row_text(walk['joined'])}" in text
    assert validation["permutation"]["text"] in text
    assert validation["missing"]["overfitting"] in text
    assert portfolio["text"] in text
    mix = portfolio["mixes"][portfolio["weighting"]]
    growth = np.prod([1 + mix[window]["total_return"] for window in ("search", "holdout")])
    walked, combined = (chart["line", "accent"]["y"] for chart in charts_of(html, "Equity")[-2:])
    assert walked[-1] == pytest.approx(10_000 * (1 + walk["joined"]["total_return"]), 1e-5)
    assert combined[-1] == pytest.approx(10_000 * growth, 1e-5)


def test_a_grid_without_a_holdout_maps_its_parameters(grid):
    html, best = page_of(grid), grid.result["top"][0]
    assert sections_of(html) == [
        "verdict",
        "leaderboard",
        "parameters",
        "what-helped",
        "population",
    ]
    assert "This market is synthetic" in text_of(html)
    assert "Holdout" not in text_of(html)
    heat_map = html[html.index('<figure class="heat">') :].partition("</figure>")[0]
    columns = re.findall(r"<th>([^<]*)", heat_map)
    rows = {
        name: re.findall(r"<td([^>]*)>([^<\n]*)", cells)
        for name, cells in re.findall(r"<div>(.*?)</div>(.*)", heat_map)
    }
    style, text = rows[best["parameters"]["take_profit"]][
        columns.index(str(best["parameters"]["level"]))
    ]
    assert "best" in style and text == number(best["metrics"]["profit_factor"])
    assert all(cells[0] == ("", "") for cells in rows.values())
    filled = [(style, float(text)) for cells in rows.values() for style, text in cells if text]
    assert all(
        ("above" in style) == (value > 1) for style, value in filled if abs(value - 1) > 0.01
    )
    assert 'class="key"' in heat_map


def test_a_trade_log_shows_each_combination_beside_the_log(trade_log):
    html, result = page_of(trade_log), trade_log.result
    charts = charts_of(html, "Sum of returns")
    assert len(charts) - 1 == len(result["top"]) == 6  # The verdict names one more.

    def total(row):
        return pytest.approx(row["metrics"]["sum_return"] + row["holdout"]["sum_return"], abs=1e-6)

    for chart, row in zip(charts[:-1], result["top"], strict=True):
        assert chart["line", "accent"]["y"][-1] == total(row)
        assert chart["line", "grey"]["y"][-1] == total(result["baseline"])
    best = max(result["top"], key=lambda row: row["metrics"]["fitness_score"])
    assert f'class="panel chosen" id="bot-{best["bot_id"]}"' in html


def test_a_trade_logs_page_has_the_combination_that_only_its_verdict_names(trade_log):
    html, named = page_of(trade_log), featured_finalist(trade_log.result["verdict"])["bot_id"]
    assert named not in [row["bot_id"] for row in trade_log.result["top"]]
    assert f"combination {named}" in text_of(html)
    assert "Sum of returns" in panel_of(html, named)


def test_a_basket_lists_the_trades_of_the_bot_that_its_verdict_names(tmp_path):
    (tmp_path / "prices").mkdir()
    for bars in uneven_markets():
        write_prices(tmp_path / "prices" / f"{bars.symbol}.csv", bars)
    flags = ("--data", tmp_path / "prices", "--bots", 300, "--min-trades", 10, "--top", 1)
    run = make_run(tmp_path, "submit", "", *flags)
    html, named = page_of(run), featured_finalist(run.result["verdict"])["bot_id"]
    assert named != run.result["top"][0]["bot_id"] and f"bot {named}" in text_of(html)
    for bot_id in (named, run.result["top"][0]["bot_id"]):
        assert "Each market's trades" in panel_of(html, bot_id)


def test_a_report_that_fails_costs_the_search_nothing(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(run_report, "search_page", lambda run, job: 1 / 0)
        config = 'bots = 20\nmin_trades = 100000\nspace.indicators = ["rsi_14"]'
        run = make_run(tmp_path, "submit", config)
    assert "its report was not written: ZeroDivisionError" in capsys.readouterr().err
    assert run.state == "finished"
    assert not run.has("report.html")

    assert command("resume", run.path) == 0
    assert sections_of(page_of(run)) == ["verdict", "what-helped", "population"]
    assert "Too few trades (--min-trades) 20 100.0%" in text_of(page_of(run))


def test_the_command_writes_the_page_again_anywhere_without_importing_bokeh(grid, tmp_path):
    moved = shutil.copytree(grid.path, tmp_path / "moved")
    (moved / "report.html").unlink()
    program = "import sys; from orchestrator.cli.main import run; run(sys.argv[1:]); "
    program += "sys.exit(bool({'bokeh.plotting', 'bokeh.models'} & sys.modules.keys()))"
    arguments = [sys.executable, "-c", program, "report", moved, "--json"]
    printed = subprocess.run(arguments, capture_output=True, check=True).stdout
    assert json.loads(printed)["report"] == str(moved / "report.html")
    assert (moved / "report.html").read_text("utf-8") == page_of(grid)


@pytest.mark.parametrize("name", ["bars.parquet", "report.html", "result.json"])
def test_replay_does_not_overwrite_a_runs_files(grid, capsys, name):
    assert command("replay", grid.path, "--html", grid.path / name) == 2
    assert "would overwrite a file of a run" in capsys.readouterr().err


def test_every_entry_in_the_holdout_follows_a_signal_of_its_side(evolved, tmp_path):
    files = ("--csv", tmp_path / "trades.csv", "--signals", tmp_path / "signals.csv")
    row = max(evolved.result["top"], key=lambda row: row["holdout"]["total_trades"])
    assert (
        command("replay", evolved.path, "--bot", row["bot_id"], "--window", "holdout", *files) == 0
    )
    trades, signals = pd.read_csv(files[1]), pd.read_csv(files[3])
    assert len(trades) == row["holdout"]["total_trades"] > 0
    assert signals["signal"][trades["entry_bar"] - 1].tolist() == trades["side"].tolist()
    assert signals["equity"].iloc[-1] == pytest.approx(row["holdout"]["final_balance"])


@pytest.mark.slow
def test_a_million_bars_leave_room_under_five_megabytes(tmp_path):
    config = """
        top = 10000
        cycles = 1000
        fee = "0%"
        slippage = "0%"
        parameters.level = { from = 20, to = 39, step = 1 }
        bot.rules = [{ long = "rsi_14 < {level}", short = "rsi_14 > {100 - level}" }]
        bot.max_bars = { from = 4, to = 9, step = 1 }
        bot.size = "1%"
    """
    bars = synthetic_market(seed=2, count=1_000_000)
    run = make_run(tmp_path, "grid", config, bars=bars)
    html, best = page_of(run), run.result["top"][0]
    assert len(html.encode()) < 4_500_000  # Validation and a portfolio must still fit.
    assert "Thinned from 1,000,000 points" in text_of(html)
    assert "trades are drawn: an even sample" in text_of(html)
    deepest = max(best[window]["max_drawdown"] for window in ("metrics", "holdout"))
    assert charts_of(html, "Drawdown")[0]["line", "loss"]["y"].min() == pytest.approx(-deepest)
    chart = charts_of(html, "Trades")[0]
    band, drawn = chart["area", "grey"], chart["trades", "sign"]["trade"]
    assert (band["y"].max(), band["base"].min()) == pytest.approx((bars.high.max(), bars.low.min()))
    places = np.searchsorted(milliseconds(bars.time), band["x"])
    assert np.allclose([band["y"], band["base"]], [bars.high[places], bars.low[places]])
    lists = re.findall(rf'data-link="{best["bot_id"]}" data-first="(\d+)"(.*?)</table>', html, re.S)
    listed = {int(first) + n for first, table in lists for n in range(table.count("<tr><td"))}
    assert len(listed) == 120 and listed < set(drawn)


def test_the_template_draws_every_kind_of_block_but_the_terminals_own():
    template = (Path(run_report.__file__).parent / "assets" / "page.html.jinja").read_text("utf-8")
    drawn = set(re.findall(r'kind == "(\w+)"', template))
    assert drawn == {kind.__name__ for kind in get_args(Block)} - {"Facts", "Sparkline"}
