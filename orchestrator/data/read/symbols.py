"""The column that says which market a row belongs to."""

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Integers, distinct, is_text, sample
from orchestrator.data.read.cells import is_missing, is_value
from orchestrator.data.read.column_names import named_for
from orchestrator.data.read.numbers import looks_numeric
from orchestrator.data.read.roles import Roles, free_columns
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.writer import unguarded
from orchestrator.text import name_key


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


def rows_by_symbol(table: SourceTable, column: str | None) -> dict[str, Integers | None]:
    """None stands for every row, and a blank for a market that the table doesn't name."""
    texts, places = ([], np.empty(0, np.int64)) if column is None else distinct(table[column])
    texts = list(map(unguarded, texts))
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    symbols = list(filter(None, codes))
    if len(set(map(name_key, symbols))) < 2:
        return {next(iter(symbols), table.symbol or ""): None}
    places = np.array([codes[text] for text in texts])[places]
    rows = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
    return {symbol: rows[codes[symbol]] for symbol in symbols}
