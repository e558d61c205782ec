from pathlib import Path

import click

from orchestrator.cli.options import json_flag, subcommand


@subcommand("report", "report runs/first")
@click.argument("run", type=click.Path(path_type=Path))
@json_flag
def command(run: Path, json: bool) -> None:
    """Write a finished run's report.html again, and print its path."""
    from orchestrator.reports.progress_display import watching
    from orchestrator.reports.run_report import write_report
    from orchestrator.runs.folder import RunFolder
    from orchestrator.terminal import plain, print_json

    folder = RunFolder.open(run)
    with watching():
        path = write_report(folder)
    if json:
        print_json({"run": str(run), "report": str(path)})
    else:
        print(plain(path))
