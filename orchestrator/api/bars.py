"""Bars: reading, downloading and writing them."""

from collections.abc import Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from orchestrator.api import keywords
from orchestrator.config.loader import load_settings
from orchestrator.data.arrays import text_column
from orchestrator.data.read.baskets import is_subset, maps_symbols, read_basket
from orchestrator.data.read.reader import Reading, summarise
from orchestrator.data.read.sources import find_files
from orchestrator.data.settings import MarketSettings
from orchestrator.data.writer import check_destination, labelled_table, write_table
from orchestrator.engine.account_settings import InstrumentTable
from orchestrator.errors import InputError, unknown_name
from orchestrator.files import PathText, user_path
from orchestrator.reports.terminal.download import download_display
from orchestrator.reports.terminal.streams import print_note

Symbols = str | Sequence[str] | None


class _ReadingSettings(MarketSettings, InstrumentTable):
    """Of the table, only the asset classes matter here."""


def read_bars(data: Any, *, symbols: Symbols = None, **options: Unpack[keywords.Bars]) -> pa.Table:
    """The clean bars that a job would run on. Warnings are in the schema's metadata.

    A basket's markets stand one below another, with a `symbol` column.
    """
    readings, warnings = read_and_write(data, None, {**options}, symbols)
    table = _as_table(readings, is_basket(data, symbols, readings))
    metadata = (table.schema.metadata or {}) | {b"warnings": "\n".join(warnings)}
    return table.replace_schema_metadata(metadata)


def describe_bars(
    data: Any,
    *,
    out: PathText | None = None,
    symbols: Symbols = None,
    **options: Unpack[keywords.Bars],
) -> dict[str, Any]:
    """How the data is read, as `orchestrator data --json` says. `out` gets the clean bars.

    A basket gives `markets`, with that for each, and its `warnings` summed up.
    """
    readings, warnings = read_and_write(data, out, {**options}, symbols)
    if not is_basket(data, symbols, readings):
        return summarise(readings[0])
    return {"markets": [summarise(reading) for reading in readings], "warnings": warnings}


def fetch_bars(
    symbol: str | Sequence[str],
    exchange: str,
    timeframe: str = "15m",
    *,
    progress: bool = False,
    **settings: Unpack[keywords.Fetch],
) -> dict[str, Any]:
    """What `orchestrator fetch --json` does and prints; its flags are the settings.

    A list of symbols gives `markets`, with that for each, and `out` is then a folder.
    """
    from orchestrator.data.fetch import download

    def describe(fetched: download.Download) -> dict[str, Any]:
        summary = summarise(Reading(fetched.bars, (), {}))
        del summary["columns"]
        return {"file": str(fetched.path), "added": fetched.added, **summary}

    if unknown := settings.keys() - (known := download.Request.__annotations__):
        raise unknown_name("key", min(unknown), known)
    request = download.Request(str(symbol), exchange, timeframe, **settings)
    note = print_note if progress else lambda message: None
    with download_display() if progress else nullcontext(lambda *state: None) as show:
        if isinstance(symbol, str):
            return describe(download.fetch_bars(request, show, note))
        return {"markets": list(map(describe, download.fetch_basket(request, symbol, show, note)))}


def read_and_write(
    data: Any, out: PathText | None, options: dict[str, Any], symbols: Symbols = None
) -> tuple[list[Reading], list[str]]:
    settings = load_settings(_ReadingSettings, None, options)
    destination = None if out is None else user_path(out)
    if destination is not None:
        check_destination(destination)
        if is_read_from(destination, data):
            raise InputError(f"--out {out} is also being read; write to another file")
    readings, warnings = read_basket(data, settings.read_options, symbols)
    settings.check_symbols([each.bars.symbol for each in readings], is_subset(symbols))
    if destination is not None:
        write_table(_as_table(readings, is_basket(data, symbols, readings)), destination)
    return readings, warnings


def is_basket(data: Any, symbols: Symbols, readings: list[Reading]) -> bool:
    """Whether one was found or asked for, however many markets it turns out to have."""
    is_several = len(readings) > 1 or (isinstance(data, list | tuple) and len(data) > 1)
    return symbols is not None or is_several or maps_symbols(data)


def _as_table(readings: list[Reading], with_symbols: bool) -> pa.Table:
    markets = [reading.bars for reading in readings]
    if not with_symbols:
        return labelled_table(markets[0])
    tables = [
        bars.to_arrow().add_column(0, "symbol", text_column([bars.symbol] * len(bars)))
        for bars in markets
    ]
    return pa.concat_tables(tables, promote_options="default")


def is_read_from(path: Path, source: Any) -> bool:
    if maps_symbols(source) or isinstance(source, list | tuple):
        parts = source.values() if maps_symbols(source) else source
        return any(is_read_from(path, part) for part in parts)
    is_named = isinstance(source, str | PathLike)
    return is_named and path.exists() and any(map(path.samefile, find_files(source)))
