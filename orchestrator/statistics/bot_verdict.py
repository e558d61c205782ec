"""The verdict on bots: their returns and positions in each window."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Floats
from orchestrator.engine.metrics import Metrics
from orchestrator.engine.performance import market_growth, returns_of, sharpe_ratio, units_held
from orchestrator.engine.replay import Replay, WeightedMarket
from orchestrator.engine.replayer import replay_each
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import UniverseWindow, bars_a_year
from orchestrator.statistics.looks import NO_PAST, BinnedReturns, Past
from orchestrator.statistics.stresses import friction_in, stress_costs
from orchestrator.statistics.verdict import FINALISTS, Holdout, Search, TrackRecord, judge
from orchestrator.statistics.verdict_json import Verdict

_BASKET_NOTES = [
    "A list of markets that trade today leaves out those that failed, and so flatters the past.",
]


class Ranked(TypedDict):
    """What the verdict reads of a leaderboard row."""

    bot_id: int
    bot: dict[str, Any]
    metrics: Metrics


def judge_bots(
    rows: Sequence[Ranked],
    trials: int,
    windows: tuple[UniverseWindow, UniverseWindow | None],
    settings: BacktestSettings,
    seed: int,
    past: Past = NO_PAST,
) -> Verdict:
    """`rows` are leaderboard rows, best first. `windows` are the search's and the holdout."""
    rows, (searched, held_out) = rows[:FINALISTS], windows
    bots = [Bot.checked(row["bot"]) for row in rows]
    # A basket's `metrics` are means over its markets, and the verdict is on its one curve.
    is_basket, pace = searched.is_basket, bars_a_year(searched, settings)
    returns = [
        each.returns for each in replay_each(bots if is_basket else bots[:1], searched, settings)
    ]
    ratios = [row["metrics"]["sharpe_ratio"] or 0.0 for row in rows]
    search = Search(
        trials,
        ids=[row["bot_id"] for row in rows],
        sharpe_ratios=[sharpe_ratio(each, pace) for each in returns] if is_basket else ratios,
        best_returns=returns[0] if bots else np.empty(0),
        periods_a_year=pace,
    )
    holdout = None if held_out is None else holdout_of(bots, held_out, settings)
    verdict = judge(search, holdout, seed, past)
    if is_basket:
        verdict["notes"] += _BASKET_NOTES
    return verdict


def holdout_of(bots: Sequence[Bot], window: UniverseWindow, settings: BacktestSettings) -> Holdout:
    frictions = [friction_in(member, settings) for member in window.members]
    records = [
        TrackRecord(
            replay.returns,
            *market_parts(replay),
            np.concatenate([it.window.time[it.positions["entry_bar"]] for it in replay.results]),
            replay.metrics["total_return"] or 0.0,
            stress_costs(replay, frictions),
        )
        for replay in replay_each(bots, window, settings)
    ]
    return Holdout.of(records, window.bars.time, bars_a_year(window, settings), frictions)


def binned_returns(
    bots: Sequence[Bot], window: UniverseWindow, settings: BacktestSettings
) -> BinnedReturns:
    replays = replay_each(bots, window, settings)
    returns = (each.returns - market_parts(each)[1] for each in replays)
    return BinnedReturns.of(window.bars.time, returns, window.bars.period)


def market_parts(replay: Replay) -> tuple[Floats, Floats]:
    """What the markets' moves gave each bar's positions, and what they gave the average ones."""
    risks, passive = [], []
    for each in replay.weighted_markets():
        exposures = net_exposure(each)
        market = each.weight * returns_of(market_growth(each.replay.window.bars))
        risks.append(exposures * market)
        passive.append(exposures.mean() * market)
    return replay.window.total(risks), replay.window.total(passive)


def net_exposure(market: WeightedMarket) -> Floats:
    """The signed value of the positions held in each bar, over the equity before it."""
    bars = market.replay.window.bars
    return market.over_equity(units_held(market.replay.positions, len(bars)) * bars.open)
