"""The parts of a trade-log grid's result."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from orchestrator.jobs.strategy_job import SHORTLIST, check_rows
from orchestrator.kernels.records import Array
from orchestrator.runs.results import Baseline, CombinationRow, Population, TradeMetrics
from orchestrator.tradelogs.backtest import Backtest
from orchestrator.tradelogs.log import TradeLog


def leaderboard(
    top: Array, size: int, search: Backtest, holdout: Backtest | None = None
) -> tuple[list[CombinationRow], list[CombinationRow]]:
    """The best `size` of each band, band by band; and the best of all, whatever `size` is."""
    by_band = np.argsort(top["group"], kind="stable") if len(top) else np.empty(0, np.int64)
    bands = top["group"][by_band] if len(top) else by_band
    shown = by_band[np.arange(len(top)) - np.searchsorted(bands, bands) < size].tolist()
    best = list(range(min(len(top), SHORTLIST)))
    wanted = sorted({*shown, *best})
    rows = dict(zip(wanted, _confirm(top[wanted], search, holdout), strict=True))
    return [rows[place] for place in shown], [rows[place] for place in best]


def _confirm(top: Array, search: Backtest, holdout: Backtest | None) -> list[CombinationRow]:
    rows, grid = scored_rows(np.ascontiguousarray(top["id"]), search, holdout), search.grid
    check_rows(top, rows, "combination")
    if grid.band is not None:
        trade_filter = grid.filters[grid.band]
        for row, found in zip(rows, top, strict=True):
            row["band"] = {trade_filter.column: trade_filter.values[found["group"]]}
    return rows


def scored_rows(
    ids: Array, search: Backtest, holdout: Backtest | None = None
) -> list[CombinationRow]:
    """Each combination is simulated on this CPU, trade by trade."""
    searched, held_out = search.score(ids), holdout.score(ids) if holdout else None
    return [
        {
            "bot_id": bot_id,
            "parameters": search.grid.parameters(bot_id),
            "metrics": searched.row(place),
            "holdout": held_out.row(place) if held_out else None,
        }
        for place, bot_id in enumerate(ids.tolist())
    ]


def baseline(backtest: Backtest, log: TradeLog, searched: int) -> Baseline:
    """Every trade, left as the log has it, at the same fee."""

    def metrics(trades: slice) -> TradeMetrics:
        row = backtest.score_returns(log.own_returns[trades]).row(0)
        return cast(
            TradeMetrics, {k: v for k, v in row.items() if k in TradeMetrics.__annotations__}
        )

    return {
        "exits": "last_price" if np.isnan(log.exit).all() else "logged",
        "metrics": metrics(slice(searched)),
        "holdout": metrics(slice(searched, None)) if searched < len(log) else None,
    }


def describe_population(totals: Mapping[str, Sequence[int]]) -> Population:
    evaluated, too_few = totals["evaluated"][0], totals["too_few"][0]
    qualified = sum(totals["histogram"])
    return {
        "qualified": qualified,
        "removed_by": {"min_trades": too_few, "limits": evaluated - qualified - too_few},
        "profitable": totals["profitable"][0],
    }
