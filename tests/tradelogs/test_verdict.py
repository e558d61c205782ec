import numpy as np
import pytest

from orchestrator.tradelogs.verdict import Timeline
from tests.tradelogs.noise import MARKETS, verdict_on
from tests.tradelogs.scenarios import scenario


@pytest.mark.parametrize("name", [name for name in MARKETS if "planted" not in name])
def test_noise_is_seldom_called_an_edge(name):
    verdicts = [verdict_on(seed, **MARKETS[name]) for seed in range(12)]
    assert all(verdict["finalists"] for verdict in verdicts)
    assert sum(verdict["edge"] for verdict in verdicts) <= 2


def test_a_planted_effect_is_found_whatever_top_is():
    verdict = verdict_on(0, effect=1.0, top=1)
    assert verdict["status"] == "edge"
    assert len(verdict["finalists"]) == 5
    assert verdict_on(0, effect=1.0, top=300) == verdict
    assert "began while a trade of the search was still open" in verdict["notes"][-1]


def test_without_a_holdout_nothing_is_confirmed():
    verdict = verdict_on(0, effect=1.0, holdout="0%")
    assert (verdict["edge"], verdict["status"], verdict["p_value"]) == (False, "inconclusive", None)


@pytest.mark.parametrize("seed", range(8))
def test_marking_to_market_adds_up_to_the_trades(seed):
    case = scenario(seed, trade_count=14)
    config = {"stages": [{"target": "0.4%", "stop": "-0.3%"}], "fee": "0.05%", "holdout": "0%"}
    job = case._replace(config=config).job()
    taken, timeline = job.backtest.taken(0), Timeline(job.log)
    returns = timeline.returns(taken, job.backtest.booking.scale)
    assert returns.sum() == pytest.approx(job.replay(0).metrics["sum_return"], abs=1e-12)
    held = job.log.side * (taken.exits.rows - job.log.first)
    assert np.sum(timeline.exposures(taken)) == held.sum()
