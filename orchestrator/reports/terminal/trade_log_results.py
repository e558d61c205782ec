"""A trade-log grid's result for the terminal."""

from itertools import groupby
from typing import Any

from rich.cells import cell_len

from orchestrator.figures import LOG_FIGURES, figure_cells, headings, metric
from orchestrator.reports.terminal.draw import WIDTH, print_heading, print_paragraph, print_table
from orchestrator.reports.terminal.results import print_next_steps, print_summary, print_verdict
from orchestrator.runs.leaderboard import featured_row, role_of
from orchestrator.tradelogs.description import describe_combination, describe_value, flat_parameters

Row = dict[str, Any]

_FIGURES = headings(LOG_FIGURES)
_BASELINES = {
    "logged": "The log: every trade, left at its own exit price, at the same fee.",
    "last_price": "The log: every trade, left at its last price, at the same fee.",
}
_REMOVED_BY = {
    "min_trades": "took too few trades (--min-trades)",
    "limits": "missed another min_ limit, or have no value for the objective",
}


def print_trade_grid(result: dict[str, Any]) -> None:
    print_summary(result, "combinations")
    top = result["top"]
    if top:
        _print_leaderboards(result)
        print_heading(
            f"Combination {(best := featured_row(result))['bot_id']}, {role_of(best, result)}"
        )
        for line in describe_combination(best["parameters"]):
            print_paragraph(line, indent="  ")
    elif "choice" in result:
        return
    else:
        _print_figures([result["baseline"]], result)
        print_heading("No combination qualified")
        for reason, count in result["population"]["removed_by"].items():
            if count:
                print_paragraph(f"  {count:,} {_REMOVED_BY[reason]}")
    print_verdict(result)
    print_next_steps(result)


def _print_leaderboards(result: dict[str, Any]) -> None:
    top, baseline = result["top"], result["baseline"]
    if "band" in top[0]:
        _print_figures([baseline], result)
    else:
        _print_figures([*top, baseline], result)
    print_paragraph(_BASELINES[baseline["exits"]])
    for band, group in groupby(top, key=lambda row: row.get("band")):
        rows = list(group)
        for column, value in (band or {}).items():
            print_heading(f"{column}: {describe_value(value)}")
            _print_figures(rows, result)
        _print_parameters(rows)


def _print_figures(rows: list[Row], result: dict[str, Any]) -> None:
    baseline, objective = result["baseline"], result["objective"]
    has_holdout = baseline["holdout"] is not None
    extra = "win_rate" if objective in LOG_FIGURES else objective
    searched = [*_FIGURES, metric(extra).heading, "Target/stop/end"]
    lines = []
    for rank, row in enumerate(rows, 1):
        metrics = row["metrics"]
        names = ["", "The log"] if row is baseline else [str(rank), str(row["bot_id"])]
        score = metric(extra).text(metrics[extra])
        exits = "/".join(str(metrics[n]) for n in ("targets", "stops", "neither") if n in metrics)
        held_out = _figures(row["holdout"]) if has_holdout else []
        lines.append([*names, *_figures(metrics), score, exits, *held_out])
    groups = {2: "Search"} | ({2 + len(searched): "Holdout"} if has_holdout else {})
    print_table(["#", "Id", *searched, *(_FIGURES if has_holdout else ())], lines, groups=groups)


def _figures(metrics: Row) -> list[str]:
    return figure_cells(metrics, LOG_FIGURES)


def _print_parameters(top: list[Row]) -> None:
    """A line for each list and a column for each row, since the lists' names are long."""
    flat = [flat_parameters(row["parameters"]) for row in top]
    names = ["", *flat[0]]
    columns = [[f"#{rank}", *map(describe_value, row.values())] for rank, row in enumerate(flat, 1)]
    widest = max(cell_len(cell) for column in columns for cell in column)
    count = max(1, (WIDTH - max(map(cell_len, names))) // (widest + 2))
    for start in range(0, len(columns), count):
        headers, *lines = zip(names, *columns[start : start + count], strict=True)
        print()
        print_table(headers, lines, left=[""])
