"""Bars: reading, downloading and writing them."""

from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from orchestrator.config.loader import load_settings
from orchestrator.data.read.reader import Reading, read_source, summarise
from orchestrator.data.read.sources import find_files
from orchestrator.data.settings import MarketSettings
from orchestrator.data.writer import check_destination, write_bars
from orchestrator.errors import InputError, unknown_name
from orchestrator.files import PathText, user_path
from orchestrator.reports.terminal.download import download_display
from orchestrator.reports.terminal.streams import print_note


def read_bars(data: Any, **options: Any) -> pa.Table:
    """The clean bars that a job would run on. Warnings are in the schema's metadata."""
    bars = read_and_write(data, None, options).bars
    metadata = {"symbol": bars.symbol, "warnings": "\n".join(bars.warnings)}
    return bars.to_arrow().replace_schema_metadata(metadata)


def describe_bars(data: Any, *, out: PathText | None = None, **options: Any) -> dict[str, Any]:
    """How the data is read, as `orchestrator data --json` says. `out` gets the clean bars."""
    return summarise(read_and_write(data, out, options))


def fetch_bars(
    symbol: str, exchange: str, timeframe: str = "15m", *, progress: bool = False, **settings: Any
) -> dict[str, Any]:
    """What `orchestrator fetch --json` does and prints; its flags are the settings."""
    from orchestrator.data.fetch import download

    if unknown := settings.keys() - (known := download.Request.__annotations__):
        raise unknown_name("key", min(unknown), known)
    request = download.Request(symbol, exchange, timeframe, **settings)
    if progress:
        with download_display() as show:
            fetched = download.fetch_bars(request, show, print_note)
    else:
        fetched = download.fetch_bars(request)
    summary = summarise(Reading(fetched.bars, (), {}))
    del summary["columns"]
    return {"file": str(fetched.path), "added": fetched.added, **summary}


def read_and_write(data: Any, out: PathText | None, options: dict[str, Any]) -> Reading:
    read_options = load_settings(MarketSettings, None, options).read_options
    destination = None if out is None else user_path(out)
    if destination is not None:
        check_destination(destination)
        if is_read_from(destination, data):
            raise InputError(f"--out {out} is also being read; write to another file")
    reading = read_source(data, read_options)
    if destination is not None:
        write_bars(reading.bars, destination)
    return reading


def is_read_from(path: Path, source: Any) -> bool:
    is_named = isinstance(source, str | PathLike)
    return is_named and path.exists() and any(map(path.samefile, find_files(source)))
