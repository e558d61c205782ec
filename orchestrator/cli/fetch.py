"""`orchestrator fetch`: download or extend bars from an exchange."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from orchestrator.cli.options import flag, json_flag, section, subcommand
from orchestrator.terminal import console, plain, print_json, print_note, print_warning

_SECONDS_BETWEEN_LINES = 5


@subcommand(
    "fetch",
    "fetch BTC/USDT --exchange kucoin --timeframe 15m --days 365",
    "fetch ETH/USDT:USDT --exchange binance --timeframe 1h --start 2022-01-01",
)
@click.argument("symbol")
@section(
    "What to fetch",
    flag("--exchange NAME", "Any exchange that ccxt knows, such as kucoin.", required=True),
    flag("--timeframe SPAN", "The length of a bar. [default: 15m]", default="15m"),
    flag("--days N", "How far back. [default: 365, or to where the file starts]", type=float),
    flag("--start TIME", "The first date or time, in place of --days."),
    flag("--end TIME", "The last date or time. [default: now]"),
    flag("--api-url URL", "Ask this mirror or gateway in place of the exchange's own address."),
)
@section(
    "Output",
    flag(
        "--out FILE",
        "The .parquet, .feather or .csv to make or extend. "
        "[default: EXCHANGE-SYMBOL-TIMEFRAME.parquet]",
    ),
)
@json_flag
def command(json: bool | None, **flags: Any) -> None:
    """Download bars from an exchange, or extend a file of them.

    A perpetual, written like BTC/USDT:USDT, comes with its funding rates.
    """
    from orchestrator.data.fetch.download import Request, fetch_bars
    from orchestrator.data.read.reader import Reading, summarise
    from orchestrator.data.timeframes import format_time

    with _progress() as progress:
        download = fetch_bars(Request(**flags), progress, print_note)
    bars = download.bars
    for warning in bars.warnings:
        print_warning(warning)
    if json:
        summary = summarise(Reading(bars, (), {}))
        del summary["columns"]
        print_json({"file": str(download.path), "added": download.added, **summary})
    else:
        span = f"{format_time(bars.time[0])} to {format_time(bars.time[-1])} UTC"
        print(plain(f"{download.path}: {len(bars):,} bars ({download.added:,} new), {span}"))


@contextmanager
def _progress() -> Iterator[Callable[[str, float, int], None]]:
    if not sys.stderr.isatty():
        yield _plain_lines()
        return
    from rich.progress import Progress, TextColumn

    count = TextColumn("{task.fields[rows]:,} rows")
    with Progress(*Progress.get_default_columns(), count, console=console(stderr=True)) as display:
        tasks = {}

        def show(what: str, share: float, rows: int) -> None:
            if what not in tasks:
                tasks[what] = display.add_task(what, total=1, rows=0)
            display.update(tasks[what], completed=share, rows=rows)

        yield show


def _plain_lines() -> Callable[[str, float, int], None]:
    next_line: dict[str, float] = {}

    def show(what: str, share: float, rows: int) -> None:
        if time.monotonic() >= next_line.get(what, 0):
            next_line[what] = time.monotonic() + _SECONDS_BETWEEN_LINES
            print_note(f"{what}: {share:.0%}, {rows:,} rows")

    return show
