from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.api import keywords
from orchestrator.cli import flags
from orchestrator.cli.options import (
    flag,
    flags_of,
    given,
    json_flag,
    reading_flags,
    section,
    subcommand,
)
from orchestrator.reports.terminal.streams import print_json


@subcommand(
    "portfolio",
    "portfolio runs/first",
    "portfolio runs/btc runs/eth --size 10 --weights equal --out mixed",
    "portfolio runs/first:17 bot.json --data eth.csv",
)
@click.argument("sources", nargs=-1, required=True)
@section("Portfolio", *flags_of(keywords.Combining))
@flags.choice_flags
@flags.market_flags("each run's own")
@flags.config_flag
@reading_flags
@flags.max_open_flag
@flags.account_flags
@flags.window_flags
@flags.looks_flag
@section("Output", flag("--out FOLDER", "For portfolio.json and report.html. [default: the run]"))
@json_flag
def command(sources: tuple[str, ...], json: bool, **written: Any) -> None:
    """Combine bots that are unlike each other, and show the holdout of the whole.

    A source is a bot file, RUN:ID, or RUN for its best hundred. Each bot trades its own run's
    market, or all trade --data. Members and weights come from the search window alone.
    """
    from orchestrator.reports.terminal.draw import print_view
    from orchestrator.reports.views.portfolio import portfolio_view

    portfolio = orchestrator.combine(sources, progress=True, **given(written))
    if json:
        print_json({"run": str(Path(sources[0])), **portfolio})
    else:
        is_synthetic = bool(portfolio["market"] and portfolio["market"]["synthetic"])
        print_view(portfolio_view(portfolio, is_synthetic, portfolio["report"]))
