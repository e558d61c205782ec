import math

import numpy as np
import pytest
from scipy import stats

from orchestrator.engine.performance import buy_and_hold, drawdowns
from orchestrator.statistics.bootstrap import join_blocks, resample_growth
from orchestrator.statistics.curves import thinned_curve
from orchestrator.statistics.sharpe import (
    Moments,
    deflated_sharpe,
    expected_maximum,
    moments_of,
    probabilistic_sharpe,
    smallest_confirmable_sharpe,
)
from tests.markets import written_market


def test_expected_maximum():
    assert expected_maximum(100) == pytest.approx(2.5306028932, abs=1e-9)
    assert expected_maximum(10_000_000) == pytest.approx(5.3048958, abs=1e-7)
    assert expected_maximum(1) == 0
    assert 7 < expected_maximum(10**12) < 7.2


def test_probabilistic_sharpe():
    moments = Moments(1.585 / math.sqrt(12), 24, -2.448, 10.164)
    assert probabilistic_sharpe(moments) == pytest.approx(0.9132343069, abs=1e-9)


def test_deflated_sharpe_of_bailey_and_lopez_de_prado():
    moments = Moments(2.5 / math.sqrt(250), 1250, -3, 10)
    found = deflated_sharpe(moments, 100, math.sqrt(0.5 / 250))
    assert found == pytest.approx(0.9003968344, abs=1e-9)


def test_moments_have_raw_kurtosis():
    returns = np.random.default_rng(0).lognormal(size=500)
    sharpe = returns.mean() / returns.std(ddof=1)
    expected = (sharpe, 500, stats.skew(returns), stats.kurtosis(returns, fisher=False))
    assert moments_of(returns) == pytest.approx(expected)
    assert moments_of(np.full(7, 0.1)).sharpe == 0


def test_two_thousand_quarter_hours_confirm_a_ratio_near_seven():
    assert smallest_confirmable_sharpe(2000 / 35_040, 0.05) == pytest.approx(6.885, abs=1e-3)
    assert smallest_confirmable_sharpe(2000 / 35_040, 0.05, 5) == pytest.approx(9.705, abs=1e-3)


def test_buy_and_hold_starts_at_the_first_open():
    held = buy_and_hold(written_market([(100, 100, 90, 90), 75, 120]), 4)
    returns = np.array([-0.1, 75 / 90 - 1, 0.6])
    sharpe = 2 * returns.mean() / returns.std(ddof=1)
    cagr = 1.2 ** (4 / 3) - 1
    assert held == pytest.approx(
        {
            "sharpe_ratio": sharpe,
            "sortino_ratio": 2 * returns.mean() / ((0.1**2 + (1 / 6) ** 2) / 3) ** 0.5,
            "total_return": 0.2,
            "cagr": cagr,
            "max_drawdown": 0.25,
            "calmar_ratio": cagr / 0.25,
            "exposure": 1,
        }
    )


@pytest.mark.parametrize(
    ("prices", "missing"),
    [
        ([100, 100, 110], {"sortino_ratio", "calmar_ratio"}),
        ([100, 90, 200], {"cagr", "calmar_ratio"}),
    ],
)
def test_a_figure_is_null_without_a_fall_or_where_it_overflows(prices, missing):
    held = buy_and_hold(written_market(prices), 8760)
    assert {name for name, value in held.items() if value is None} == missing


def test_joined_blocks_equal_the_whole_path():
    random = np.random.default_rng(1)
    blocks = np.array_split(random.normal(0, 0.02, 103), 10)
    draws = random.integers(10, size=(50, 10))
    paths = [np.exp(np.cumsum(np.concatenate([blocks[i] for i in row]))) for row in draws]
    returns, falls = join_blocks(blocks, draws)
    assert returns == pytest.approx([path[-1] - 1 for path in paths])
    assert falls == pytest.approx([drawdowns(path).max() for path in paths])


def test_resamples_spread_as_the_returns_do():
    steps = np.random.default_rng(2).normal(0, 0.001, 40_000)
    logs = np.log1p(resample_growth(np.exp(np.cumsum(steps)), 0)[0])
    assert logs.mean() == pytest.approx(steps.sum(), abs=0.02)
    assert logs.std() == pytest.approx(0.2, rel=0.15)
    assert resample_growth(np.array([0.5, 0.0]), 0)[1] == pytest.approx(1)


def test_a_thinned_curve_keeps_its_extremes():
    growth = np.exp(np.cumsum(np.random.default_rng(3).normal(0, 0.01, 20_000)))
    curve = thinned_curve(written_market(growth), growth, 1.0)
    assert len(curve["time"]) <= 2500
    assert (min(curve["equity"]), max(curve["equity"])) == (growth.min(), growth.max())
    assert (curve["equity"][-1], max(curve["drawdown"])) == (growth[-1], drawdowns(growth).max())
