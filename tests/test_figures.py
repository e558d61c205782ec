import math

import pytest

from orchestrator.engine.settings import OBJECTIVES
from orchestrator.figures import (
    METRICS,
    UNBOUNDED,
    figure_cells,
    format_duration,
    format_rate,
    metric,
    objective_metric,
)
from orchestrator.kernels.tradelogs.scoring import FIGURES
from orchestrator.kernels.trading.structures import Weights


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


def test_holding_the_market_has_no_count_of_trades():
    held = {"sharpe_ratio": None, "total_return": 0.5, "max_drawdown": 0.1}
    assert figure_cells(held) == ["-", "+50.0%", "10.0%", ""]


def test_a_null_ratio_says_whether_nothing_was_lost():
    keys = ("profit_factor", "sortino_ratio", "calmar_ratio", "return_over_drawdown", "win_rate")
    idle = dict.fromkeys(keys[:3]) | {"total_return": 0.0, "max_drawdown": 0.0, "win_rate": 0.0}
    idle |= {"total_trades": 0, "losing_trades": 0}
    assert figure_cells(idle, keys) == ["-"] * 5
    lossless = idle | {"total_return": 0.1, "total_trades": 3, "win_rate": 1.0}
    assert figure_cells(lossless, keys) == [*["no loss"] * 4, "100%"]
    overflowed = lossless | {"max_drawdown": 0.05, "losing_trades": 1}
    assert figure_cells(overflowed, keys[:4]) == ["-", "-", "-", "2.00"]


def test_a_weighted_score_of_lossless_ratios_is_no_figure():
    weights = {"profit_factor": 0.5, "sortino_ratio": 2, "total_pnl": 1}
    score = objective_metric("weighted", weights)
    assert {score.text(weight * UNBOUNDED + 812.5) for weight in (0.5, 2, 2.5)} == {"no loss"}
    assert score.text(812_345.0) == "812,345"
    assert objective_metric("weighted", {"final_balance": 1}).text(UNBOUNDED) == "1,000,000"


def test_durations_and_rates_read_well():
    assert [format_duration(s) for s in (59.6, 3600, 200_000)] == ["1m 00s", "1h 00m", "2d 7h"]
    assert [format_rate(rate, "x") for rate in (12.34, 999_900)] == ["12.3 x/s", "1M x/s"]
