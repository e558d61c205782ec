"""The leaderboard of a bot search or a template grid, with a panel for each bot."""

from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.bots.definition import Bot
from orchestrator.bots.placeholders import describe_value
from orchestrator.engine.replay import Replay
from orchestrator.engine.replayer import replay_each
from orchestrator.errors import InputError
from orchestrator.exports.targets import TARGETS, origin_in, write_strategy
from orchestrator.figures import metric, sentence_case
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.reports.blocks import (
    Attachment,
    Block,
    Cell,
    Columns,
    Downloads,
    Folded,
    Panel,
    Section,
    Table,
    Text,
)
from orchestrator.reports.charts import Layer
from orchestrator.reports.views.cells import (
    FIGURES,
    figure_cells,
    metric_cell,
)
from orchestrator.reports.views.markets import basket_view, trades_by_market
from orchestrator.reports.views.replay import bot_view, curve_table, rules_and_trades
from orchestrator.reports.views.trades import price_layers, trades_table
from orchestrator.runs.leaderboard import (
    ONE_CURVE,
    account_of,
    describe_mishaps,
    featured_row,
    fitness_column,
    role_of,
)
from orchestrator.statistics.verdict_text import describe_p
from orchestrator.text import counted

LISTED = 100
CHARTED = 20
_LISTED_TRADES_A_PAGE = 2400
_REPLAYED = (
    "These figures come from a replay, and so are today's, with returns on equity. The "
    "leaderboard's, and any table's by market, are an earlier release's."
)


def leaderboard_section(result: dict[str, Any], job: BotJob) -> Section:
    rows, featured = [*result["top"][:LISTED], *result.get("confirmed", ())], featured_row(result)
    ranks = {row["bot_id"]: rank for rank, row in enumerate(result["verdict"]["finalists"], 1)}
    charted = _charted_blocks(rows[:CHARTED], job)
    panels = []
    for rank, row in enumerate(rows, 1):
        blocks = charted[rank - 1] if rank <= len(charted) else _plain_blocks(row, result)
        if rank > len(charted):
            note = f"Only the first {CHARTED} have charts here. With the run's folder as RUN:"
            more = f"orchestrator replay RUN --bot {row['bot_id']} --html bot.html"
            blocks += [Text(note, "note"), Text(more, "command")]
        else:
            blocks += _export_blocks(row, result, job)
            if "earlier_release" in result:
                blocks.insert(0, Text(_REPLAYED, "caution"))
        if mishaps := describe_mishaps(row):
            blocks.insert(0, Text(f"This bot {mishaps}", "caution"))
        is_featured = row["bot_id"] == featured["bot_id"]
        about = [
            f"rank {ranks.get(row['bot_id'], rank)}",
            *[role_of(row, result)] * is_featured,
            *_parameters(row),
        ]
        name = f"Bot {row['bot_id']}"
        panels.append(Panel(f"bot-{row['bot_id']}", name, " · ".join(about), blocks, is_featured))
    return Section("Leaderboard", [_table(result, rows, panels), *panels])


def _export_blocks(row: dict[str, Any], result: dict[str, Any], job: BotJob) -> list[Block]:
    bot_id, files, refusals = row["bot_id"], [], list[Block]()
    origin = origin_in(job, result, bot_id, f"bot {bot_id}, saved from its run's report")
    for name, target in TARGETS.items():
        try:
            code = write_strategy(Bot.checked(row["bot"]), origin, name, f"Bot{bot_id}")
            files.append(
                Attachment(f"Save for {target.title}", f"Bot{bot_id}{target.suffix}", code)
            )
        except InputError as error:
            refusals.append(Text(f"{sentence_case(str(error))}.", "note"))
    return [*[Downloads(files)] * bool(files), *refusals]


def ranking_caption(result: dict[str, Any], noun: str) -> str:
    combined = f"the markets' {result['basket']['combine']} " if "basket" in result else ""
    caption = f"Ranked by {combined}{metric(result['objective']).name} in the search"
    caption += "; the holdout never changes the order." if result["top"][0]["holdout"] else "."
    caption += f" {ONE_CURVE}" * ("account" in result["top"][0])
    if len(result["top"]) > LISTED:
        caption += f" These are {LISTED} of the {len(result['top']):,} in leaderboard.parquet."
    if any(row["p_value"] is not None for row in result["verdict"]["finalists"]):
        caption += (
            f" Only the best {len(result['verdict']['finalists'])} are finalists, tested on the"
            f" holdout: p is the chance of so good a result by luck, allowing for their number"
            f"{' and for earlier looks' * bool(result['verdict'].get('looks'))}."
        )
    return f"{caption} Choose a row to see that {noun} below, or a heading to sort."


def p_values(result: dict[str, Any]) -> dict[int, Cell]:
    """By id, for the finalists that could be tested."""
    return {
        row["bot_id"]: Cell(
            describe_p(row.get("p_value_overall") or row["p_value"]).lstrip("p ="),
            "gain" if row["confirmed"] else "",
        )
        for row in result["verdict"]["finalists"]
        if row["p_value"] is not None
    }


def _table(result: dict[str, Any], rows: list[dict[str, Any]], panels: list[Panel]) -> Table:
    objective = result["objective"]
    fitness = fitness_column(result)
    has_holdout, tested = rows[0]["holdout"] is not None, p_values(result)

    def cells(search: Mapping[str, Any], holdout: Any, bot_id: int | None) -> list[str | Cell]:
        score = search.get(objective if bot_id is None else "fitness_score")
        is_blank = bot_id is None and fitness != metric(objective)
        chance = [tested.get(bot_id, "") if bot_id is not None else ""] * bool(tested)
        return [
            *["" if is_blank else metric_cell(objective, score)] * bool(fitness),
            *figure_cells(search),
            *(figure_cells(holdout) if holdout else ()),
            *chance,
        ]

    searched = [fitness.heading, *FIGURES] if fitness else [*FIGURES]
    headers = ["#", "Bot", *searched, *FIGURES * has_holdout, *["p"] * bool(tested)]
    groups = {2: "Search"} | ({2 + len(searched): "Holdout"} if has_holdout else {})
    names = list(rows[0].get("parameters", ()))
    groups |= {len(headers): "Parameters"} if names else {}
    body = [
        [
            panel.subtitle.split()[1],
            str(row["bot_id"]),
            *cells(account_of(row)["metrics"], account_of(row)["holdout"], row["bot_id"]),
            *(describe_value(row["parameters"][name]) for name in names),
        ]
        for row, panel in zip(rows, panels, strict=True)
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
        sortable=True,
    )


def _parameters(row: dict[str, Any]) -> list[str]:
    return [f"{name} {describe_value(value)}" for name, value in row.get("parameters", {}).items()]


def _charted_blocks(rows: list[dict[str, Any]], job: BotJob) -> list[list[Block]]:
    bots = [Bot.checked(row["bot"]) for row in rows]
    names = ["Search", "Holdout"] if job.has_holdout else ["Search"]
    replays: dict[str, Iterator[Any]] = {
        name: replay_each(bots, job.window(name.lower()), job.settings) for name in names
    }
    if job.universe.is_basket:
        return [_basket_blocks(row, {n: next(replays[n]) for n in names}, rows) for row in rows]
    prices = price_layers(job.traded_bars, job.search_bars)
    return [
        _market_blocks(
            {name: next(replays[name]) for name in names}, prices, row["bot_id"], len(rows)
        )
        for row in rows
    ]


def _market_blocks(
    replays: dict[str, Replay], prices: list[Layer], bot_id: int, bots: int
) -> list[Block]:
    most, link = _LISTED_TRADES_A_PAGE // (bots * len(replays)), str(bot_id)
    lists = [
        Folded(
            f"{counted(len(each.positions), 'trade')} in the {name.lower()}",
            [trades_table(each, most, link)],
        )
        for name, each in replays.items()
        if len(each.positions)
    ]
    return [bot_view(replays, prices, link, bots), *lists]


def _basket_blocks(
    row: dict[str, Any], replays: dict[str, Replay], rows: list[dict[str, Any]]
) -> list[Block]:
    blocks, command = (
        basket_view(replays, row, str(row["bot_id"]), len(rows)),
        f"orchestrator replay RUN --bot {row['bot_id']}",
    )
    if row is rows[0]:
        return blocks + trades_by_market(replays, command)
    note = Text("For this bot's trades on each market, with the run's folder as RUN:", "note")
    return [*blocks, note, Text(f"{command} --html bot.html", "command")]


def _plain_blocks(row: dict[str, Any], result: dict[str, Any]) -> list[Block]:
    metrics, holdout = (account_of(row)[window] for window in ("metrics", "holdout"))
    windows = {"Search": metrics} | ({"Holdout": holdout} if holdout else {})
    holding = {name: result["buy_and_hold"][name.lower()] for name in windows}
    note = "The bot's are the means of its markets' figures, with the worst market's drawdown."
    return [
        curve_table(windows, holding, note=note * ("basket" in result and "account" not in row)),
        Columns([[block] for block in rules_and_trades(row["bot"], windows)]),
    ]
