import numpy as np
import pytest

from orchestrator.statistics.significance import chance_scores, corrected_p_values, gain_scores


def p_values(returns, seed=0):
    return corrected_p_values(gain_scores(returns), chance_scores(returns, seed))


def test_a_few_equal_gains_are_as_likely_as_coin_tosses():
    returns = np.zeros((100, 1))
    returns[[3, 50, 99]] = 0.01
    chance = chance_scores(returns, 0)
    assert np.mean(chance > chance.max() - 1e-9) == pytest.approx(1 / 8, abs=0.015)
    assert p_values(returns)[0] > 0.1


@pytest.mark.parametrize("periods", [500, 50_000])
def test_copies_are_one_try_and_strangers_are_five(periods):
    returns = np.random.default_rng(0).normal(size=(periods, 5))
    returns[:, 0] += 2 / np.sqrt(periods) - returns[:, 0].mean()
    alone = p_values(returns[:, :1])[0]
    assert alone == pytest.approx(0.023, abs=0.012)
    assert p_values(np.tile(returns[:, :1], 5))[0] == alone
    assert p_values(returns)[0] == pytest.approx(1 - (1 - alone) ** 5, abs=0.03)


def test_the_level_holds_under_clustered_volatility():
    random, passes = np.random.default_rng(1), 0
    for seed in range(300):
        volatility = np.repeat(random.lognormal(0, 1, 8), 16)[:, None]
        returns = volatility * (random.standard_t(3, (128, 1)) + random.standard_t(3, (128, 5)))
        passes += min(p_values(returns, seed)) <= 0.05
    assert 4 <= passes <= 22


def test_small_gains_with_rare_losses_do_not_pass_too_often():
    fair = np.where(np.random.default_rng(2).random((100, 4000)) < 0.1, -0.9, 0.1)
    unmended = fair.sum(axis=0) / np.sqrt((fair**2).sum(axis=0))
    assert np.mean(gain_scores(fair) > 1.645) <= 0.06 < np.mean(unmended > 1.645)


def test_gains_are_measured_against_what_was_risked():
    gains = np.full((25, 1), 0.001)
    assert gain_scores(gains, np.full((25, 1), 0.01)) == pytest.approx(0.5, abs=0.05)


def test_the_seed_decides_and_flat_returns_never_pass():
    returns = np.random.default_rng(3).normal(0.05, 1, (300, 2)) * [1, 0]
    assert p_values(returns, 7) == p_values(returns, 7) != p_values(returns, 8)
    assert p_values(returns)[1] > 0.45
