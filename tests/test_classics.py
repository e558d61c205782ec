"""The three textbook strategies that `init` writes."""

import json

import pytest

from orchestrator.bots.definition import read_bot
from orchestrator.config.loader import load_settings
from orchestrator.data.demo import synthetic_market
from orchestrator.engine.replayer import score_bots
from orchestrator.engine.settings import BacktestSettings
from orchestrator.grids.grid import Grid
from orchestrator.grids.settings import GridSettings
from tests.commands import command, document, write_prices
from tests.cuda_tools import ROOT
from tests.markets import window_of

REASONS = {
    "connors-rsi2": {"rule"},
    "turtle": {"rule", "stop"},
    "london-breakout": {"rule", "stop"},
}


@pytest.mark.parametrize("name", REASONS)
def test_each_trades_in_its_own_way(name, tmp_path):
    prices = write_prices(tmp_path / "prices.csv")
    trades = document("replay", ROOT / "configs" / f"{name}.json", "--data", prices)["trades"]
    assert len(trades) > 10
    assert {trade["reason"] for trade in trades} - {"end"} == REASONS[name]


@pytest.mark.parametrize(
    ("name", "file", "figures"),
    [
        ("connors-rsi2", "STOCKS_GOOGL.csv", (78, 49, 0.61332909, 0.09369, 0.64522635)),
        ("turtle", "STOCKS_GOOGL.csv", (94, 32, -0.1045463, 0.33560131, -0.06272886)),
        (
            "london-breakout",
            "FOREX_EURUSD_1H_ASK.csv",
            (241, 76, -0.25141772, 0.26197125, -5.66228311),
        ),
    ],
)
def test_each_on_real_bars(name, file, figures, real_data):
    """The Sharpe ratio is empyrical's, and the rest a plain bar loop's with TA-Lib's indicators."""
    line = ("replay", ROOT / "configs" / f"{name}.json", "--data", real_data / "series" / file)
    metrics = document(*line, "--asset-class", "crypto")["metrics"]  # as that loop charged
    names = ("total_trades", "winning_trades", "total_return", "max_drawdown", "sharpe_ratio")
    assert [metrics[name] for name in names] == pytest.approx(figures, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "combination"), [("connors-rsi2", 42), ("turtle", 134), ("london-breakout", 102)]
)
def test_each_is_a_combination_of_its_grid(name, combination):
    grid = Grid(load_settings(GridSettings, ROOT / "configs" / f"{name}-grid.toml", {}))
    bots = [read_bot(ROOT / "configs" / f"{name}.json"), grid.bot(combination)]
    window = window_of(synthetic_market(3, 3000, effect=0.1))
    own, in_grid = score_bots(bots, window, BacktestSettings())
    assert own == in_grid


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rules": [{"long": "close < close[1] / 2"}]}, "never signalled. Never true on these"),
        ({"filters": ["time > 23:50"]}, "stopped each. Never true on these bars: filter 1 long"),
        ({"stop_loss": {"long": "2 * high"}}, "each order lapsed or was dropped"),
        ({"stop_loss": "lowest(low, 5)"}, 'write a level as {"long": "lowest(low, 5)"}'),
        ({"filters": ["weekday == Monday"]}, "weekdays are numbers, from 0 for Monday"),
    ],
)
def test_a_slip_in_one_is_explained(changes, words, tmp_path):
    written = read_bot(ROOT / "configs" / "connors-rsi2.json").written()
    (tmp_path / "bot.json").write_text(json.dumps(written | changes))
    said = command("replay", tmp_path / "bot.json", "--data", write_prices(tmp_path / "prices.csv"))
    assert words in " ".join((said.out + said.err).split())
