from pathlib import Path

import click

import orchestrator
from orchestrator.cli.options import subcommand
from orchestrator.reports.terminal.streams import print_line


@subcommand("init", "init", "init demo")
@click.argument("folder", default="examples", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Copy the example configs into FOLDER (examples/ by default), with a synthetic trade log."""
    for path in orchestrator.write_examples(folder):
        print_line(path)
