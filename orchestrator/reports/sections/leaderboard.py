"""The leaderboard of a bot search or a template grid, with a panel for each bot."""

from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.bots.definition import Bot
from orchestrator.bots.placeholders import describe_value
from orchestrator.engine.basket import Basket
from orchestrator.engine.basket_replay import BasketReplay, replay_on
from orchestrator.figures import metric
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.reports.blocks import Block, Cell, Columns, Panel, Section, Table, Text
from orchestrator.reports.sections.baskets import basket_view, trades_by_market
from orchestrator.reports.sections.bot import bot_view, rules_and_figures
from orchestrator.reports.sections.trades import price_layers
from orchestrator.reports.typography import (
    FIGURES,
    figure_cells,
    metric_cell,
)
from orchestrator.statistics.verdict_text import describe_p

LISTED = 100
CHARTED = 20


def leaderboard_section(result: dict[str, Any], job: BotJob) -> Section:
    rows = result["top"][:LISTED]
    charted = _charted_blocks(rows[:CHARTED], job)
    panels = []
    for rank, row in enumerate(rows, 1):
        blocks = charted[rank - 1] if rank <= len(charted) else _plain_blocks(row)
        if rank > len(charted):
            note = f"Only the first {CHARTED} have charts here. With the run's folder as RUN:"
            more = f"orchestrator replay RUN --bot {row['bot_id']} --html bot.html"
            blocks += [Text(note, "note"), Text(more, "command")]
        about = [f"rank {rank}", *_parameters(row)]
        name = f"Bot {row['bot_id']}"
        panels.append(Panel(f"bot-{row['bot_id']}", name, " · ".join(about), blocks, rank == 1))
    return Section("Leaderboard", [_table(result, rows, panels), *panels])


def ranking_caption(result: dict[str, Any], noun: str) -> str:
    combined = f"the markets' {result['basket']['combine']} " if "basket" in result else ""
    caption = f"Ranked by {combined}{metric(result['objective']).name} in the search"
    caption += "; the holdout never changes the order." if result["top"][0]["holdout"] else "."
    if len(result["top"]) > LISTED:
        caption += f" These are {LISTED} of the {len(result['top']):,} in leaderboard.parquet."
    if any(row["p_value"] is not None for row in result["verdict"]["finalists"]):
        caption += (
            f" Only the best {len(result['verdict']['finalists'])} are finalists, tested on the"
            f" holdout: p is the chance of so good a result by luck, allowing for their number."
        )
    return f"{caption} Choose a row to see that {noun} below."


def p_values(result: dict[str, Any]) -> dict[int, Cell]:
    """By id, for the finalists that could be tested."""
    return {
        row["bot_id"]: Cell(
            describe_p(row["p_value"]).lstrip("p ="), "gain" if row["confirmed"] else ""
        )
        for row in result["verdict"]["finalists"]
        if row["p_value"] is not None
    }


def _table(result: dict[str, Any], rows: list[dict[str, Any]], panels: list[Panel]) -> Table:
    objective = result["objective"]
    has_score = objective not in ("sharpe_ratio", "total_return")
    has_score |= result.get("basket", {}).get("combine", "mean") != "mean"
    has_holdout, tested = rows[0]["holdout"] is not None, p_values(result)

    def cells(search: Mapping[str, Any], holdout: Any, bot_id: int | None) -> list[str | Cell]:
        fitness = [
            metric_cell(objective, search.get("fitness_score")) if bot_id is not None else ""
        ] * has_score
        chance = [tested.get(bot_id, "") if bot_id is not None else ""] * bool(tested)
        return [
            *fitness,
            *figure_cells(search),
            *(figure_cells(holdout) if holdout else ()),
            *chance,
        ]

    searched = ["Fitness"] * has_score + [*FIGURES]
    headers = ["#", "Bot", *searched, *FIGURES * has_holdout, *["p"] * bool(tested)]
    groups = {2: "Search"} | ({2 + len(searched): "Holdout"} if has_holdout else {})
    names = list(rows[0].get("parameters", ()))
    groups |= {len(headers): "Parameters"} if names else {}
    body = [
        [
            str(rank),
            str(row["bot_id"]),
            *cells(row["metrics"], row["holdout"], row["bot_id"]),
            *(describe_value(row["parameters"][name]) for name in names),
        ]
        for rank, row in enumerate(rows, 1)
    ]
    market = result["buy_and_hold"]
    footer = ["", "Buy and hold", *cells(market["search"], market["holdout"], None)]
    return Table(
        [*headers, *names],
        body,
        caption=ranking_caption(result, "bot"),
        words=2,
        groups=groups,
        footer=footer + [""] * len(names),
        panels=panels,
        minor=[place for place, name in enumerate(headers) if name in ("Drawdown", "Trades", "p")],
    )


def _parameters(row: dict[str, Any]) -> list[str]:
    return [f"{name} {describe_value(value)}" for name, value in row.get("parameters", {}).items()]


def _charted_blocks(rows: list[dict[str, Any]], job: BotJob) -> list[list[Block]]:
    bots = [Bot.checked(row["bot"]) for row in rows]
    names = ["Search", "Holdout"] if job.has_holdout else ["Search"]
    replays: dict[str, Iterator[Any]] = {
        name: replay_on(bots, job.window(name.lower()), job.settings) for name in names
    }
    if isinstance(job.market, Basket):
        return [_basket_blocks(row, {n: next(replays[n]) for n in names}, rows) for row in rows]
    prices = price_layers(job.traded_bars, job.search_bars)
    return [
        [bot_view({n: next(replays[n]) for n in names}, prices, str(row["bot_id"]), len(rows))]
        for row in rows
    ]


def _basket_blocks(
    row: dict[str, Any], replays: dict[str, BasketReplay], rows: list[dict[str, Any]]
) -> list[Block]:
    blocks, command = (
        basket_view(replays, row, str(row["bot_id"]), len(rows)),
        f"orchestrator replay RUN --bot {row['bot_id']}",
    )
    if row is rows[0]:
        return blocks + trades_by_market(replays, command)
    note = Text("For this bot's trades on each market, with the run's folder as RUN:", "note")
    return [*blocks, note, Text(f"{command} --html bot.html", "command")]


def _plain_blocks(row: dict[str, Any]) -> list[Block]:
    windows = {"Search": row["metrics"]} | ({"Holdout": row["holdout"]} if row["holdout"] else {})
    return [Columns([[block] for block in rules_and_figures(row["bot"], windows)])]
