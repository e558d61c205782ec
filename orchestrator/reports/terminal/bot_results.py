"""The result of a search or template grid, for the terminal."""

import shlex
from typing import Any

from rich.cells import cell_len

from orchestrator.bots.description import describe_bot
from orchestrator.bots.placeholders import describe_value
from orchestrator.figures import figure_cells, headings, metric
from orchestrator.reports.terminal.draw import WIDTH, print_heading, print_paragraph, print_table
from orchestrator.reports.terminal.markets import print_basket
from orchestrator.reports.terminal.results import (
    print_earlier_sources,
    print_next_steps,
    print_summary,
    print_verdict,
)
from orchestrator.reports.terminal.streams import plain
from orchestrator.runs.leaderboard import (
    ONE_CURVE,
    SOURCE_MEANS,
    account_of,
    describe_mishaps,
    featured_row,
    fitness_column,
    role_of,
)
from orchestrator.statistics.market_shares import ranked_markets

_FIGURES = headings()
_WARNED_OF = 11
_REMOVED_BY = {
    "ruined": "were ruined (--ruin)",
    "min_trades": "made too few trades (--min-trades)",
    "max_drawdown": "fell too far (--max-drawdown)",
    "max_liquidations": "were liquidated too often (--max-liquidations)",
    "min_profitable_cycles": "had too few profitable cycles (--min-profitable-cycles)",
    "overflow": "had figures too large to compute",
}


def print_bots(result: dict[str, Any]) -> None:
    print_summary(result, "bots")
    if not result["top"] and "choice" in result:
        return
    best = featured_row(result) if result["top"] else None
    if best:
        _print_leaderboard(result)
        if best.get("parameters"):
            print_parameters(result["top"])
        if "source" in best:
            _print_sources(result["top"])
        _print_featured(best, result)
        if "basket" in result:
            is_first = best["bot_id"] == result["top"][0]["bot_id"] and "choice" not in result
            print_basket(best, result["basket"]["growth"] if is_first else {})
    else:
        _print_removals(result["population"]["removed_by"])
    print_verdict(result)
    print_next_steps(result)
    if best:
        _print_commands(result, best)


def _print_commands(result: dict[str, Any], best: dict[str, Any]) -> None:
    run, bot = shlex.quote(result["run"]), f"--bot {best['bot_id']}"
    source = shlex.quote(f"{result['run']}:{best['bot_id']}")
    commands = [f"validate {run}" + f" {bot}" * ("choice" in result)]
    if "basket" in result:
        symbol = shlex.quote(ranked_markets(best["markets"])[0])
        commands += [f"replay {run} {bot} --symbol {symbol}", f"replay {run} {bot} --max-open 5"]
    commands += [
        f"signal {source} --data LATEST_BARS",
        f"export {source} --to freqtrade --out MyStrategy.py",
    ]
    for command in commands:
        print(plain(f"  orchestrator {command}"))


def _print_sources(top: list[dict[str, Any]]) -> None:
    print_heading("In their sources' search windows")
    rows = [
        [str(rank), row["source"], *figure_cells(row["source_metrics"] or {})]
        for rank, row in enumerate(top, 1)
    ]
    print_table(["#", "Source", *_FIGURES], rows, left=["Source"])
    if "account" in top[0]:
        print_paragraph(SOURCE_MEANS)
    print_earlier_sources(top)


def _print_leaderboard(result: dict[str, Any]) -> None:
    top, objective = result["top"], result["objective"]
    fitness = fitness_column(result)
    has_holdout = top[0]["holdout"] is not None
    searched = [fitness.heading, *_FIGURES] if fitness else [*_FIGURES, *headings(["win_rate"])]
    rows = []
    for rank, row in enumerate(top, 1):
        metrics, holdout = (account_of(row)[window] for window in ("metrics", "holdout"))
        cells = [*figure_cells(metrics), metric("win_rate").text(metrics["win_rate"])]
        if fitness:
            cells = [fitness.text(metrics["fitness_score"]), *figure_cells(metrics)]
        held_out = figure_cells(holdout) if has_holdout else []
        rows.append([str(rank), str(row["bot_id"]), *cells, *held_out])
    market = result["buy_and_hold"]
    cells = [*figure_cells(market["search"]), ""]
    if fitness:
        is_named = fitness == metric(objective)
        cells = [fitness.text(market["search"][objective]) if is_named else "", *cells[:-1]]
    rows.append(
        ["", "Buy & hold", *cells, *(figure_cells(market["holdout"]) if has_holdout else [])]
    )
    groups = {2: "Search"} | ({2 + len(searched): "Holdout"} if has_holdout else {})
    print_table(["#", "Bot", *searched, *(_FIGURES if has_holdout else ())], rows, groups=groups)
    if "account" in top[0]:
        print_paragraph(ONE_CURVE)


def _print_featured(row: dict[str, Any], result: dict[str, Any]) -> None:
    print_heading(f"Bot {row['bot_id']}, {role_of(row, result)}")
    for line in describe_bot(row["bot"]):
        print_paragraph(line, indent="  ")
    for each in {it["bot_id"]: it for it in [row, *result["top"]][:_WARNED_OF]}.values():
        if mishap := describe_mishaps(each):
            print_paragraph(f"Bot {each['bot_id']} {mishap}", indent="  ")


def _print_removals(removed_by: dict[str, int]) -> None:
    print_paragraph("No bot qualified. Each is counted under the first reason that removed it:")
    for reason, count in removed_by.items():
        if count:
            print_paragraph(f"  {count:,} {_REMOVED_BY[reason]}")


def print_parameters(top: list[dict[str, Any]]) -> None:
    """In as many tables as the width demands. A column too wide for any becomes a list."""
    print_heading("Parameters")
    ranks = ["#", *map(str, range(1, len(top) + 1))]
    room = WIDTH - len(ranks[-1])
    tables: list[list[list[str]]] = []
    for name in top[0]["parameters"]:
        column = [name, *(describe_value(row["parameters"][name]) for row in top)]
        if not tables or _width([*tables[-1], column]) > room:
            tables.append([])
        tables[-1].append(column)
    for index, columns in enumerate(tables):
        if index:
            print()
        if _width(columns) > room:
            for rank, cell in zip(ranks, columns[0], strict=True):
                print_paragraph(f"{rank}  {cell}")
        else:
            headers, *rows = zip(ranks, *columns, strict=True)
            print_table(headers, rows)


def _width(columns: list[list[str]]) -> int:
    return sum(2 + max(cell_len(plain(cell)) for cell in column) for column in columns)
