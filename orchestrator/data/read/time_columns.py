"""Which column of a table holds the times, and whether the times of day stand in another."""

import re

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import is_text, sample, stored_values
from orchestrator.data.read.cells import is_clock, is_date, is_missing
from orchestrator.data.read.column_names import named_for
from orchestrator.data.read.epochs import is_rounded_off, numbers_as_times
from orchestrator.data.read.numbers import looks_numeric
from orchestrator.data.read.roles import Roles, free_columns
from orchestrator.data.read.source_table import SourceTable
from orchestrator.errors import InputError
from orchestrator.text import listed

_COUNT = re.compile(r"\d{8,19}(?:\.\d+)?|\d\.\d+[eE]\+?(?:0?9|1\d)")
_PAST_MIDNIGHT = re.compile(r"[\sT]\d?[1-9]0?:|[\sT]\d\d?:(?:\d?[1-9]|00:\d?[1-9])|^\d{9}")


def find_time(
    table: SourceTable, roles: Roles, date_format: str | None = None
) -> tuple[str, str | None]:
    """The column of times or dates, and that of the times of day if they stand apart."""
    time = roles.get("time")
    if time and "clock" in roles:
        return time, roles["clock"]
    free = free_columns(table, roles)
    if time and _is_clock(table[time], digits=False):
        return _dates(table, free, [], date_format), time
    clocks = [name for name in named_for("clock", free) if _is_clock(table[name], digits=True)]
    time = time or _dates(table, free, clocks, date_format)
    # A time of day that has no known name must follow its date.
    after = table.names[table.names.index(time) + 1 :][:1]
    clocks += [name for name in after if name in free and _is_clock_after_date(table, name)]
    clocks = [name for name in clocks if name != time]
    return time, clocks[0] if clocks and not _has_clock(table[time]) else None


def looks_like_times(column: pa.ChunkedArray) -> bool:
    """Whether a column holds dates, or numbers that make likely ones."""
    if _is_dated(column):
        return True
    cells = _cells(column)
    if 2 * sum(map(is_date, cells)) > len(cells):
        return True
    numbers = [float(cell) for cell in cells if _COUNT.fullmatch(cell)]
    if 2 * len(numbers) <= len(cells):
        return False
    found = numbers_as_times(np.array(numbers), None)
    return found is not None and bool(np.mean(~np.isnat(found[0])) > 0.9)


def _is_dated(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def _cells(column: pa.ChunkedArray) -> list[str]:
    if not is_text(column) and not looks_numeric(column):
        return []
    return [cell for cell in sample(column, 20) if not is_missing(cell)]


def _dates(table: SourceTable, free: list[str], clocks: list[str], date_format: str | None) -> str:
    named = named_for("time", free)
    candidates = [name for name in named if name not in clocks]
    dated = [name for name in candidates if looks_like_times(table[name])]
    if candidates := dated or candidates:
        return max(candidates, key=lambda name: _detail(table[name], date_format))
    # A volume can pass for a count of seconds, so bare numbers must lead the row.
    for position, name in enumerate(free):
        leads = position < 3 and not named_for("volume", [name])
        if (leads or not looks_numeric(table[name])) and looks_like_times(table[name]):
            return name
    if named or not table.has_header:
        return (named or free or table.names)[0]
    raise InputError(
        f"{table.label} has no time among {listed(table.names, 12)}; "
        "name it, as in --columns time=When"
    )


def _detail(column: pa.ChunkedArray, date_format: str | None) -> tuple[bool, bool, int]:
    """Of a date and a full time, the time tells more rows apart."""
    top = column.slice(0, 50)
    count = len(np.unique(stored_values(top))) if _is_dated(top) else len(set(_cells(top)))
    fits_format = "%" in (date_format or "") and not looks_numeric(top)
    return fits_format, not is_rounded_off(top), count


def _is_clock(column: pa.ChunkedArray, digits: bool) -> bool:
    """With `digits`, 093000 and 930 count too."""
    if pa.types.is_time(column.type) or pa.types.is_duration(column.type):
        return True
    cells = _cells(column)
    clocks = [
        cell for cell in cells if is_clock(cell) or (digits and re.fullmatch(r"\d{1,6}", cell))
    ]
    return 2 * len(clocks) > len(cells)


def _is_clock_after_date(table: SourceTable, name: str) -> bool:
    cells = _cells(table[name])
    on_minutes = (
        r"[012]?\d[0-5]\d00|0+"
        if any(len(cell) > 4 for cell in cells)
        else r"[012]?\d[0-5]\d|[0-5]?\d"
    )
    digits = bool(cells) and all(re.fullmatch(on_minutes, cell) for cell in cells)
    if digits and not table.has_header:
        # Whole prices look the same, but then no date would come twice.
        days = table[table.names[table.names.index(name) - 1]].slice(0, 50)
        return len(days.unique()) < 0.8 * len(days)
    return _is_clock(table[name], digits=False)


def _has_clock(column: pa.ChunkedArray) -> bool:
    if pa.types.is_timestamp(column.type):
        moments = stored_values(column).astype(f"datetime64[{column.type.unit}]")
        return bool(column.type.tz or np.any(moments != moments.astype("datetime64[D]")))
    return any(map(_PAST_MIDNIGHT.search, _cells(column)))
