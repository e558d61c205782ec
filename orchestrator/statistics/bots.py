"""The verdict's inputs, from bots and their windows."""

from collections.abc import Sequence

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Floats
from orchestrator.engine.replay import Replay, replay_bots
from orchestrator.engine.window import Window
from orchestrator.kernels.trading.layout import AT_OPEN
from orchestrator.settings.backtest import BacktestSettings
from orchestrator.statistics.curves import market_growth, returns_of
from orchestrator.statistics.verdict import Holdout


def bars_a_year(window: Window, settings: BacktestSettings) -> float:
    return settings.bars_per_year or window.bars_a_year


def replay_holdout(bots: Sequence[Bot], window: Window, settings: BacktestSettings) -> Holdout:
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
