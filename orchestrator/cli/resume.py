from pathlib import Path
from typing import Any

import click

from orchestrator.cli import flags
from orchestrator.cli.options import given, json_flag, subcommand


@subcommand("resume", "resume runs/first", "resume runs/first --device cpu --workers 4")
@click.argument("run", type=click.Path(path_type=Path))
@flags.machine_flags
@flags.lingering_flag
@json_flag
def command(run: Path, json: bool, keep_dashboard: bool, **written: Any) -> None:
    """Finish an interrupted run, on any machine, computing only what is missing or damaged."""
    from orchestrator.cli.job_printer import printing_runner
    from orchestrator.config.loader import load_settings
    from orchestrator.jobs.settings import MachineSettings
    from orchestrator.runs.folder import RunFolder

    folder = RunFolder.open(run)
    options = load_settings(MachineSettings, None, given(written)).cluster_options()
    with printing_runner(options, json, keep_dashboard) as runner:
        runner.resume(folder)
