import math

import pytest

from orchestrator.engine.settings import OBJECTIVES
from orchestrator.figures import METRICS, figure_cells, format_duration, format_rate, metric
from orchestrator.kernels.tradelogs.scoring import FIGURES
from orchestrator.kernels.trading.structures import Weights
from orchestrator.reports.views.cells import metric_cell


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("total_return", 21.52, "+2,152%"),
        ("total_return", 1900.0, "+190,000%"),
        ("total_return", 19_000.0, "+1.9M%"),
        ("total_return", -0.0512, "-5.1%"),
        ("max_drawdown", 0.25, "25.0%"),
        ("cagr", 0.1234, "+12.3%"),
        ("exposure", 0.456, "46%"),
        ("win_rate", 0.556, "56%"),
        ("mean_return", 0.00012, "+0.012%"),
        ("sharpe_ratio", -0.001, "0.00"),
        ("final_balance", 12_345.678, "12,345.68"),
        ("final_balance", 2.5e10, "25B"),
        ("total_trades", 1234, "1,234"),
        ("ruined", True, "yes"),
        ("profit_factor", None, "-"),
        ("profit_factor", math.nan, "-"),
        ("weighted", 123_456.7, "123,457"),
        ("my_own_figure", 0.000123456, "0.0001235"),
    ],
)
def test_a_figure_has_its_unit(key, value, text):
    assert metric(key).text(value) == text


def test_whatever_can_rank_has_a_name():
    assert {*OBJECTIVES, *Weights._fields, *FIGURES} <= METRICS.keys()
    assert not any("_" in each.name for each in METRICS.values())
    assert metric("my_own_figure").title == "My own figure"


def test_a_page_prints_the_terminals_digits():
    for key, each in METRICS.items():
        cell = metric_cell(key, -21.52)
        assert getattr(cell, "text", cell).replace("\N{MINUS SIGN}", "-") == each.text(-21.52)


def test_holding_the_market_has_no_count_of_trades():
    assert figure_cells({"total_return": 0.5}) == ["-", "+50.0%", "-", ""]


def test_durations_and_rates_read_well():
    assert [format_duration(s) for s in (59.6, 3600, 200_000)] == ["1m 00s", "1h 00m", "2d 7h"]
    assert [format_rate(rate, "x") for rate in (12.34, 999_900)] == ["12.3 x/s", "1M x/s"]
