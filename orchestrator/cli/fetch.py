"""`orchestrator fetch`: download or extend bars from an exchange."""

from typing import Any

import click

import orchestrator
from orchestrator.api import keywords
from orchestrator.cli.options import flag, flags_of, json_flag, section, subcommand
from orchestrator.reports.terminal.streams import print_json, print_warning


@subcommand(
    "fetch",
    "fetch BTC/USDT --exchange kucoin --timeframe 15m --days 365",
    "fetch ETH/USDT:USDT --exchange binance --timeframe 1h --start 2022-01-01",
    "fetch BTC/USDT ETH/USDT SOL/USDT --exchange kucoin --timeframe 4h --out coins",
)
@click.argument("symbols", nargs=-1, required=True)
@section(
    "What to fetch",
    flag("--exchange NAME", "Any exchange that ccxt knows, such as kucoin.", required=True),
    flag("--timeframe SPAN", "The length of a bar. [default: 15m]", default="15m"),
    *flags_of(keywords.Download),
)
@section(
    "Output",
    flag(
        "--out FILE",
        "The .parquet, .feather or .csv to make or extend; for several symbols, a folder. "
        "[default: EXCHANGE-SYMBOL-TIMEFRAME.parquet]",
    ),
)
@json_flag
def command(symbols: tuple[str, ...], json: bool | None, **flags: Any) -> None:
    """Download bars from an exchange, or extend a file of them.

    A perpetual, written like BTC/USDT:USDT, comes with its funding rates.
    """
    from orchestrator.reports.terminal.draw import print_blocks
    from orchestrator.reports.views.bars import download_line

    names = [name for written in symbols for name in written.split(",") if name] or [""]
    fetched = orchestrator.fetch_bars(names if names[1:] else names[0], progress=True, **flags)
    for market in fetched.get("markets", [fetched]):
        for warning in market["warnings"]:
            print_warning(f"{market['symbol']}: {warning}" if names[1:] else warning)
        if not json:
            facts = (market[key] for key in ("file", "rows", "added", "first", "last"))
            print_blocks([download_line(*facts)])
    if json:
        print_json(fetched)
