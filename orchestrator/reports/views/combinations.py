"""The leaderboard of a trade-log grid, with a panel for each combination."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.figures import LOG_FIGURES
from orchestrator.reports.blocks import Block, Column, Lines, Only, Section, SideBySide, Table
from orchestrator.reports.views.cells import Metrics, metric_columns, metric_rows, words
from orchestrator.reports.views.ranking import (
    p_columns,
    ranked_section,
    ranks_of,
    sort_key,
)
from orchestrator.runs.leaderboard import featured_row
from orchestrator.runs.results import Combination, CombinationRow, TradeGridResult
from orchestrator.tradelogs.description import describe_combination, describe_value, flat_parameters

_EXITS = ("targets", "stops", "neither")
_ALL_FIGURES = (*LOG_FIGURES, "win_rate", "profit_factor", "t_statistic", *_EXITS)
_BASELINES = {"logged": "its own exit price", "last_price": "its last price"}


def rows_by_merit(result: TradeGridResult) -> list[CombinationRow]:
    """Every band's leaders come before any runner-up."""
    ranks = ranks_of(result)
    return sorted(
        result["top"],
        key=lambda row: (ranks[row["bot_id"]], -(row["metrics"]["fitness_score"] or 0)),
    )


def combinations_section(
    result: TradeGridResult,
    rows: Sequence[CombinationRow],
    charts: Mapping[int, Sequence[Block]] | None = None,
) -> Section:
    """`charts` are by id, for each row. Without them, only the featured row has a panel."""
    shown = charts or ({featured_row(result)["bot_id"]: ()} if rows else {})
    details = {
        it["bot_id"]: _details(it, shown[it["bot_id"]]) for it in rows if it["bot_id"] in shown
    }
    bands = list(rows[0].get("band", ())) if rows else []
    columns = [
        words("Id", (row["bot_id"] for row in rows), "The log"),
        *(words(name, (_band_of(row, name) for row in rows)) for name in bands),
        *_figure_columns(result, rows),
        *_parameter_columns(rows, bands),
    ]
    caption = (
        f"Sum and mean are of the trades' returns. The log is every trade, left at "
        f"{_BASELINES[result['baseline']['exits']]}, at the same fee."
    )
    return ranked_section(result, "combination", rows, columns, caption, details)


def _band_of(row: CombinationRow, column: str) -> str:
    """A row that only the verdict names has no `band`, but its filter says the same."""
    return describe_value(next(iter(row["parameters"]["filters"][column].values())))


def combination_rules(parameters: Combination) -> Lines:
    return Lines("Rules", describe_combination(parameters))


def combination_figures(windows: Mapping[str, Metrics]) -> Table:
    return Table(metric_rows(windows, _ALL_FIGURES))


def _figure_columns(result: TradeGridResult, rows: Sequence[CombinationRow]) -> list[Column]:
    baseline, ranked_by = result["baseline"], sort_key(result) or result["objective"]
    keys = [*LOG_FIGURES, "win_rate" if ranked_by in (*LOG_FIGURES, "bot_id") else ranked_by]
    searched: list[Metrics] = [row["metrics"] for row in rows]
    exits = ["/".join(f"{metrics[key]}" for key in _EXITS) for metrics in searched]
    columns = metric_columns(searched, keys, "Search", baseline["metrics"])
    columns.append(Column("Target/stop/end", exits, "Search", spare=2))
    if baseline["holdout"] is not None:
        held_out = [row["holdout"] for row in rows]
        *usual, extra = metric_columns(held_out, keys, "Holdout", baseline["holdout"])
        columns += [*usual, replace(extra, spare=3)]
    return columns + p_columns(result, rows)


def _parameter_columns(rows: Sequence[CombinationRow], bands: Sequence[str]) -> list[Column]:
    flat = [flat_parameters(row["parameters"]) for row in rows]
    return [
        Column(name, [describe_value(each[name]) for each in flat], "Where they differ")
        for name in (flat[0] if flat else ())
        if any(each[name] != flat[0][name] for each in flat)
        and name.rpartition(" ")[0] not in bands
    ]


def _details(row: CombinationRow, charts: Sequence[Block]) -> list[Block]:
    windows = {"Search": row["metrics"]} | ({"Holdout": row["holdout"]} if row["holdout"] else {})
    rules = combination_rules(row["parameters"])
    figures = Only("page", [combination_figures(windows)])
    if charts:
        return [SideBySide([[rules, figures], charts], aside=True)]
    return [SideBySide([[rules], [figures]])]
