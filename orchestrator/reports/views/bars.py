"""How a price file was read."""

import numpy as np

from orchestrator.data.bars import Bars
from orchestrator.data.days import UTC_DAY
from orchestrator.data.read.reader import Reading
from orchestrator.data.timeframes import describe_length, format_time, format_times
from orchestrator.reports.blocks import Block, Column, Facts, Table, Text
from orchestrator.reports.views.cells import time_texts, words
from orchestrator.units import format_number

_BARS_AT_EACH_END = 3
_EARLY_END = 0.02  # of the basket's span


def readings_blocks(readings: list[Reading]) -> list[Block]:
    if len(readings) > 1:
        return _basket([reading.bars for reading in readings])
    return [_facts(readings[0]), _ends(readings[0].bars)]


def _facts(reading: Reading) -> Facts:
    bars, roles = reading.bars, reading.roles
    more = f" and {len(reading.files) - 1:,} more" if len(reading.files) > 1 else ""
    length = f" {describe_length(bars.time)}" if len(bars) > 1 else ""
    time = " + ".join(roles[role] for role in ("time", "clock") if role in roles)
    taken = [f"{role}={roles[role]}" for role in (*bars.columns, "bid", "ask") if role in roles]
    facts = {
        "File": reading.files[0] + more,
        "Symbol": bars.symbol,
        "Class": f"{bars.asset_class} ({bars.asset_class_reason})",
        "Bars": f"{len(bars):,}{length}",
        "Period": " to ".join(format_times(bars.shown_times([0, -1]))) + _zone(bars),
        "Columns": ", ".join([f"time={time}", *taken]),
        "Extras": ", ".join(bars.extras) or "none",
    }
    if not bars.is_daily and bars.day.opens != UTC_DAY.opens:
        facts["Day"] = f"starts at {bars.day.opens}"
    return Facts("", list(facts.items()))


def _zone(bars: Bars) -> str:
    """Daily bars show their own dates."""
    return "" if bars.is_daily else " UTC"


def _ends(bars: Bars) -> Table:
    shown = sorted({*range(len(bars))[:_BARS_AT_EACH_END], *range(len(bars))[-_BARS_AT_EACH_END:]})

    def parted(cells: list[str], mark: str = "") -> list[str]:
        gap = [mark] * (len(shown) < len(bars))
        return [*cells[:_BARS_AT_EACH_END], *gap, *cells[_BARS_AT_EACH_END:]]

    prices = [
        Column(name.capitalize(), parted([_rounded(value, 10) for value in values[shown]]))
        for name, values in bars.columns.items()
        if name not in bars.extras
    ]
    title = "Date" if bars.is_daily else "Time (UTC)"
    return Table([words(title, parted(format_times(bars.shown_times(shown)), "...")), *prices])


def _basket(markets: list[Bars]) -> list[Block]:
    firsts, lasts = (np.array([bars.shown_time(end) for bars in markets]) for end in (0, -1))
    first, last = firsts.min(), lasts.max()
    length = describe_length(max(markets, key=len).time)
    summary = (
        f"{len(markets):,} markets, {sum(map(len, markets)):,} bars {length}, "
        f"{format_time(first)} to {format_time(last)}{_zone(markets[0])}"
    )
    columns = [
        words("Symbol", (bars.symbol for bars in markets)),
        words("Class", (bars.asset_class for bars in markets)),
        Column("Bars", [f"{len(bars):,}" for bars in markets]),
        words("First", format_times(firsts)),
        words("Last", format_times(lasts)),
        Column("Last close", [_rounded(bars.close[-1], 8) for bars in markets]),
        Column("Warnings", [str(len(bars.warnings) or "") for bars in markets]),
    ]
    if (is_early := last - lasts > (last - first) * _EARLY_END).any():
        columns.append(words("", np.where(is_early, "ends early", "")))
    return [Text(summary), Table(columns)]


def _rounded(value: float, digits: int) -> str:
    return format_number(float(f"{value:.{digits}g}"))


def download_line(file: str, rows: int, added: int, first: str, last: str) -> Text:
    period = " to ".join(time_texts([first, last]))
    return Text(f"{file}: {rows:,} bars ({added:,} new), {period} UTC", "command")
