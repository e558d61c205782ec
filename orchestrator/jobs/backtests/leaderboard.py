"""Leaderboard rows. Each bot is written out, and backtested again from that text on this CPU."""

from collections.abc import Sequence
from typing import Any

from orchestrator.bots.definition import Bot
from orchestrator.engine.replay import score_bots
from orchestrator.engine.split_market import SplitMarket
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.errors import RunError
from orchestrator.jobs.strategy_job import Row
from orchestrator.kernels.records import Array
from orchestrator.statistics.curves import buy_and_hold


def confirmed_rows(
    top: Array, bots: Sequence[Bot], survivals: Sequence[int], windows: SplitMarket
) -> list[Row]:
    """`bots` are those of the rows of `top`, and `survivals` their generations as parents."""
    searched = score_bots(bots, windows.search, windows.settings)
    for (bot_id, score, key), metrics in zip(top[["id", "score", "key"]], searched, strict=True):
        if (metrics["fitness_score"], metrics["trades_hash"]) != (score, f"{key:016x}"):
            raise RunError(
                f"bot {bot_id} scored {score} on a worker but {metrics['fitness_score']} on "
                "this CPU, so the result cannot be trusted; check the workers with "
                "`orchestrator devices`, and run the search again"
            )
    held_out: Sequence[Row | None] = [None] * len(bots)
    if windows.holdout is not None:
        held_out = score_bots(bots, windows.holdout, windows.settings)
    return [
        {
            "bot_id": bot_id,
            "bot": bot.written(),
            "metrics": metrics | {"generation_survived": survived},
            "holdout": holdout and holdout | {"generation_survived": survived},
        }
        for bot_id, bot, survived, metrics, holdout in zip(
            top["id"].tolist(), bots, survivals, searched, held_out, strict=True
        )
    ]


def holding_the_market(windows: SplitMarket) -> dict[str, Any]:
    """`buy_and_hold` in a result."""

    def held(window: Window | None) -> Any:
        if window is None:
            return None
        return buy_and_hold(window.bars, bars_a_year(window, windows.settings))

    return {"search": held(windows.search), "holdout": held(windows.holdout)}
