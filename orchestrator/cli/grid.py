from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.cli.run_printer import result_printer


@subcommand(
    "grid",
    "grid configs/rsi-grid.toml --data prices.csv",
    "grid configs/trade-grid.toml --data market.parquet --trades trades.csv",
)
@click.argument("config", type=click.Path(path_type=Path))
@section(
    "Trade log",
    flag("--trades FILE", "Your own entries, for which to tune filters and exits."),
    flag("--trades-timezone ZONE", "The zone of the log's times, if written without one."),
)
@flags.market_flags()
@reading_flags
@flags.max_open_flag
@flags.account_flags
@flags.window_flags
@flags.ranking_flags
@section("Ranking", flag("--seed N", "For the verdict's random draws. [default: 0]"))
@flags.machine_flags
@flags.lingering_flag
@flags.storing_flags
@flags.looks_flag
@json_flag
def command(config: Path, json: bool, keep_dashboard: bool, **written: Any) -> None:
    """Try every combination of a bot template, or of filters and exits for a trade log.

    CONFIG is a TOML file with any of the flags as keys. A template has a [bot] table, whose lists
    multiply out with those in [parameters]. A trade log's has [filters] and [[stages]].
    """
    show = result_printer(json, keep_dashboard, written)
    orchestrator.grid(config, progress=True, on_finish=show, **given(written))
