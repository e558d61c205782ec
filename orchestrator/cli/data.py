"""`orchestrator data`: show how a price file is read."""

from typing import Any

import click

import orchestrator
from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.reports.terminal.streams import print_json, print_note, print_warning


@subcommand(
    "data",
    "data prices.csv",
    "data 'dumps/BTCUSDT-1m-*.zip' --timeframe 1h --out BTCUSDT-1h.parquet",
    "data export.csv --date-format %d/%m/%Y --timezone Europe/London",
)
@click.argument("file")
@reading_flags
@section("Output", flag("--out FILE", "Write the clean bars as .parquet, .feather or .csv."))
@json_flag
def command(file: str, out: str | None, json: bool | None, **flags: Any) -> None:
    """Show how a price file, a folder of them or a glob is read."""
    from orchestrator.api.bars import read_and_write
    from orchestrator.reports.terminal.bars import print_bars, print_facts

    if json:
        summary = orchestrator.describe_bars(file, out=out, **given(flags))
        print_json(summary)
        count, warnings = summary["rows"], summary["warnings"]
    else:
        reading = read_and_write(file, out, given(flags))
        print_facts(reading)
        print_bars(reading.bars)
        count, warnings = len(reading.bars), reading.bars.warnings
    for warning in warnings:
        print_warning(warning)
    if out is not None:
        print_note(f"Wrote {count:,} bars to {out}")
