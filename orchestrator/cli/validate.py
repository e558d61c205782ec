from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.api import keywords
from orchestrator.cli import flags
from orchestrator.cli.options import (
    flags_of,
    given,
    json_flag,
    reading_flags,
    section,
    subcommand,
)
from orchestrator.reports.terminal.streams import print_json


@subcommand(
    "validate",
    "validate runs/first",
    "validate runs/first --also eth.csv --also sol.csv",
    "validate runs/first --folds 8 --anchored --skip permutation,overfitting",
)
@click.argument("run", type=click.Path(path_type=Path))
@section("Checks", *flags_of(keywords.Checks))
@section("Walk-forward", *flags_of(keywords.WalkForward))
@reading_flags
@flags.machine_flags
@flags.looks_flag
@json_flag
def command(run: Path, json: bool, **written: Any) -> None:
    """Test a run harder: walk-forward, shuffled bars, overfitting, and stress for each finalist.

    The findings are stored in the run and shown in its report.html. The flags for reading bars
    apply to the files of --also.
    """
    from orchestrator.reports.terminal.draw import print_view
    from orchestrator.reports.views.validation import validation_view

    opened = orchestrator.open_run(run)
    validation = opened.validate(progress=True, **given(written))
    if json:
        print_json({"run": str(run), "market": opened.result["market"], **validation})
    else:
        print_view(validation_view(validation, opened.folder))
