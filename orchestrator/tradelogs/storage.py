"""A run's own copy of its trades and prices, in a form that the reader takes as it is."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.data.arrays import arrow_column, release_tables, text_column
from orchestrator.errors import InputError
from orchestrator.jobs.settings import MachineSettings
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.text import name_key
from orchestrator.tradelogs.log import TradeLog, read_log
from orchestrator.tradelogs.prices import BAR_ORDER, Prices
from orchestrator.tradelogs.settings import TradeGridSettings

TRADES_FILE, PRICES_FILE = "trades.parquet", "prices.parquet"
# These have done their work by the time that the copies are written.
_READING = (
    "columns",
    "date_format",
    "encoding",
    "stamps",
    "symbol",
    "start",
    "end",
    "max_hold",
    "trade_columns",
    "trades_date_format",
)


def stored_config(settings: TradeGridSettings) -> dict[str, Any]:
    """`job.toml`, which names the folder's own files."""
    local = {"out", "data", "trades", "looks", *_READING, *MachineSettings.model_fields}
    config = {key: value for key, value in settings.written().items() if key not in local}
    return {"data": PRICES_FILE, "trades": TRADES_FILE} | config


def save_log(log: TradeLog, run: RunFolder) -> None:
    pq.write_table(trades_table(log), run.path / TRADES_FILE)
    write_prices(log.prices, run.path / PRICES_FILE)
    release_tables()


def load_log(settings: TradeGridSettings, run: RunFolder) -> TradeLog:
    stored, both = run.manifest["markets"][0], f"{TRADES_FILE} or {PRICES_FILE}"
    plain = settings.model_copy(update=dict.fromkeys(_READING))
    try:
        log = read_log(plain, run.path / PRICES_FILE, run.path / TRADES_FILE)
    except InputError as error:
        raise run.damaged(both, error) from None
    if checksum(log) != stored["checksum"]:
        raise run.damaged(both, "the run was made on other trades or prices")
    return replace(log, prices=replace(log.prices, name=stored["symbol"]), warnings=())


def checksum(log: TradeLog) -> str:
    digest = hashlib.sha256()
    for values in (log.prices.time, log.prices.values, *_trade_columns(log).values()):
        if values.dtype.kind == "f":
            values = np.where(np.isnan(values), np.nan, values)
        digest.update("\0".join(values).encode() if values.dtype.kind == "U" else values.tobytes())
    return digest.hexdigest()


def trades_table(log: TradeLog) -> pa.Table:
    return pa.table({name: _arrow(values) for name, values in _trade_columns(log).items()})


def write_prices(prices: Prices, path: Any) -> None:
    columns = {}
    if prices.has_tickers:
        tickers = text_column(prices.tickers).chunk(0)
        columns["Ticker"] = pa.DictionaryArray.from_arrays(
            prices.ticker_of_row.astype(np.int64), tickers
        )
    columns["Datetime"] = _arrow(prices.time)
    for name, values in zip(
        BAR_ORDER if prices.has_bars else ["price"], prices.values.T, strict=True
    ):
        columns[name.capitalize()] = _arrow(values)
    table = pa.table(columns, metadata={"synthetic": "true"} if prices.synthetic else None)
    pq.write_table(
        table, path, use_dictionary=["Ticker"], column_encoding={"Datetime": "DELTA_BINARY_PACKED"}
    )


def _trade_columns(log: TradeLog) -> dict[str, Array]:
    own = {
        "Log Row": log.row,
        "Entry Time": log.time,
        "Side": np.where(log.side > 0, "long", "short"),
        "MarketDataStartIndex": log.first,
        "MarketDataEndIndex": log.last,
        "Entry Price": log.entry,
        "Exit Price": log.exit,
    }
    if not np.isnan(log.final).all():
        own["Final Bar Price"] = log.final
    filtered = set(map(name_key, log.columns))
    return {
        name: values for name, values in own.items() if name_key(name) not in filtered
    } | log.columns


def _arrow(values: Array) -> Any:
    if values.dtype.kind == "U":
        return text_column(values.tolist())
    if values.dtype.kind == "M":
        return pa.array(values, pa.timestamp("us", tz="UTC"))
    return arrow_column(values)
