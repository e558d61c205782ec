import json
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.engine.replayer import replay_bot
from orchestrator.engine.settings import BacktestSettings
from orchestrator.statistics.bot_verdict import net_exposure
from orchestrator.statistics.looks import Past
from orchestrator.statistics.sharpe import expected_maximum
from orchestrator.statistics.verdict import Holdout, Search, judge
from orchestrator.statistics.verdict_text import OF_COMBINATIONS, describe_p
from tests.markets import window_of, written_market

PERIODS, A_YEAR = 1000, 1000.0
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(0, 0.01, PERIODS)
NOISE -= NOISE.mean()
SEARCH = Search(1000, [7], [4.0], NOISE + 0.0013, A_YEAR)
FLIPPING = RANDOM.choice([-1.0, 1.0], PERIODS)


def holdout(positions, market, cost=0.0, trades=50):
    positions = np.broadcast_to(positions, PERIODS)[:, None]
    risks = positions * market[:, None]
    return Holdout(risks - cost, [trades], A_YEAR, risks, positions.mean(axis=0) * market[:, None])


def timing(gain):
    """A bot that is long and short by turns, and gains this much a period."""
    return holdout(FLIPPING, FLIPPING * (NOISE + gain))


@pytest.mark.parametrize(
    ("search", "held_out", "status", "reason"),
    [
        (SEARCH, timing(0.001), "edge", "confirmed"),
        (SEARCH, timing(0.0003), "inconclusive", "within_luck"),
        (SEARCH, timing(-0.0002), "no_edge", "contradicted"),
        (replace(SEARCH, sharpe_ratios=[0.8]), timing(-0.0002), "inconclusive", "within_luck"),
        (replace(SEARCH, sharpe_ratios=[-1.0]), timing(-0.001), "inconclusive", "lost_in_search"),
        (SEARCH, holdout(1.0, NOISE + 0.002), "inconclusive", "drift"),
        (SEARCH, holdout(-1.0, NOISE - 0.002), "inconclusive", "drift"),
        (SEARCH, holdout(1.0 * (FLIPPING > 0), NOISE + 0.002), "inconclusive", "drift"),
        (SEARCH, replace(timing(0.001), trades=[4]), "inconclusive", "few_trades"),
        (SEARCH, holdout(0.0, NOISE, trades=0), "inconclusive", "few_trades"),
        (SEARCH, None, "inconclusive", "no_holdout"),
        (SEARCH, replace(timing(0.001), periods_a_year=0.0), "inconclusive", "no_holdout"),
        (Search(9, [], [], np.empty(0), A_YEAR), None, "inconclusive", "nothing_qualified"),
    ],
)
def test_each_outcome(search, held_out, status, reason):
    verdict = judge(search, held_out, seed=0)
    assert (verdict["status"], verdict["reason"]) == (status, reason)
    assert verdict["edge"] is (status == "edge")
    assert verdict["text"].startswith(status.replace("_", " ").capitalize() + ":")
    assert json.loads(json.dumps(verdict, allow_nan=False)) == verdict


def test_good_timing_that_loses_money_is_no_edge():
    long = 1.0 * (FLIPPING > 0)
    falling = NOISE + 0.003 * FLIPPING - 0.004
    assert not judge(SEARCH, holdout(long, falling), 0)["edge"]
    assert judge(SEARCH, holdout(long, falling + 0.004), 0)["edge"]
    assert not judge(SEARCH, replace(timing(0.001), total_returns=[-0.1]), 0)["edge"]


def test_luck_grows_with_the_trials():
    few, many = (judge(replace(SEARCH, trials=n), None, 0) for n in (10, 10**7))
    assert many["luck_sharpe"] == pytest.approx(expected_maximum(10**7))
    assert many["deflated_sharpe"] < 0.2 < 0.95 < few["deflated_sharpe"]
    assert "10,000,000" in many["notes"][0]


def test_the_text_names_the_finalist_that_passed():
    columns = np.column_stack([NOISE, NOISE[::-1] + 0.002])
    search = replace(SEARCH, ids=[7, 8], sharpe_ratios=[4.0, 3.0])
    past = Past(neighbours=["old"], uncounted=["old"])
    verdict = judge(search, Holdout(columns, [50, 50], A_YEAR), 0, past, OF_COMBINATIONS)
    assert [row["confirmed"] for row in verdict["finalists"]] == [False, True]
    assert verdict["text"].startswith("Edge: combination 8 ")
    assert "1 earlier run" in verdict["text"]
    assert "drift" not in verdict["text"]


def test_a_p_value_is_not_rounded_across_the_level():
    printed = [describe_p(p) for p in (0.0502, 0.05, 0.0002, 0.412)]
    assert printed == ["p = 0.0502", "p = 0.05", "p < 0.001", "p = 0.41"]


def test_exposure_lasts_from_the_entry_to_the_exit():
    bars = written_market([100] * 6, go=[1, 0, 0, 0, 0, 0])
    bot = Bot.checked({"rules": [{"short": "go > 0"}], "max_bars": 2, "size": "50%", "leverage": 3})
    settings = BacktestSettings.checked({"fee": "0%", "slippage": "0%"})
    replay = replay_bot(bot, window_of(bars), settings)
    assert net_exposure(*replay.weighted_markets()).tolist() == [0, -1.5, -1.5, 0, 0, 0]
