from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import given, json_flag, subcommand
from orchestrator.cli.run_printer import result_printer


@subcommand("resume", "resume runs/first", "resume runs/first --device cpu --workers 4")
@click.argument("run", type=click.Path(path_type=Path))
@flags.machine_flags
@flags.keep_dashboard_flag
@flags.looks_flag
@json_flag
def command(run: Path, json: bool, keep_dashboard: bool, **written: Any) -> None:
    """Finish an interrupted run, on any machine, computing only what is missing or damaged."""
    show = result_printer(json, keep_dashboard, written)
    orchestrator.open_run(run).resume(progress=True, on_finish=show, **given(written))
