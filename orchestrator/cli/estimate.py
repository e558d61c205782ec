from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import given, json_flag, subcommand
from orchestrator.reports.terminal.streams import print_json


@subcommand("estimate", "estimate --bots 1e9 --data prices.csv")
@click.argument("config", required=False, type=click.Path(path_type=Path))
@flags.search_flags
@flags.market_flags()
@flags.backtest_flags
@flags.machine_flags
@flags.storing_flags
@flags.looks_flag
@json_flag
def command(config: Path | None, json: bool, **written: Any) -> None:
    """Show the memory, disk and time that `submit` would need with these flags."""
    from orchestrator.reports.terminal.draw import print_blocks
    from orchestrator.reports.views.estimate import estimate_blocks

    estimate = orchestrator.estimate(config=config, progress=True, **given(written))
    print_json(estimate) if json else print_blocks(estimate_blocks(estimate))
