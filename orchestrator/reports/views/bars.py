"""How a price file was read, for the terminal."""

from typing import Any

import numpy as np
from rich.table import Table

from orchestrator.data.bars import Bars
from orchestrator.data.read.reader import Reading
from orchestrator.data.timeframes import describe_length, format_time
from orchestrator.reports.terminal.draw import print_paragraph, print_table
from orchestrator.reports.terminal.streams import console, plain
from orchestrator.units import format_number

_BARS_AT_EACH_END = 3
_EARLY_END = 0.02  # of the basket's span


def print_facts(reading: Reading) -> None:
    bars, roles = reading.bars, reading.roles
    more = f" and {len(reading.files) - 1:,} more" if len(reading.files) > 1 else ""
    length = f" {describe_length(bars.time)}" if len(bars) > 1 else ""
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


def print_bars(bars: Bars) -> None:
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


def print_basket(markets: list[Bars]) -> None:
    first, last = min(bars.time[0] for bars in markets), max(bars.time[-1] for bars in markets)
    length = describe_length(max(markets, key=len).time)
    print_paragraph(
        f"{len(markets):,} markets, {sum(map(len, markets)):,} bars {length}, "
        f"{format_time(first)} to {format_time(last)} UTC"
    )
    print()
    rows = [
        [
            bars.symbol,
            f"{len(bars):,}",
            format_time(bars.time[0]),
            format_time(bars.time[-1]),
            format_number(float(f"{bars.close[-1]:.8g}")),
            str(len(bars.warnings) or ""),
            "ends early" * bool(last - bars.time[-1] > (last - first) * _EARLY_END),
        ]
        for bars in markets
    ]
    headers = ["Symbol", "Bars", "First", "Last", "Last close", "Warnings", ""]
    shown = len(headers) - (not any(row[-1] for row in rows))
    print_table(headers[:shown], [row[:shown] for row in rows], {"Symbol", "First", "Last", ""})


def print_download(fetched: dict[str, Any]) -> None:
    ends = (np.datetime64(fetched[end].removesuffix("+00:00")) for end in ("first", "last"))
    counts = f"{fetched['rows']:,} bars ({fetched['added']:,} new)"
    print(plain(f"{fetched['file']}: {counts}, {' to '.join(map(format_time, ends))} UTC"))
