"""The leaderboard of a run of bots, and what it shares with that of a trade log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.bots.placeholders import describe_value
from orchestrator.figures import BOT_FIGURES, CURVE_FIGURES, Metric, metric
from orchestrator.reports.blocks import Block, Cell, Column, Panel, Section, Table, Text
from orchestrator.reports.views.bot import stored_blocks
from orchestrator.reports.views.cells import HOLDING, metric_columns, value_cell, words
from orchestrator.runs.leaderboard import account_of, describe_mishaps, featured_row
from orchestrator.runs.results import (
    BotResult,
    BotRow,
    Row,
    RowT,
    StrategyResult,
)
from orchestrator.statistics.verdict_json import Finalist
from orchestrator.statistics.verdict_text import describe_p

_WARNED_OF = 10
_MARKETS = "Markets"
_ONE_CURVE = (
    f"What stands under {_MARKETS} is combined from the markets' own figures. The others are of "
    "one curve, the mean of the markets' accounts."
)


def leading_rows(result: StrategyResult[RowT], most: int | None = None) -> list[RowT]:
    """With those that the verdict confirms further down."""
    return [*result["top"][:most], *(() if "choice" in result else result.get("confirmed", ()))]


def leaderboard_section(
    result: BotResult,
    objective: Metric,
    rows: Sequence[BotRow],
    details: Mapping[int, Sequence[Block]] | None = None,
) -> Section:
    """`details` fill a panel for each row, by id. Without them, the featured row alone has one."""
    featured = featured_row(result)
    finalists = {it["bot_id"]: rank for rank, it in enumerate(_finalists(result), 1)}
    ranks = {it["bot_id"]: rank for rank, it in enumerate(rows, 1)} | finalists
    shown = details or {featured["bot_id"]: stored_blocks(featured, result)}
    panels = []
    for row in (it for it in rows if it["bot_id"] in shown):
        bot_id = row["bot_id"]
        is_featured, about = bot_id == featured["bot_id"], [f"rank {ranks[bot_id]}"]
        about += [role_of(row, result)] * is_featured
        blocks = [*_mishaps(row, "This bot"), *shown[bot_id]]
        panels.append(
            Panel(f"bot-{bot_id}", f"Bot {bot_id}", ", ".join(about), blocks, is_featured)
        )
    columns = [
        words("#", (ranks[row["bot_id"]] for row in rows)),
        words("Bot", (row["bot_id"] for row in rows), HOLDING),
        *_figure_columns(result, objective, rows),
        *_origin_columns(rows),
    ]
    caption = ranking_caption(result, rows)
    caption += f" {_ONE_CURVE}" * ("account" in rows[0])
    hint = ranking_hint(result, "bot")
    table = Table(columns, "", caption, hint=hint, names=2, panels=panels, sortable=True)
    others = [row for row in rows[:_WARNED_OF] if row["bot_id"] != featured["bot_id"]]
    cautions = [text for row in others for text in _mishaps(row, f"Bot {row['bot_id']}")]
    return Section("Leaderboard", [table, *cautions, *panels])


def sort_key(result: StrategyResult[RowT]) -> str | None:
    """The figure that `--sort` put the rows in the order of, unless it is the fitness."""
    sort = result["choice"]["sort"] if "choice" in result else None
    key = sort.removeprefix("-") if sort else None
    return None if key == "fitness_score" else key


def role_of(row: Row, result: StrategyResult[RowT]) -> str:
    """Why it is the featured row."""
    if any(
        it["confirmed"] and it["bot_id"] == row["bot_id"] for it in result["verdict"]["finalists"]
    ):
        return "which the verdict confirms"
    return "the first of these" if "choice" in result else "the best in the search"


def ranking_caption(result: StrategyResult[RowT], rows: Sequence[Row]) -> str:
    key = sort_key(result)
    name = metric(key or result["objective"]).name
    if "basket" in result and key != "bot_id":
        name = f"the markets' {'combined' if key else result['basket']['combine']} {name}"
    caption = f"Ranked by {name} in the search"
    caption += "; the holdout never changes the order." if rows and rows[0]["holdout"] else "."
    if len(rows) < len(result["top"]):
        caption += f" These are {len(rows):,} of the {len(result['top']):,} in leaderboard.parquet."
    return caption


def ranking_hint(result: StrategyResult[RowT], noun: str) -> str:
    hint, finalists = (
        f"Choose a row to see that {noun} below, or a heading to sort.",
        _finalists(result),
    )
    if all(row["p_value"] is None for row in finalists):
        return hint
    return (
        f"Only the best {len(finalists)} are finalists, tested on the holdout: p is the chance of "
        f"so good a result by luck, allowing for their number"
        f"{' and for earlier looks' * bool(result['verdict']['looks'])}. {hint}"
    )


def p_columns(result: StrategyResult[RowT], rows: Sequence[Row]) -> list[Column]:
    """One, if any finalist could be tested."""
    tested = {
        row["bot_id"]: Cell(
            describe_p(row["p_value_overall"] or row["p_value"]).lstrip("p ="),
            "gain" if row["confirmed"] else "",
        )
        for row in _finalists(result)
        if row["p_value"] is not None
    }
    cells: list[str | Cell] = [tested.get(row["bot_id"], "") for row in rows]
    return [Column("p", cells, "Holdout", is_low_better=True, spare=1)] * bool(tested)


def _finalists(result: StrategyResult[RowT]) -> list[Finalist]:
    """The verdict is not on rows that were chosen afterwards."""
    return [] if "choice" in result else result["verdict"]["finalists"]


def _figure_columns(result: BotResult, objective: Metric, rows: Sequence[BotRow]) -> list[Column]:
    accounts, held = [account_of(row) for row in rows], result["buy_and_hold"]
    searched = [account["metrics"] for account in accounts]
    columns = _ranking_columns(result, objective, rows)
    columns += metric_columns(searched, BOT_FIGURES, "Search", held["search"])
    if sort_key(result) != "win_rate":
        columns += metric_columns(searched, ["win_rate"], "Search", spare=2)
    if rows[0]["holdout"] is not None:
        held_out = [account["holdout"] for account in accounts]
        columns += metric_columns(held_out, BOT_FIGURES, "Holdout", held["holdout"])
    return columns + p_columns(result, rows)


def _ranking_columns(result: BotResult, objective: Metric, rows: Sequence[BotRow]) -> list[Column]:
    """What the rows are in the order of, where the usual columns do not show it."""
    ranked, key, is_combined = (
        [row["metrics"] for row in rows],
        result["objective"],
        "account" in rows[0],
    )
    # The rows of an earlier release's basket have no account, and show the markets' means.
    is_mean = "basket" not in result or result["basket"]["combine"] == "mean"
    group, held = (_MARKETS, None) if is_combined else ("Search", result["buy_and_hold"]["search"])
    shown = ["bot_id", *(() if is_combined else BOT_FIGURES)]
    columns = []
    if is_combined or not is_mean or key not in CURVE_FIGURES + BOT_FIGURES:
        scores = [value_cell(objective, metrics["fitness_score"]) for metrics in ranked]
        columns.append(Column("Fitness", scores, group))
    elif key not in shown:
        columns += metric_columns(ranked, [key], group, held)
        shown.append(key)
    if (sort := sort_key(result)) and sort not in shown:
        spare = [replace(column, spare=1) for column in columns]
        return metric_columns(ranked, [sort], group, held) + spare
    return columns


def _origin_columns(rows: Sequence[BotRow]) -> list[Column]:
    columns = [
        Column(name, [describe_value(row["parameters"][name]) for row in rows], "Parameters")
        for name in rows[0].get("parameters", ())
    ]
    if "source" in rows[0]:
        columns.append(words("Source", (row["source"] for row in rows), spare=3))
    return columns


def _mishaps(row: BotRow, name: str) -> list[Block]:
    mishaps = describe_mishaps(row)
    return [Text(f"{name} {mishaps}", "caution")] * bool(mishaps)
