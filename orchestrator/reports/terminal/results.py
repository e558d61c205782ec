"""What the results of all kinds of run share, for the terminal."""

import shlex
from pathlib import Path
from typing import Any

from orchestrator.figures import format_duration, metric
from orchestrator.reports.terminal.streams import plain
from orchestrator.reports.terminal.tables import print_heading, print_paragraph, print_table
from orchestrator.runs.leaderboard import best_row


def print_verdict(verdict: dict[str, Any]) -> None:
    print_heading("Verdict")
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
    print_paragraph(f"Costs: {result['costs']}. Ranked by {objective} in the search.")
    print()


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


def print_next_steps(result: dict[str, Any], *commands: str) -> None:
    """`commands` are those that go on from this kind of run, beside `replay`."""
    run = shlex.quote(result["run"])
    print_heading("Next")
    print_report_path(result["run"])
    if result["top"]:
        print(plain(f"  orchestrator replay {run} --bot {best_row(result['top'])['bot_id']}"))
        for command in commands:
            print(plain(f"  orchestrator {command} {run}"))
