"""Each finalist under worse conditions than the search assumed, and on other markets."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Floats
from orchestrator.engine.market import Market
from orchestrator.engine.metrics import Metrics
from orchestrator.engine.replay import Replay
from orchestrator.engine.replayer import replay_each, score_accounts
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import UniverseWindow
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.runs.results import BotRow
from orchestrator.statistics.bootstrap import resample_growth
from orchestrator.validation.neighbours import neighbours_of
from orchestrator.validation.other_markets import on_other_market
from orchestrator.validation.validation_json import (
    Bootstrap,
    FinalistChecks,
    Neighbour,
    Neighbours,
    Range,
    Stresses,
    figures_of,
)


def check_finalists(
    job: BotJob, rows: Sequence[BotRow], others: Mapping[str, Market], seed: int
) -> list[FinalistChecks]:
    """`others` are further markets, by file."""
    bots, settings = [Bot.checked(row["bot"]) for row in rows], job.settings
    longest = max(job.window().members, key=len)
    nearby = [neighbours_of(bot, longest.series) for bot in bots]
    searched = _stress(bots, nearby, job.window(), settings, seed)
    held_out: Sequence[Stresses | None] = [None] * len(bots)
    if job.has_holdout:
        held_out = _stress(bots, nearby, job.window("holdout"), settings, seed)
    elsewhere = [on_other_market(bots, file, market, job) for file, market in others.items()]
    return [
        FinalistChecks(
            bot_id=row["bot_id"],
            search=searched[index],
            holdout=held_out[index],
            other_markets=[market[index] for market in elsewhere],
        )
        for index, row in enumerate(rows)
    ]


def with_doubled_costs(settings: BacktestSettings) -> BacktestSettings:
    factor = 1.0 if settings.cost_factor is None else settings.cost_factor
    return settings.model_copy(update={"cost_factor": 2 * factor})


def _stress(
    bots: Sequence[Bot],
    nearby: Sequence[Sequence[tuple[str, Bot]]],
    window: UniverseWindow,
    settings: BacktestSettings,
    seed: int,
) -> list[Stresses]:
    costly = score_accounts(bots, window, with_doubled_costs(settings))
    late = score_accounts(bots, window.late(1), settings)
    through = score_accounts(bots, window, settings, trade_through=True)
    moved = iter(score_accounts([bot for each in nearby for _, bot in each], window, settings))
    return [
        Stresses(
            as_found=figures_of(replay.account),
            doubled_costs=figures_of(costly[index]),
            late_entry=figures_of(late[index]),
            trade_through=figures_of(through[index]),
            neighbours=_neighbours(replay, [(change, next(moved)) for change, _ in nearby[index]]),
            bootstrap=_bootstrap(replay, seed),
            contested_share=(
                float(np.mean(replay.positions["contested"])) if len(replay.positions) else None
            ),
        )
        for index, replay in enumerate(replay_each(bots, window, settings))
    ]


def _neighbours(replay: Replay, scored: Sequence[tuple[str, Metrics]]) -> Neighbours:
    # A step that changes nothing is no evidence, and would pull the median towards the bot's own.
    each = [
        Neighbour(change=change, **figures_of(metrics))
        for change, metrics in scored
        if metrics != replay.account
    ]
    ratios = [neighbour["sharpe_ratio"] or 0.0 for neighbour in each]
    return Neighbours(
        median_sharpe=median(ratios) if each else None,
        worst_sharpe=min(ratios, default=None),
        profitable_share=fmean((n["total_return"] or 0) > 0 for n in each) if each else None,
        each=each,
    )


def _bootstrap(replay: Replay, seed: int) -> Bootstrap:
    returns, drawdowns = resample_growth(replay.equity / replay.settings.balance, seed)
    return Bootstrap(
        total_return=_range(returns),
        max_drawdown=_range(drawdowns),
        loss_share=float(np.mean(returns < 0)),
    )


def _range(values: Floats) -> Range:
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
    return Range(low=low, median=middle, high=high)
