from pathlib import Path

import click

from orchestrator.cli.options import subcommand
from orchestrator.terminal import plain


@subcommand("init", "init", "init demo")
@click.argument("folder", default="examples", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Copy the example configs into FOLDER (examples/ by default), with a synthetic trade log."""
    from orchestrator.api.examples import write_examples

    for path in write_examples(folder):
        print(plain(path))
