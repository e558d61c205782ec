from pathlib import Path

import click

from orchestrator.cli.options import json_flag, subcommand


@subcommand("top", "top runs/first", "top runs/first --json")
@click.argument("run", type=click.Path(path_type=Path))
@json_flag
def command(run: Path, json: bool) -> None:
    """Print a finished run's leaderboard and verdict."""
    from orchestrator.cli.results import print_result
    from orchestrator.runs.folder import RunFolder

    print_result(RunFolder.open(run).result, json)
