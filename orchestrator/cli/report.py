from pathlib import Path

import click

import orchestrator
from orchestrator.cli.options import json_flag, subcommand
from orchestrator.reports.terminal.streams import print_json, print_line


@subcommand("report", "report runs/first")
@click.argument("run", type=click.Path(path_type=Path))
@json_flag
def command(run: Path, json: bool) -> None:
    """Write a finished run's report.html again, and print its path."""
    path = run / orchestrator.open_run(run).report(progress=True).name
    if json:
        print_json({"run": str(run), "report": str(path)})
    else:
        print_line(path)
