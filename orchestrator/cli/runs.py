from pathlib import Path

import click

import orchestrator
from orchestrator.cli.options import json_flag, subcommand
from orchestrator.reports.terminal.streams import print_json, print_note, print_warning


@subcommand("runs", "runs", "runs experiments --json")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@json_flag
def command(folder: Path | None, json: bool) -> None:
    """List the runs in FOLDER (runs/ by default) with their state."""
    from orchestrator.reports.terminal.draw import print_blocks
    from orchestrator.reports.views.listings import runs_table

    runs = orchestrator.list_runs(folder)
    if json:
        print_json({"runs": runs})
    elif runs:
        print_blocks([runs_table(runs)])
        for run in runs:
            if run["error"]:
                print_warning(f"{run['run']}: {run['error']}")
    else:
        print_note(
            f"No runs in {folder or 'runs'}. Start one with `orchestrator submit --bots 100k`."
        )
