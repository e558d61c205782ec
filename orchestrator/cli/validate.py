from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.reports.terminal.streams import print_json

_checks = section(
    "Checks",
    flag("--bot ID", "Test this bot in place of the finalists; repeat it.", multiple=True),
    flag("--also FILE", "Another market to try the finalists on; repeat it.", multiple=True),
    flag("--skip PARTS", "Any of walk-forward, permutation and overfitting.", multiple=True),
    flag("--bots N", "In each repeated search, or all. [default: the run's, up to 100k]"),
    flag("--permutations N", "Shuffles to search. [default: 99; fewer past 100,000 bars]"),
    flag("--seed N", "For the shuffles and resamples. [default: 0]"),
)
_walk_forward = section(
    "Walk-forward",
    flag("--folds N", "[default: 5]"),
    flag("--train RATE", "The share of the search window that a fold searches. [default: 50%]"),
    flag("--gap BARS", "Between a fold's search and its test. [default: 1% of the window]"),
    flag("--anchored", "Start every fold's search at the first bar, instead of rolling."),
)


@subcommand(
    "validate",
    "validate runs/first",
    "validate runs/first --also eth.csv --also sol.csv",
    "validate runs/first --folds 8 --anchored --skip permutation,overfitting",
)
@click.argument("run", type=click.Path(path_type=Path))
@_checks
@_walk_forward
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
