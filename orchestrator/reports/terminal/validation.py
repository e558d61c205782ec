"""A validation for the terminal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from orchestrator.figures import figure, figure_cells, headings, percent
from orchestrator.reports.terminal.draw import print_heading, print_paragraph, print_table
from orchestrator.reports.terminal.results import (
    print_report_path,
    print_synthetic_notice,
)
from orchestrator.runs.folder import RunFolder
from orchestrator.validation.validation_json import (
    FinalistChecks,
    Stresses,
    Validation,
    WalkForward,
    stretches_of,
)

_TITLES = {
    "walk_forward": "Walk-forward",
    "permutation": "Permutation test",
    "overfitting": "Overfitting",
}
_ROWS: dict[str, Callable[[Stresses], str]] = {
    "Sharpe as found": lambda s: figure(s["as_found"]["sharpe_ratio"]),
    "  with doubled costs": lambda s: figure(s["doubled_costs"]["sharpe_ratio"]),
    "  with signals a bar late": lambda s: figure(s["late_entry"]["sharpe_ratio"]),
    "  if targets must be traded through": lambda s: figure(s["trade_through"]["sharpe_ratio"]),
    "  of the median neighbour": lambda s: figure(s["neighbours"]["median_sharpe"]),
    "  of the worst neighbour": lambda s: figure(s["neighbours"]["worst_sharpe"]),
    "Neighbours that gain": lambda s: percent(s["neighbours"]["profitable_share"], digits=0),
    "Return as found": lambda s: percent(s["as_found"]["total_return"], signed=True),
    "  resampled return, 5th percentile": lambda s: percent(
        s["bootstrap"]["total_return"]["low"], True
    ),
    "  resampled return, 95th percentile": lambda s: percent(
        s["bootstrap"]["total_return"]["high"], True
    ),
    "Drawdown as found": lambda s: percent(s["as_found"]["max_drawdown"]),
    "  resampled drawdown, 5th percentile": lambda s: percent(
        s["bootstrap"]["max_drawdown"]["low"]
    ),
    "  resampled drawdown, 95th percentile": lambda s: percent(
        s["bootstrap"]["max_drawdown"]["high"]
    ),
    "Trades": lambda s: f"{s['as_found']['total_trades']:,}",
    "  with stop and target in one bar": lambda s: percent(s["contested_share"]),
}


def print_validation(validation: Validation, run: RunFolder) -> None:
    finalists = validation["finalists"]
    print_synthetic_notice(run.result["market"])
    _print_stresses("in the search window, which chose them", finalists, "search")
    if finalists[0]["holdout"] is not None:
        _print_stresses("in the holdout", finalists, "holdout")
    if finalists[0]["other_markets"]:
        _print_other_markets(finalists)
    parts: Mapping[str, Any] = validation
    for key, title in _TITLES.items():
        print_heading(title)
        if key == "walk_forward" and parts[key]:
            _print_folds(parts[key])
        print_paragraph(parts[key]["text"] if parts[key] else parts["missing"][key], indent="  ")
    print_heading("Next")
    print_report_path(str(run.path))


def _print_stresses(where: str, finalists: Sequence[Mapping[str, Any]], window: str) -> None:
    print_heading(f"The finalists {where}")
    rows = [[name, *(cell(each[window]) for each in finalists)] for name, cell in _ROWS.items()]
    print_table(["Bot", *(str(each["bot_id"]) for each in finalists)], rows, left=["Bot"])


def _print_other_markets(finalists: Sequence[FinalistChecks]) -> None:
    for results in zip(*(each["other_markets"] for each in finalists), strict=True):
        rows, held = [], {}
        for each, result in zip(finalists, results, strict=True):
            for dates, figures, market in stretches_of(result):
                held[dates] = market
                rows.append([dates, str(each["bot_id"]), *figure_cells(figures or {})])
        rows += [[dates, "Buy & hold", *figure_cells(market)] for dates, market in held.items()]
        rows.sort(key=lambda row: list(held).index(row[0]))
        print_heading(f"On {results[0]['symbol']}")
        print_table(["Dates", "Bot", *headings()], rows, left=["Dates"])
        notes = [*results[0].get("warnings", ()), *(result["error"] for result in results)]
        for note in dict.fromkeys(filter(None, notes)):
            print_paragraph(f"{note}.", indent="  ")


def _print_folds(walk: WalkForward) -> None:
    rows = [
        [
            str(number),
            *(fold["search"]["first"][:10], *figure_cells(fold["in_sample"] or {})[:2]),
            *(fold["test"]["first"][:10], *figure_cells(fold["out_of_sample"] or {})),
        ]
        for number, fold in enumerate(walk["folds"], 1)
    ]
    rows.append(["Joined", "", "", "", "", *figure_cells(walk["joined"])])
    rows.append(["Buy & hold", "", "", "", "", *figure_cells(walk["buy_and_hold"])])
    headers = ["Fold", "From", "Sharpe", "Return", "From", "Sharpe", "Return", "Drawdown", "Trades"]
    print_table(headers, rows, groups={1: "Searched", 4: "Then traded"})
    print()
