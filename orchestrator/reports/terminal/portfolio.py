"""A portfolio for the terminal."""

from collections.abc import Mapping
from typing import Any

from orchestrator.figures import CURVE_FIGURES, figure, figure_cells, headings, percent
from orchestrator.portfolio.portfolio_json import Outcome, Portfolio, member_names
from orchestrator.reports.terminal.draw import print_heading, print_paragraph, print_table
from orchestrator.reports.terminal.results import (
    print_synthetic_notice,
)
from orchestrator.reports.terminal.streams import plain
from orchestrator.text import counted


def print_portfolio(
    portfolio: Portfolio, market: dict[str, Any] | None, report: str | None
) -> None:
    if market:
        print_synthetic_notice(market)
    _print_members(portfolio)
    _print_outcomes(portfolio)
    print_heading("Portfolio")
    for paragraph in (portfolio["text"], *portfolio["notes"]):
        print_paragraph(paragraph, indent="  ")
    print_heading("Next")
    print(plain(f"  Open {report}") if report else "  Add --out FOLDER to store it, with a report.")


def _print_members(portfolio: Portfolio) -> None:
    print_heading(f"Members, from {counted(portfolio['candidates'], 'candidate')}")
    names = member_names(portfolio)
    mixes, rows = portfolio["mixes"], []
    for index, member in enumerate(portfolio["members"]):
        others = [c for place, c in enumerate(portfolio["correlations"][index]) if place != index]
        rows.append(
            [
                *(str(member["rank"]), names[index], figure(max(others, default=None))),
                *(figure(member["search_sharpe"]), figure(member["holdout_sharpe"])),
                *(percent(mix["weights"][index]) for mix in mixes.values()),
            ]
        )
    headers = ["#", "Bot", "Most alike", "Search", "Holdout", *map(_title, mixes)]
    print_table(headers, rows, groups={3: "Sharpe", 5: "Weights"})
    if len({each["market"] for each in portfolio["members"]}) > 1:
        pairs = zip(names, portfolio["members"], strict=True)
        print_paragraph("; ".join(f"{name} trades {each['market']}" for name, each in pairs) + ".")


def _print_outcomes(portfolio: Portfolio) -> None:
    market, mixes = portfolio["buy_and_hold"]["holdout"], portfolio["mixes"]
    print_heading("In the holdout" if market else "In the search window, which chose them")
    outcomes = {_title(name): it["holdout"] or it["search"] for name, it in mixes.items()}
    curves: dict[str, Mapping[str, Any]] = dict(outcomes)
    curves["Buy & hold"] = market or portfolio["buy_and_hold"]["search"] or {}
    rows = [[name, *figure_cells(each, CURVE_FIGURES)] for name, each in curves.items()]
    print_table(["Weights", *headings(CURVE_FIGURES)], rows, left=["Weights"])
    print()
    risks, level = ["At risk", "Shortfall"], f"{100 * portfolio['confidence']:g}%"
    print_table(
        ["Weights", *risks, *risks],
        [[name, *_losses(outcome)] for name, outcome in outcomes.items()],
        left=["Weights"],
        groups={1: f"A bar, {level}", 3: f"A day, {level}"},
    )


def _losses(outcome: Outcome) -> list[str]:
    return [
        percent(loss, digits=2)
        for risk in (outcome["bar_risk"], outcome["day_risk"])
        for loss in (risk["value_at_risk"], risk["expected_shortfall"])
    ]


def _title(weighting: str) -> str:
    return weighting.replace("_", " ").capitalize()
