"""The file that a download makes or extends. One that would lose anything is left alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from orchestrator.data.bars import Bars
from orchestrator.data.read.numbers import looks_numeric, read_numbers
from orchestrator.data.read.reader import read_source
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.read.sources import read_table
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import Timeframe, bar_seconds, format_span
from orchestrator.data.writer import write_table
from orchestrator.errors import InputError
from orchestrator.text import name_key

_WAY_OUT = "it is unchanged; give another --out"


@dataclass(frozen=True)
class Stored:
    bars: Bars
    table: SourceTable
    roles: dict[str, str]


def load(path: Path, exchange: str, timeframe: Timeframe) -> Stored | None:
    if not path.exists():
        return None
    try:
        table, reading = read_table(path), read_source(path, ReadOptions(verbatim=True))
    except InputError as error:
        raise InputError(f"cannot extend {path}, so {_WAY_OUT} ({error})") from None
    stored = Stored(reading.bars, table, reading.roles)
    if not _is_plain(stored):
        raise InputError(
            f"{path} holds more than clean bars and could not be written back whole; {_WAY_OUT}, "
            "or extend a clean copy made with `orchestrator data FILE --out COPY.parquet`"
        )
    source = table.metadata.get("exchange", exchange)
    if source != exchange:
        raise InputError(f"{path} holds bars from {source}, not {exchange}; {_WAY_OUT}")
    step = bar_seconds(stored.bars.time)
    held = table.metadata.get("timeframe", format_span(step) if step else str(timeframe))
    if held != str(timeframe) and not (
        timeframe.months and abs(step / timeframe.seconds - 1) < 0.1
    ):
        raise InputError(f"{path} holds {held} bars, not {timeframe}; {_WAY_OUT}")
    return stored


def _is_plain(stored: Stored) -> bool:
    """Whether the bars are all that the file holds, with nothing dropped, mended or moved."""
    bars, table, roles = stored.bars, stored.table, stored.roles
    names = {role: roles.get(role, role) for role in bars.columns}
    first_row = 2 if table.separator else 1
    return (
        table.separator in ("", ",")
        and not table.warnings
        and list(table.headers) == table.names
        and set(table.names) == {roles["time"], *names.values()}
        and (len(table), table.row_in_file[0]) == (len(bars), first_row)
        and all(
            np.array_equal(read_numbers(table, names[role]), values, equal_nan=True)
            for role, values in bars.columns.items()
        )
    )


def check_market(stored: Stored, path: Path, symbol: str) -> None:
    held = stored.table.symbol
    if "exchange" in stored.table.metadata and name_key(held or symbol) != name_key(symbol):
        raise InputError(f"{path} holds {held}, not {symbol}; {_WAY_OUT}")


def check_agreement(stored: Stored, path: Path, fetched: Bars) -> None:
    """The bars that were fetched again must be the ones that the file has."""
    _, old, new = np.intersect1d(stored.bars.time, fetched.time, return_indices=True)
    same = np.isclose(stored.bars.open[old], fetched.open[new], rtol=1e-6, atol=0)
    if not len(same) and "exchange" not in stored.table.metadata:
        raise InputError(
            f"the exchange has none of the last bars of {path}, so they may be another market's; "
            + _WAY_OUT
        )
    if 2 * np.count_nonzero(same) < len(same):
        raise InputError(f"the prices in {path} are not those of {fetched.symbol}; {_WAY_OUT}")


def save(
    bars: Bars, path: Path, stored: Stored | None, exchange: str, timeframe: Timeframe
) -> None:
    """An extended file keeps its columns' names and order, and its kind of time."""
    arrow = bars.to_arrow()
    if stored is not None:
        names = {"timestamp": stored.roles["time"], **stored.roles}
        arrow = arrow.rename_columns([names.get(name, name) for name in arrow.column_names])
        arrow = arrow.set_column(0, stored.roles["time"], _time_column(bars, stored))
        arrow = arrow.select(list(dict.fromkeys([*stored.table.names, *arrow.column_names])))
    labels = {"symbol": bars.symbol, "exchange": exchange, "timeframe": str(timeframe)}
    kept = {} if stored is None else stored.table.metadata
    write_table(arrow.replace_schema_metadata(kept | labels), path)


def _time_column(bars: Bars, stored: Stored) -> pa.Array:
    column = stored.table[stored.roles["time"]]
    time = pa.array(bars.time, pa.timestamp("us", "UTC"))
    if pa.types.is_timestamp(column.type):
        return time.cast(column.type)
    if looks_numeric(column):
        last = read_numbers(stored.table, stored.roles["time"])[-1]
        for unit in ("s", "ms", "us", "ns"):
            if stored.bars.time[-1:].astype(f"datetime64[{unit}]").astype(np.int64)[0] == last:
                return time.cast(pa.timestamp(unit, "UTC")).cast(pa.int64())
    return time
