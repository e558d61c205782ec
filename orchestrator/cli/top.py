from pathlib import Path

import click

import orchestrator
from orchestrator.cli.options import json_flag, subcommand
from orchestrator.cli.run_printer import print_run


@subcommand("top", "top runs/first", "top runs/first --json")
@click.argument("run", type=click.Path(path_type=Path))
@json_flag
def command(run: Path, json: bool) -> None:
    """Print a finished run's leaderboard and verdict."""
    print_run(orchestrator.open_run(run), json)
