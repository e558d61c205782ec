"""`signal --holdings`: the user's real positions, and the trades that bring them to the bot's."""

import math
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from orchestrator.data.read.column_names import named_for, role_key
from orchestrator.data.read.numbers import read_numbers
from orchestrator.data.read.source_table import NoDataError, SourceTable
from orchestrator.data.read.sources import read_symbol_table
from orchestrator.data.writer import unguarded
from orchestrator.engine.instrument import Instrument
from orchestrator.errors import InputError, unknown_name
from orchestrator.exports.allocation import lot_of, tidy
from orchestrator.exports.signal_json import SIGNS, MarketSignal, Rebalancing
from orchestrator.files import user_path
from orchestrator.text import listed, name_key
from orchestrator.units import format_number

_UNITS = ("quantity", "qty", "shares", "units", "position")
_CONTRACTS = ("contracts", "lots")
_SIDE_COLUMNS = ("side", "direction", "longshort")
_SIDES = SIGNS | {"buy": 1, "sell": -1}
_SAME_QUANTITY = 1e-9  # relative


class Holdings(NamedTuple):
    quantities: dict[str, float]  # in units, by the markets' own symbols
    others: dict[str, float]  # as they were written
    warnings: list[str]


def read_holdings(source: Any, instruments: Mapping[str, Instrument]) -> Holdings:
    """From a file, a data frame or a dictionary by symbol. A symbol's rows add up."""
    if isinstance(source, Mapping):
        source = pa.table({"symbol": [*source], "quantity": list(map(str, source.values()))})
    try:
        table = read_symbol_table(source)
    except NoDataError as error:
        if isinstance(source, str | PathLike) and not _is_header_alone(user_path(source)):
            raise InputError(f"{error}; for an empty account, write symbol,quantity") from None
        return Holdings({}, {}, [])
    symbols = _texts(table, next(iter(named_for("symbol", table.names)), None) or "symbol")
    column = _named(table, _UNITS + _CONTRACTS) or table.require("quantity")
    side_column = _named(table, _SIDE_COLUMNS)
    by_key = {name_key(symbol): symbol for symbol in instruments}
    found = Holdings({}, {}, table.warnings)
    for row, amount in enumerate(read_numbers(table, column).tolist()):
        if not (written := symbols[row]):
            if math.isnan(amount):
                continue
            raise InputError(f"{table.where(row)} has a quantity but no symbol")
        symbol = written if written in instruments else by_key.get(name_key(written))
        if math.isnan(amount) and symbol is None:
            table.warn(f"{written!r} is no market here and has no quantity, so it is passed over")
            continue
        if math.isnan(amount):
            raise table.cell_error(column, row, "is no quantity; write 0 if you hold none")
        signed = _signed(table, side_column, row, amount) if side_column else amount
        if symbol is None:
            found.others[written] = tidy(found.others.get(written, 0.0) + signed)
            continue
        if symbol in found.quantities:
            table.warn(f"{symbol!r} has several rows, which are added up")
        units = _in_units(table, column, row, signed, instruments[symbol])
        found.quantities[symbol] = tidy(found.quantities.get(symbol, 0.0) + units)
    for symbol in found.others:
        table.warn(f"{unknown_name('symbol', symbol, instruments)} (that holding is left alone)")
    return found


def _is_header_alone(path: Path) -> bool:
    """An empty file may be an export that failed, and a lone row may be a holding."""
    text = path.read_text("latin-1").replace("\0", "").lower() if path.is_file() else ""
    return any(key in text for key in _UNITS + _CONTRACTS) and not any(map(str.isdigit, text))


def _texts(table: SourceTable, name: str) -> list[str]:
    cells = table[table.require(name)].cast(pa.string()).to_pylist()
    return [unguarded((cell or "").strip()) for cell in cells]


def _named(table: SourceTable, keys: Sequence[str]) -> str | None:
    found = (name for key in keys for name in table.names if role_key(name) == key)
    return next(found, None)


def _signed(table: SourceTable, column: str, row: int, amount: float) -> float:
    sign = _SIDES.get(name_key(str(table[column][row].as_py())))
    if amount and (sign is None or amount < 0 < sign):
        problem = "contradicts the quantity" if sign else f"is none of {listed([*_SIDES])}"
        raise table.cell_error(column, row, problem)
    return abs(amount) * (sign or 0)


def _in_units(
    table: SourceTable, column: str, row: int, amount: float, instrument: Instrument
) -> float:
    if role_key(column) in _CONTRACTS:
        return amount * instrument.multiplier
    # Brokers list futures in contracts, under the same heading.
    if instrument.multiplier != 1 and (lot := lot_of(instrument)) and tidy(amount / lot) % 1:
        size = format_number(instrument.multiplier)
        problem = f"is no whole lot in units, of which a contract has {size}"
        raise table.cell_error(column, row, f"{problem}; for contracts, name the column contracts")
    return amount


def trades_towards(
    markets: Sequence[MarketSignal],
    holdings: Mapping[str, float],
    instruments: Mapping[str, Instrument],
) -> list[Rebalancing]:
    """Those that free money come first, and stop and limit entries last."""
    trades = []
    for market in markets:
        symbol, wanted = market["symbol"], market["net_quantity"]
        held, instrument = holdings.get(symbol, 0.0), instruments[symbol]
        if not math.isclose(held, wanted, rel_tol=_SAME_QUANTITY):
            trades.append(_trade(symbol, instrument, held, wanted, "market", None))
        for it in market["orders"]:
            if it["price"] is not None and it["quantity"]:
                filled = tidy(wanted + SIGNS[it["side"]] * it["quantity"])
                trades.append(_trade(symbol, instrument, wanted, filled, it["type"], it["price"]))
    return sorted(trades, key=lambda it: (it["type"] != "market", _adds_exposure(it)))


def _adds_exposure(trade: Rebalancing) -> bool:
    return abs(trade["wanted"]) > abs(trade["held"])


def _trade(
    symbol: str, instrument: Instrument, held: float, wanted: float, kind: str, price: float | None
) -> Rebalancing:
    trade: Rebalancing = {
        "symbol": symbol,
        "action": "buy" if wanted > held else "sell",
        "quantity": tidy(abs(wanted - held)),
        "type": kind,
        "price": price,
        "held": held,
        "wanted": wanted,
    }
    if instrument.multiplier != 1:
        trade["contracts"] = tidy(trade["quantity"] / instrument.multiplier)
    return trade
