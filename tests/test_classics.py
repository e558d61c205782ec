"""The three textbook strategies that `init` writes."""

import pytest

from orchestrator.bots.definition import read_bot
from orchestrator.config.loader import load_settings
from orchestrator.data.demo import synthetic_market
from orchestrator.engine.replay import score_bots
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.features.series import Series
from orchestrator.grids.grid import Grid
from orchestrator.grids.settings import GridSettings
from tests.commands import document, write_prices
from tests.cuda_tools import ROOT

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
    ("name", "combination"), [("connors-rsi2", 42), ("turtle", 134), ("london-breakout", 102)]
)
def test_each_is_a_combination_of_its_grid(name, combination):
    grid = Grid(load_settings(GridSettings, ROOT / "configs" / f"{name}-grid.toml", {}))
    bots = [read_bot(ROOT / "configs" / f"{name}.json"), grid.bot(combination)]
    window = Window(Series(synthetic_market(3, 3000, effect=0.1)))
    own, in_grid = score_bots(bots, window, BacktestSettings())
    assert own == in_grid
