"""The verdict on bots: their returns and positions in each window."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Floats
from orchestrator.engine.replay import Replay, replay_bots
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.kernels.trading.structures import AT_OPEN
from orchestrator.statistics.curves import market_growth, returns_of
from orchestrator.statistics.verdict import FINALISTS, Holdout, Search, judge
from orchestrator.statistics.verdict_json import Verdict


def judge_bots(
    rows: Sequence[dict[str, Any]],
    trials: int,
    windows: tuple[Window, Window | None],
    settings: BacktestSettings,
    seed: int,
    earlier_runs: Sequence[str] = (),
) -> Verdict:
    """`rows` are leaderboard rows, best first. `windows` are the search's and the holdout."""
    rows, (searched, held_out) = rows[:FINALISTS], windows
    bots = [Bot.checked(row["bot"]) for row in rows]
    search = Search(
        trials,
        ids=[row["bot_id"] for row in rows],
        sharpe_ratios=[row["metrics"]["sharpe_ratio"] or 0.0 for row in rows],
        best_returns=replay_bots(bots[:1], searched, settings)[0].returns if bots else np.empty(0),
        periods_a_year=bars_a_year(searched, settings),
    )
    holdout = None if held_out is None else _replay_holdout(bots, held_out, settings)
    return judge(search, holdout, seed, earlier_runs)


def _replay_holdout(bots: Sequence[Bot], window: Window, settings: BacktestSettings) -> Holdout:
    replays = replay_bots(bots, window, settings)
    shape = (len(replays), len(window))
    return Holdout(
        returns=np.reshape([replay.returns for replay in replays], shape).T,
        trades=[len(replay.positions) for replay in replays],
        periods_a_year=bars_a_year(window, settings),
        exposures=np.reshape([exposure(replay) for replay in replays], shape).T,
        market_returns=returns_of(market_growth(window.bars)),
        total_returns=[replay.metrics["total_return"] or 0.0 for replay in replays],
    )


def exposure(replay: Replay) -> Floats:
    """The signed value of the positions held in each bar, over the balance before it."""
    positions, count = replay.positions, len(replay.window)
    units = positions["side"] * positions["quantity"]
    gone_at = positions["exit_bar"] + (positions["phase"] != AT_OPEN)
    changes = np.bincount(positions["entry_bar"], units, count + 1)
    held = np.cumsum(changes - np.bincount(gone_at, units, count + 1))[:count]
    before = np.concatenate([[replay.settings.balance], replay.balance[:-1]])
    value = held * replay.window.bars.open
    shares: Floats = np.divide(value, before, out=np.zeros(count), where=before > 0)
    return shares
