from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.cli.options import flag, given, json_flag, section, subcommand
from orchestrator.reports.terminal.streams import print_json

_choices = section(
    "Portfolio",
    flag("--size N", "The most bots to combine. [default: 5]"),
    flag("--max-correlation X", "Between any two bots' returns in the search. [default: 0.5]"),
    flag("--weights NAME", "equal, risk_parity or minimum_variance. [default: risk_parity]"),
    flag("--confidence RATE", "Of the value at risk and expected shortfall. [default: 95%]"),
)


@subcommand("portfolio", "portfolio runs/first", "portfolio runs/first --size 10 --weights equal")
@click.argument("run", type=click.Path(path_type=Path))
@_choices
@json_flag
def command(run: Path, json: bool, **written: Any) -> None:
    """Combine a run's best bots that are unlike each other, and show the holdout of the whole.

    Members and weights come from the search window alone. The portfolio is stored in the run and
    shown in its report.html.
    """
    from orchestrator.reports.terminal.portfolio import print_portfolio

    opened = orchestrator.open_run(run)
    portfolio: Any = opened.portfolio(progress=True, **given(written))
    if json:
        print_json({"run": str(run), "market": opened.result["market"], **portfolio})
    else:
        print_portfolio(portfolio, opened.folder)
