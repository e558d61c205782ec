from pathlib import Path
from typing import Any

import click

from orchestrator.cli.options import flag, given, json_flag, section, subcommand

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
    from orchestrator.cli.portfolio_results import print_portfolio
    from orchestrator.config.loader import load_settings
    from orchestrator.portfolio.builder import build_portfolio
    from orchestrator.portfolio.settings import PortfolioSettings
    from orchestrator.reports.progress_display import watching
    from orchestrator.runs.folder import RunFolder
    from orchestrator.terminal import print_json

    folder = RunFolder.open(run)
    settings = load_settings(PortfolioSettings, None, given(written))
    with watching():
        portfolio = build_portfolio(folder, settings)
    if json:
        print_json({"run": str(run), "market": folder.manifest["markets"][0], **portfolio})
    else:
        print_portfolio(portfolio, folder)
