"""`orchestrator data`: show how a price file is read."""

from typing import Any

import click

import orchestrator
from orchestrator.cli.flags import instruments_flag
from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.reports.terminal.streams import print_json, print_note, print_warning


@subcommand(
    "data",
    "data prices.csv",
    "data 'dumps/BTCUSDT-1m-*.zip' --timeframe 1h --out BTCUSDT-1h.parquet",
    "data export.csv --date-format %d/%m/%Y --timezone Europe/London",
    "data coins/",
)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@reading_flags
@instruments_flag
@section(
    "Reading the bars",
    flag("--symbols NAMES", "A basket from a folder or a long file: all, or a list like A,B."),
)
@section("Output", flag("--out FILE", "Write the clean bars as .parquet, .feather or .csv."))
@json_flag
def command(
    files: tuple[str, ...], symbols: str | None, out: str | None, json: bool | None, **flags: Any
) -> None:
    """Show how price files, folders or globs are read: as one market, or as a basket."""
    from orchestrator.api.bars import read_and_write
    from orchestrator.reports.terminal.draw import print_blocks
    from orchestrator.reports.views.bars import readings_blocks

    if json:
        summary = orchestrator.describe_bars(files, out=out, symbols=symbols, **given(flags))
        print_json(summary)
        count = sum(market["rows"] for market in summary.get("markets", [summary]))
        warnings = summary["warnings"]
    else:
        readings, warnings = read_and_write(files, out, given(flags), symbols)
        print_blocks(readings_blocks(readings))
        count = sum(len(reading.bars) for reading in readings)
    for warning in warnings:
        print_warning(warning)
    if out is not None:
        print_note(f"Wrote {count:,} bars to {out}")
