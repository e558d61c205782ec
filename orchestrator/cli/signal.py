from typing import Any

import click

import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.reports.terminal.streams import print_json


@subcommand(
    "signal",
    "signal runs/first --data latest.parquet",
    "signal runs/basket:17 --data coins --json",
    "signal bot.json --data spy.csv --closed",
)
@click.argument("source")
@flags.market_flags("the run's")
@flags.config_flag
@section("Market", flag("--closed", "Take the last bar as finished, whatever the clock says."))
@reading_flags
@flags.account_flags
@json_flag
def command(json: bool, **written: Any) -> None:
    """Say what a bot holds after the last finished bar, and what it orders for the next.

    SOURCE is a bot file, RUN:ID, or RUN for its confirmed or best bot. A run's costs and timeframe
    apply unless flags say otherwise. No order is placed.
    """
    from orchestrator.reports.terminal.draw import print_view
    from orchestrator.reports.views.orders import orders_view

    found = orchestrator.signal(progress=True, **given(written))
    print_json(found) if json else print_view(orders_view(found))
