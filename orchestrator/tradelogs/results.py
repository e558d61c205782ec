"""The parts of a trade-log grid's result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.errors import RunError
from orchestrator.jobs.strategy_job import SHORTLIST
from orchestrator.kernels.records import Array
from orchestrator.tradelogs.backtest import Backtest
from orchestrator.tradelogs.log import TradeLog

Row = dict[str, Any]

_OF_LADDERS = ("targets", "stops", "neither", "trades_hash")


def leaderboard(
    top: Array, size: int, search: Backtest, holdout: Backtest | None = None
) -> tuple[list[Row], list[Row]]:
    """The best `size` of each band, band by band; and the best of all, whatever `size` is."""
    by_band = np.argsort(top["group"], kind="stable") if len(top) else np.empty(0, np.int64)
    bands = top["group"][by_band] if len(top) else by_band
    shown = by_band[np.arange(len(top)) - np.searchsorted(bands, bands) < size].tolist()
    best = list(range(min(len(top), SHORTLIST)))
    wanted = sorted({*shown, *best})
    rows = dict(zip(wanted, _confirm(top[wanted], search, holdout), strict=True))
    return [rows[place] for place in shown], [rows[place] for place in best]


def _confirm(top: Array, search: Backtest, holdout: Backtest | None) -> list[Row]:
    rows, grid = scored_rows(np.ascontiguousarray(top["id"]), search, holdout), search.grid
    for row, (score, key, group) in zip(
        rows, top[["score", "key", "group"]] if rows else (), strict=True
    ):
        metrics = row["metrics"]
        if (metrics["fitness_score"], metrics["trades_hash"]) != (score, f"{key:016x}"):
            raise RunError(
                f"combination {row['bot_id']} scored {score} on a worker but "
                f"{metrics['fitness_score']} on this CPU, or took other trades, so the result "
                "cannot be trusted; check the workers with `orchestrator devices`, and run it again"
            )
        if grid.band is not None:
            trade_filter = grid.filters[grid.band]
            row["band"] = {trade_filter.column: trade_filter.values[group]}
    return rows


def scored_rows(ids: Array, search: Backtest, holdout: Backtest | None = None) -> list[Row]:
    """Each combination is simulated on this CPU, trade by trade."""
    searched, held_out = search.score(ids), holdout and holdout.score(ids)
    return [
        {
            "bot_id": bot_id,
            "parameters": search.grid.parameters(bot_id),
            "metrics": searched.row(place),
            "holdout": held_out and held_out.row(place),
        }
        for place, bot_id in enumerate(ids.tolist())
    ]


def baseline(backtest: Backtest, log: TradeLog, searched: int) -> dict[str, Any]:
    """Every trade, left as the log has it, at the same fee."""

    def metrics(trades: slice) -> Row:
        row = backtest.score_returns(log.own_returns[trades]).row(0)
        return {name: value for name, value in row.items() if name not in _OF_LADDERS}

    return {
        "exits": "last_price" if np.isnan(log.exit).all() else "logged",
        "metrics": metrics(slice(searched)),
        "holdout": metrics(slice(searched, None)) if searched < len(log) else None,
    }


def describe_population(totals: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    evaluated, too_few = totals["evaluated"][0], totals["too_few"][0]
    qualified = sum(totals["histogram"])
    return {
        "evaluated": evaluated,
        "qualified": qualified,
        "removed_by": {"min_trades": too_few, "limits": evaluated - qualified - too_few},
        "profitable": totals["profitable"][0],
    }
