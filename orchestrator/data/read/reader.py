"""The one reader of bars, behind every command and the Python API."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.data.asset_classes import AS_GIVEN, ASSET_CLASSES, Inference, infer_asset_class
from orchestrator.data.bars import MAX_BARS, PRICE_COLUMNS, Bars
from orchestrator.data.days import parse_day
from orchestrator.data.funding import FUNDING_COLUMN, unfunded
from orchestrator.data.read.adjustment import adjust, unadjusted
from orchestrator.data.read.anomalies import find_anomalies
from orchestrator.data.read.column_names import name_key
from orchestrator.data.read.extraction import (
    Extraction,
    Part,
    choose_symbol,
    extract_rows,
    markets_in,
)
from orchestrator.data.read.funding_files import with_funding_files
from orchestrator.data.read.market_files import (
    File,
    choose_market,
    group_files,
    list_files,
    match_symbol,
    of_one_length,
    open_files,
)
from orchestrator.data.read.period import parse_period
from orchestrator.data.read.repairs import clean
from orchestrator.data.read.source_table import check_size
from orchestrator.data.read.sources import read_tables
from orchestrator.data.resampling import resample
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import bar_seconds, irregular_gap, parse_timeframe
from orchestrator.data.zones import parse_zone
from orchestrator.errors import InputError

UNNAMED = "table"  # the symbol of bars that come from memory without one
NO_OPTIONS = ReadOptions()
_UNFUNDED_HOURS = 7 * 24  # an empty cell may mean a rate of 0, but hardly for a week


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
    check_options(options)
    if isinstance(source, Bars):
        check_size(len(source), MAX_BARS, source.symbol)
        held = np.flatnonzero(period.holds(source.time))
        bars = source[held[0] : held[-1] + 1] if len(held) else source
        return Reading(_resampled(adjust(bars) if options.adjust else bars, options), (), {})
    wanted = options.symbol
    if isinstance(source, str | os.PathLike):
        files = choose_market(group_files(list_files(source, MAX_BARS)), wanted)
        tables = open_files(of_one_length(files.bars, options), MAX_BARS)
        name, funding = files.name, files.funding
    else:
        tables, name, funding = read_tables(source, MAX_BARS), UNNAMED, []
    markets = markets_in(tables, options)
    is_named = wanted is not None and match_symbol(wanted, [name]) is not None
    symbol = choose_symbol(
        markets, None if is_named and len(markets) == 1 else wanted, tables[0].label
    )
    return read_parts(markets[symbol], symbol or wanted or name, options, funding)


def read_parts(
    parts: list[Part], symbol: str, options: ReadOptions, funding: Sequence[File] = ()
) -> Reading:
    """One market's bars, from all that the tables hold of it."""
    found = extract_rows(parts, options)
    # Cutting comes first, so that a fault outside the period is no obstacle.
    rows = found.rows[parse_period(options).holds(found.rows.time, found.rows.written)]
    asset_class, reason = _asset_class(found, parts[0].table.metadata, symbol, options)
    bars = replace(clean(rows, symbol), asset_class=asset_class, asset_class_reason=reason)
    if options.adjust:
        bars = adjust(bars)
    if funding:
        bars = with_funding_files(bars, funding)
    doubts = [*unadjusted(bars), *find_anomalies(bars, rows.where_at)]
    if FUNDING_COLUMN in bars.extras and not funding:
        doubts += unfunded(bars, _UNFUNDED_HOURS)
    bars = replace(bars, warnings=(*dict.fromkeys(found.warnings), *bars.warnings, *doubts))
    return Reading(_resampled(bars, options), found.rows.files, found.roles)


def _asset_class(
    found: Extraction, metadata: dict[str, str], symbol: str, options: ReadOptions
) -> Inference:
    """As given, else as this program wrote it into the file, else from all of the file's rows."""
    by_symbol = {name_key(name): given for name, given in options.asset_classes.items()}
    if given := by_symbol.get(name_key(symbol), options.asset_class):
        return Inference(given, AS_GIVEN)
    if (written := metadata.get("asset_class")) in ASSET_CLASSES:
        return Inference(written, metadata.get("asset_class_reason", "its file says so"))
    return infer_asset_class(symbol, found.rows.time, found.rows.columns, found.roles.values())


def _resampled(bars: Bars, options: ReadOptions) -> Bars:
    if options.timeframe is None:
        return bars
    zone, timeframe = parse_zone(options.timezone), parse_timeframe(options.timeframe)
    day = None if options.day_starts is None else parse_day(options.day_starts, zone)
    return resample(bars, timeframe, day, zone, options.funding_interval)


def check_options(options: ReadOptions) -> None:
    """Before a large file is read."""
    parse_period(options)
    if options.timeframe is not None:
        parse_timeframe(options.timeframe)
    if options.day_starts is not None:
        parse_day(options.day_starts, parse_zone(options.timezone))
        if options.timeframe is None:
            raise InputError("--day-starts anchors the bars of --timeframe; give that too, like 1d")


def summarise(reading: Reading) -> dict[str, Any]:
    bars = reading.bars
    step = bar_seconds(bars.time)
    interval = float(irregular_gap(bars.time, step) or step)
    volume = None if bars.volume is None else float(bars.volume[0])
    return {
        "symbol": bars.symbol,
        "rows": len(bars),
        "asset_class": bars.asset_class,
        "asset_class_reason": bars.asset_class_reason,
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
