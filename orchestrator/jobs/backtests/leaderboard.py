"""Leaderboard rows. Each bot is written out, and backtested again from that text on this CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.engine.basket import AnyWindow, Basket
from orchestrator.engine.basket_replay import replay_on, score_basket
from orchestrator.engine.market import Market
from orchestrator.engine.performance import buy_and_hold
from orchestrator.engine.replay import score_bots
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.split_market import SplitMarket
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.errors import RunError
from orchestrator.jobs.strategy_job import Row
from orchestrator.kernels.records import Array

BY_MARKET = ("markets", "unseen")  # keys that only the rows shown have
_CURVE_POINTS = 80


def check_rows(top: Array, rows: Sequence[Row]) -> None:
    """They must have the scores that the workers gave them."""
    for (bot_id, score, key), row in zip(top[["id", "score", "key"]], rows, strict=True):
        metrics = row["metrics"]
        if (metrics["fitness_score"], metrics["trades_hash"]) != (score, f"{key:016x}"):
            raise RunError(
                f"bot {bot_id} scored {score} on a worker but {metrics['fitness_score']} on "
                "this CPU, so the result cannot be trusted; unless the run's files were edited, "
                "check the workers with `orchestrator devices`, and run the search again"
            )


def scored_rows(
    ids: Sequence[int],
    bots: Sequence[Bot],
    survivals: Sequence[int],
    windows: SplitMarket,
    holdout: AnyWindow | None,
    detailed: int,
) -> list[Row]:
    """`survivals` are the bots' generations as parents."""
    searched, searched_markets = _score(bots, windows.search, windows.settings, detailed)
    held_out, held_out_markets = _score(bots, holdout, windows.settings, detailed)
    rows = [
        {
            "bot_id": bot_id,
            "bot": bot.written(),
            "metrics": metrics | {"generation_survived": survived},
            "holdout": later and later | {"generation_survived": survived},
        }
        for bot_id, bot, survived, metrics, later in zip(
            ids, bots, survivals, searched, held_out, strict=True
        )
    ]
    if isinstance(windows.whole, Basket):
        for row, *figures in zip(rows, searched_markets, held_out_markets, strict=False):
            row["markets"] = _by_market(windows.whole.members, *figures)
        if windows.unseen:
            _add_unseen(rows[:detailed], bots[:detailed], windows.whole.unseen, windows)
    return rows


def _score(
    bots: Sequence[Bot], window: AnyWindow | None, settings: BacktestSettings, detailed: int
) -> tuple[list[Any], list[Row]]:
    """Each bot's metrics, and the first few's by market."""
    if window is None or not bots:
        return [None] * len(bots), [{}] * min(detailed, len(bots))
    if isinstance(window, Window):
        return score_bots(bots, window, settings), []
    return score_basket(bots, window, settings, detailed)


def _by_market(markets: Sequence[Market], searched: Row, held_out: Row) -> Row:
    symbols = (market.bars.symbol for market in markets)
    return {
        name: {"metrics": searched.get(name), "holdout": held_out.get(name)} for name in symbols
    }


def _add_unseen(
    rows: list[Row], bots: Sequence[Bot], markets: Sequence[Market], windows: SplitMarket
) -> None:
    (searched, searched_markets), (held_out, held_out_markets) = (
        _score(bots, window, windows.settings, len(bots)) for window in windows.unseen.values()
    )
    for place, row in enumerate(rows):
        row["unseen"] = {
            "metrics": searched[place],
            "holdout": held_out[place],
            "markets": _by_market(markets, searched_markets[place], held_out_markets[place]),
        }


def basket_summary(best: Row, windows: SplitMarket) -> Row:
    """`basket` in a result: how the markets were combined, and the best bot's curve in brief."""
    bots, settings, curves = [Bot.checked(best["bot"])], windows.settings, {}
    for name, window in (("search", windows.search), ("holdout", windows.holdout)):
        if window is not None:
            growth = next(replay_on(bots, window, settings)).equity / settings.balance
            count = max(2, round(_CURVE_POINTS * len(window) / len(windows.whole.bars)))
            curves[name] = growth[np.linspace(0, len(window) - 1, count).astype(int)].tolist()
    return {"combine": settings.combine, "growth": curves}


def holding_the_market(windows: SplitMarket) -> dict[str, Any]:
    """`buy_and_hold` in a result."""

    def held(window: AnyWindow | None) -> Any:
        if window is None:
            return None
        return buy_and_hold(window.bars, bars_a_year(window, windows.settings))

    return {"search": held(windows.search), "holdout": held(windows.holdout)}
