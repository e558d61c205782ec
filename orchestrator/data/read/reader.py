"""The one reader of bars, behind every command and the Python API."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.data.bars import MAX_BARS, PRICE_COLUMNS, Bars
from orchestrator.data.read.anomalies import find_anomalies
from orchestrator.data.read.extraction import extract_rows
from orchestrator.data.read.period import Period, parse_period
from orchestrator.data.read.repairs import clean
from orchestrator.data.read.source_table import check_size
from orchestrator.data.read.sources import find_files, read_files, read_tables, stack_alike
from orchestrator.data.read.symbols import choose_files, name_from_file
from orchestrator.data.resampling import resample
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import bar_seconds, parse_timeframe

UNNAMED = "table"  # the symbol of bars that come from memory without one
NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Reading:
    """Bars, and how they were come by."""

    bars: Bars
    files: tuple[str, ...]
    roles: dict[str, str]  # the column that was taken for the time, the open and so on


def read_bars(source: Any, options: ReadOptions = NO_OPTIONS) -> Bars:
    """Read a file, folder or glob, or a pandas, Polars or Arrow table.

    `Bars` are only cut and resampled.
    """
    return read_source(source, options).bars


def read_source(source: Any, options: ReadOptions = NO_OPTIONS) -> Reading:
    period = parse_period(options)
    timeframe = None if options.timeframe is None else parse_timeframe(options.timeframe)
    if isinstance(source, Bars):
        check_size(len(source), MAX_BARS, source.symbol)
        held = np.flatnonzero(period.holds(source.time))
        reading = Reading(source[held[0] : held[-1] + 1] if len(held) else source, (), {})
    else:
        reading = _read(source, options, period)
    return replace(reading, bars=resample(reading.bars, timeframe)) if timeframe else reading


def _read(source: Any, options: ReadOptions, period: Period) -> Reading:
    if isinstance(source, str | os.PathLike):
        paths = choose_files(find_files(source), options.symbol)
        tables, name = read_files(paths, MAX_BARS), name_from_file(str(paths[0]))
    else:
        tables, name = read_tables(source, MAX_BARS), UNNAMED
    found = extract_rows(stack_alike(tables), options)
    # Cutting comes first, so that a fault outside the period is no obstacle.
    bars = clean(found.rows[period.holds(found.rows.time)], found.symbol or name)
    warnings = (*dict.fromkeys(found.warnings), *bars.warnings, *find_anomalies(bars))
    return Reading(replace(bars, warnings=warnings), found.rows.files, found.roles)


def summarise(reading: Reading) -> dict[str, Any]:
    bars = reading.bars
    interval = float(bar_seconds(bars.time))
    volume = None if bars.volume is None else float(bars.volume[0])
    return {
        "symbol": bars.symbol,
        "rows": len(bars),
        "first": bars.time_at(0).isoformat(),
        "last": bars.time_at(-1).isoformat(),
        "interval_seconds": int(interval) if interval.is_integer() else interval,
        "last_close": float(bars.close[-1]),
        "first_bar": {
            **{name: float(bars.columns[name][0]) for name in PRICE_COLUMNS},
            "volume": volume,
        },
        "columns": reading.roles,
        "extra_columns": list(bars.extras),
        "warnings": list(bars.warnings),
    }
