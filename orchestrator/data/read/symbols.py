"""One market at a time: the symbols in a column or in the names of files."""

import re
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import distinct, is_text, sample
from orchestrator.data.read.cells import MONTHS, is_missing, is_value
from orchestrator.data.read.column_names import find_name, listed, name_key, named_for, require_name
from orchestrator.data.read.numbers import looks_numeric
from orchestrator.data.read.roles import Roles, free_columns
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.read.sources import PACKED_SUFFIXES, TABLE_SUFFIXES
from orchestrator.errors import InputError

_DATE_OR_TIMEFRAME = re.compile(
    r"(?:19|20)\d\d(?:[-_.]?\d\d){0,2}(?!\d)"
    r"|(?<![^\W_])(?:\d+(?:[smhdwMHDW]|min|mo)|[MHDW]\d+|d|Q[1-4])(?![^\W_])"
)


def name_from_file(file: str) -> str:
    """BTC_USDT from BTC_USDT-1h-2024-01.csv.gz."""
    path = PurePath(file)
    while path.suffix.lower() in TABLE_SUFFIXES + PACKED_SUFFIXES:
        path = path.with_suffix("")
    parts = (part.strip("-_. ") for part in _DATE_OR_TIMEFRAME.split(path.name))
    return next(filter(None, parts), path.parent.name or path.name)


def choose_files(paths: list[Path], symbol: str | None) -> list[Path]:
    """Files whose names hold different tickers are different markets."""
    shared = set.intersection(*(set(_tickers(path)) for path in paths))
    markets: dict[str, list[Path]] = {}
    for path in paths:
        if not set(_tickers(path)) <= shared or len(paths) == 1:
            markets.setdefault(_market_name(path, shared), []).append(path)
    if len(markets) < 2:
        named = [
            path for path in paths if name_key(name_from_file(path.name)) == name_key(symbol or "")
        ]
        return (symbol and named) or paths
    if symbol is None:
        raise several_symbols("the files hold", list(markets))
    holding = [name for name in markets if name_key(symbol) in name_key(name)]
    if len(holding) == 1:
        return markets[holding[0]]
    return markets[require_name(symbol, list(markets), "symbol")]


def _tickers(path: PurePath) -> list[str]:
    words = re.findall(r"[^\W_]+", _DATE_OR_TIMEFRAME.sub(" ", str(path.with_suffix(""))))
    return [
        word for word in words if word.isupper() and len(word) > 1 and word.lower() not in MONTHS
    ]


def _market_name(path: PurePath, shared: set[str]) -> str:
    own = [ticker for ticker in _tickers(path) if ticker not in shared]
    name = name_from_file(path.name)
    return name if all(ticker in name for ticker in own) else "_".join(dict.fromkeys(own))


def several_symbols(holder: str, symbols: list[str]) -> InputError:
    return InputError(f"{holder} several symbols, {listed(symbols)}; choose one with --symbol")


def find_symbol_column(table: SourceTable, roles: Roles) -> str | None:
    if "symbol" in roles:
        return roles["symbol"]
    free = free_columns(table, roles)
    if table.has_header:
        return next((name for name in named_for("symbol", free) if _are_labels(table, name)), None)
    return next((name for name in free if _are_tickers(table[name])), None)


def _are_labels(table: SourceTable, name: str) -> bool:
    """Symbols may be digits, but a column of numbers called "market" is a series."""
    column = table[name]
    if not (is_text(column) or pa.types.is_integer(column.type)):
        return False
    return not looks_numeric(column) or name_key(name) in ("symbol", "ticker", "code")


def _are_tickers(column: pa.ChunkedArray) -> bool:
    cells = [cell for cell in sample(column, 40) if not is_missing(cell)] if is_text(column) else []
    return bool(cells) and not any(
        is_value(cell) or name_key(cell) in ("true", "false") for cell in cells
    )


def symbols_in(table: SourceTable, column: str | None) -> list[str]:
    symbols = [] if column is None else distinct(table[column])[0]
    return list(dict.fromkeys(filter(None, symbols or [table.symbol or ""])))


def rows_of_symbol(table: SourceTable, column: str | None, symbol: str) -> SourceTable | None:
    """None if the table holds only other markets."""
    symbols = symbols_in(table, column)
    if not symbols:
        return table
    found = find_name(symbol, symbols, "symbol")
    if found is None:
        return None
    if column is not None and len(symbols) > 1:
        texts, places = distinct(table[column])
        table = table.take(np.flatnonzero(np.array([text == found for text in texts])[places]))
    return replace(table, symbol=found)
