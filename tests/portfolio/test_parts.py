import numpy as np
import pytest

from orchestrator.portfolio.risk import at_day_ends, tail_risk
from orchestrator.portfolio.weights import WEIGHTINGS, minimum_variance, risk_parity, risk_scales
from orchestrator.statistics.likeness import choose_unlike
from tests.markets import written_market


def random_covariance(seed):
    random = np.random.default_rng(seed)
    count = random.integers(2, 30)
    returns = random.normal(size=(count, count)) @ random.normal(size=(count, 200))
    returns += random.normal(size=200) * random.uniform(0, 10)
    return np.cov(returns * random.lognormal(-8, 1, (count, 1)))


def test_two_unrelated_bots():
    covariance = np.diag([1.0, 4.0])
    assert risk_parity(covariance) == pytest.approx([2 / 3, 1 / 3])
    assert minimum_variance(covariance) == pytest.approx([0.8, 0.2])


@pytest.mark.parametrize("seed", range(10))
def test_weights_meet_their_definitions(seed):
    covariance = random_covariance(seed)
    weights = risk_parity(covariance)
    shares = weights * (covariance @ weights)
    assert shares / shares.mean() == pytest.approx(1, rel=1e-4)

    # At the minimum, no bot adds less variance at the margin than those that are held.
    weights = minimum_variance(covariance)
    margins = covariance @ weights / (weights @ covariance @ weights)
    assert margins[weights > 0] == pytest.approx(1, rel=1e-3)
    assert margins.min() > 1 - 1e-3


@pytest.mark.parametrize("weigh", WEIGHTINGS.values())
@pytest.mark.parametrize("covariance", [[[2]], [[1, 1], [1, 1]], [[1, -1], [-1, 1]]])
def test_one_bot_copies_and_mirror_images(weigh, covariance):
    count = len(covariance)
    assert weigh(np.array(covariance, float)) == pytest.approx([1 / count] * count, abs=1e-5)


def test_value_at_risk_and_expected_shortfall():
    returns = np.random.default_rng(0).permutation(np.arange(-10, 90) / 100)
    expected = {"periods": 100, "value_at_risk": 0.06, "expected_shortfall": 0.08}
    assert tail_risk(returns, 0.95) == pytest.approx(expected)
    assert tail_risk(returns, 0.985)["expected_shortfall"] == pytest.approx((0.1 + 0.045) / 1.5)
    assert tail_risk(returns[:19], 0.95)["value_at_risk"] is None


def test_days_end_at_midnight():
    growth = np.arange(60.0)
    assert at_day_ends(written_market([1] * 60), growth).tolist() == [23, 47, 59]
    assert len(at_day_ends(written_market([1] * 60, minutes=7 * 1440), growth)) == 0


def test_near_copies_and_idle_bots_are_passed_over():
    first, second, third = np.random.default_rng(1).normal(size=(3, 500))
    candidates = [first, 3 * first + second / 10, np.zeros(500), second, -first, third]
    assert choose_unlike(candidates, 3, 0.5) == [0, 3, 4]
    assert choose_unlike([first, first], 5, 1.0) == [0, 1]


def test_only_a_bot_that_trades_under_half_as_often_as_the_busiest_counts_as_riskier():
    assert risk_scales(np.array([0.8, 0.4, 0.2, 0.008])) == pytest.approx([1, 1, 2, 10])
