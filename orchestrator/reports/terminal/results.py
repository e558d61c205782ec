"""What the results of all kinds of run share, for the terminal."""

import shlex
from pathlib import Path
from typing import Any

from orchestrator.figures import format_duration, metric
from orchestrator.reports.terminal.draw import print_heading, print_paragraph, print_table
from orchestrator.reports.terminal.streams import plain
from orchestrator.runs.earlier import CAUTION
from orchestrator.runs.leaderboard import featured_row
from orchestrator.text import listed

_NOT_STORED = " A dash marks a Sharpe ratio that it did not store."


def print_verdict(result: dict[str, Any]) -> None:
    verdict = result["verdict"]
    print_heading("Verdict")
    if "choice" in result:
        caution = (
            "The run's verdict is on its own finalists, not on these rows. Their holdout figures "
            "have now been seen, which later verdicts on these prices allow for."
        )
        print_paragraph(caution, indent="  ")
        return
    for paragraph in (verdict["text"], *verdict.get("notes", ())):
        print_paragraph(paragraph, indent="  ")


def print_summary(result: dict[str, Any], unit: str) -> None:
    market, workers = result["market"], result["workers"]
    machines = f"{workers} {'GPU' if result['device'] == 'cuda' else 'CPU worker'}"
    print_heading(
        f"{result['evaluated']:,} {unit} on {market['symbol']} in "
        f"{format_duration(result['seconds'])}, on {machines}{'s' * (workers != 1)}"
    )
    print_synthetic_notice(market)
    objective = metric(result["objective"]).name
    if "basket" in result:
        objective = f"the markets' {result['basket']['combine']} {objective}"
    if choice := result.get("choice"):
        objective = metric(choice["sort"].removeprefix("-")).name if choice["sort"] else objective
    print_paragraph(f"Costs: {result['costs']}. Ranked by {objective} in the search.")
    if choice:
        print_paragraph(f"{choice['matched']:,} of the {choice['stored']:,} stored rows match.")
    if mark := result.get("earlier_release"):
        print()
        print_paragraph(mark["text"] + _NOT_STORED * bool(choice))
    print()


def print_earlier_sources(top: list[dict[str, Any]]) -> None:
    """Under a retest's figures in its sources."""
    if ranks := [str(rank) for rank, row in enumerate(top, 1) if row.get("source_is_earlier")]:
        rows = "These figures" if len(ranks) == len(top) else f"The figures of #{listed(ranks, 10)}"
        print_paragraph(f"{rows} are {CAUTION}.")


def print_synthetic_notice(market: dict[str, Any]) -> None:
    if market["synthetic"]:
        print_paragraph("This market is synthetic: the figures say nothing of any real one.")


def print_workload(result: dict[str, Any]) -> None:
    print_heading(f"{result['evaluated']:,} rows, ranked by {result['objective']}")
    rows = [
        [str(row["id"]), *("-" if v is None else f"{v:.6g}" for v in row["metrics"].values())]
        for row in result["top"]
    ]
    if rows:
        print_table(["id", *result["top"][0]["metrics"]], rows)


def print_report_path(run: str) -> None:
    """Like the commands after it, it is not wrapped, so that it can be copied."""
    print(plain(f"  Open {Path(run, 'report.html')}"))


def print_next_steps(result: dict[str, Any]) -> None:
    print_heading("Next")
    print_report_path(result["run"])
    if result["top"]:
        run, best = shlex.quote(result["run"]), featured_row(result)["bot_id"]
        print(plain(f"  orchestrator replay {run} --bot {best}"))
