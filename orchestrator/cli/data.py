"""`orchestrator data`: show how a price file is read."""

from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.options import flag, json_flag, reading_flags, section, subcommand
from orchestrator.data.settings import ReadOptions
from orchestrator.errors import InputError
from orchestrator.files import user_path
from orchestrator.terminal import console, plain, print_json, print_note, print_warning
from orchestrator.units import format_number

if TYPE_CHECKING:
    from orchestrator.data.bars import Bars
    from orchestrator.data.read.reader import Reading

_BARS_AT_EACH_END = 3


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
    from orchestrator.data.read.reader import read_source, summarise
    from orchestrator.data.read.sources import find_files
    from orchestrator.data.writer import check_destination, write_bars

    destination = None if out is None else user_path(out)
    if destination is not None:
        check_destination(destination)
        if destination.exists() and any(map(destination.samefile, find_files(file))):
            raise InputError(f"--out {out} is also being read; write to another file")
    reading = read_source(file, ReadOptions(**flags))
    if destination is not None:
        write_bars(reading.bars, destination)
    if json:
        print_json(summarise(reading))
    else:
        _print_facts(reading)
        _print_bars(reading.bars)
    for warning in reading.bars.warnings:
        print_warning(warning)
    if destination is not None:
        print_note(f"Wrote {len(reading.bars):,} bars to {out}")


def _print_facts(reading: "Reading") -> None:
    from rich.table import Table

    from orchestrator.data.timeframes import bar_seconds, format_span, format_time

    bars, roles = reading.bars, reading.roles
    more = f" and {len(reading.files) - 1:,} more" if len(reading.files) > 1 else ""
    length = f" of {format_span(bar_seconds(bars.time))}" if len(bars) > 1 else ""
    time = " + ".join(roles[role] for role in ("time", "clock") if role in roles)
    taken = [f"{role}={roles[role]}" for role in bars.columns if role in roles]
    facts = {
        "File": reading.files[0] + more,
        "Symbol": bars.symbol,
        "Bars": f"{len(bars):,}{length}",
        "Period": f"{format_time(bars.time[0])} to {format_time(bars.time[-1])} UTC",
        "Columns": ", ".join([f"time={time}", *taken]),
        "Extras": ", ".join(bars.extras) or "none",
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for title, fact in facts.items():
        grid.add_row(title, plain(fact))
    console().print(grid)


def _print_bars(bars: "Bars") -> None:
    from rich.table import Table

    columns = {name: values for name, values in bars.columns.items() if name not in bars.extras}
    table = Table("Time (UTC)", box=None, pad_edge=False)
    for name in columns:
        table.add_column(name.capitalize(), justify="right", overflow="fold")
    ends = {*range(len(bars))[:_BARS_AT_EACH_END], *range(len(bars))[-_BARS_AT_EACH_END:]}
    for bar in sorted(ends):
        if bar and bar - 1 not in ends:
            table.add_row("...")
        numbers = (format_number(float(f"{values[bar]:.10g}")) for values in columns.values())
        table.add_row(f"{bars.time_at(bar):%Y-%m-%d %H:%M:%S}", *numbers)
    print()
    console().print(table)
