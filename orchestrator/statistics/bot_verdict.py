"""The verdict on bots: their returns and positions in each window."""

from collections.abc import Callable, Sequence
from functools import partial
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
from orchestrator.kernels.trading.structures import AT_OPEN, STOP
from orchestrator.statistics.looks import NO_PAST, BinnedReturns, Past
from orchestrator.statistics.ticks import costly_ticks, usual_stop_slippage
from orchestrator.statistics.verdict import FINALISTS, Holdout, Search, TrackRecord, judge
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import describe_stop_slippage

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
    replays = [] if held_out is None else list(replay_each(bots, held_out, settings))
    holdout = None if held_out is None else _holdout_of(replays, held_out, settings)
    verdict = judge(search, holdout, seed, past)
    confirmed = [
        (bots[place], replays[place])
        for place, row in enumerate(verdict["finalists"])
        if row["confirmed"]
    ]
    if held_out is not None and (slippage := _costly_stop_slippage(confirmed, held_out, settings)):
        verdict["text"] += f" {describe_stop_slippage(slippage)}"
    if is_basket:
        verdict["notes"] += _BASKET_NOTES
    return verdict


def _holdout_of(
    replays: Sequence[Replay], window: UniverseWindow, settings: BacktestSettings
) -> Holdout:
    ticks = [
        costly_ticks(
            np.column_stack([bars.open, bars.high, bars.low, bars.close]),
            settings.instrument(bars).cost_of_a_fill(bars),
        )
        for bars in (member.bars for member in window.members)
    ]
    largest = max(float(each.mean()) for each in ticks)
    records = [
        TrackRecord(
            replay.returns,
            *market_parts(replay),
            np.concatenate([it.window.time[it.positions["entry_bar"]] for it in replay.results]),
            replay.metrics["total_return"] or 0.0,
            _on_the_curve(replay, _tick_costs, ticks) if largest else None,
        )
        for replay in replays
    ]
    return Holdout.of(records, window.bars.time, bars_a_year(window, settings), largest)


def _tick_costs(replay: Replay, ticks: Floats) -> Floats:
    """What one tick a trade costs in each bar."""
    units = np.bincount(replay.positions["entry_bar"], replay.positions["quantity"], len(ticks))
    costs: Floats = units * ticks * replay.window.bars.close
    return costs


def _costly_stop_slippage(
    bots: Sequence[tuple[Bot, Replay]], window: UniverseWindow, settings: BacktestSettings
) -> float:
    """The largest stop slippage, if paying it would halve the gain of any of the bots."""
    slippages = [usual_stop_slippage(member.bars) for member in window.members] if bots else []
    charged = (settings.instrument(member.bars).slippage.value for member in window.members)
    unpaid = [max(usual - own, 0.0) for usual, own in zip(slippages, charged, strict=False)]
    if not any(unpaid):
        return 0.0
    for bot, replay in bots:
        paid = _on_the_curve(replay, partial(_paid_at_stops, bot), unpaid)
        if paid.sum() > replay.returns.sum() / 2:
            return max(slippages)
    return 0.0


def _on_the_curve(
    replay: Replay, part: Callable[[Replay, Any], Floats], givens: Sequence[Any]
) -> Floats:
    """Money by market and bar, as a part of the curve's returns. `givens` are by market."""
    markets = zip(replay.weighted_markets(), givens, strict=True)
    return replay.window.total(
        it.weight * it.over_equity(part(it.replay, given)) for it, given in markets
    )


def _paid_at_stops(bot: Bot, replay: Replay, slippage: float) -> Floats:
    """What slippage costs on each bar's fills at a stop's own level."""
    positions, count = replay.positions, len(replay.window)
    worth = positions["quantity"] * positions["entry_price"]
    is_stopped = (positions["reason"] == STOP) & (positions["phase"] != AT_OPEN)
    money = np.bincount(positions["exit_bar"], worth * is_stopped, count)
    if bot.entry is not None and bot.entry.order == "stop":
        at_open = replay.window.bars.open[positions["entry_bar"]]
        charged = replay.settings.instrument(replay.window.bars).slippage.value
        at_open = at_open * (1 + positions["side"] * charged)
        is_at_level = ~np.isclose(positions["entry_price"], at_open, rtol=1e-9, atol=0)
        money = money + np.bincount(positions["entry_bar"], worth * is_at_level, count)
    return np.asarray(money * slippage, float)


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
