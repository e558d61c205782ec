"""How much each fill of a list added to a position, or took from it."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orchestrator.data.arrays import Mask, is_text, sample, text_column
from orchestrator.data.bars import Floats
from orchestrator.data.read.cells import is_clock, is_date
from orchestrator.data.read.numbers import read_numbers
from orchestrator.kernels.records import Array
from orchestrator.text import name_key
from orchestrator.tradelogs.log_table import LogTable

_FILLED = ("filledqty", "filledquantity", "executedqty", "fillqty", "executed", "filled")
_FEES = ("fee", "fees", "tradingfee", "commission")
_FEE_UNITS = ("feecoin", "feeasset", "feecurrency", "feeunit", "commissionasset")
_LARGEST_FEE = 0.02  # of a fill. A greater one is in another unit than its quantity.
_WITH_UNIT = re.compile(r"([-+\d.,'\s]*\d(?:[eE][+-]?\d+)?)\s*(?![eE]\d+$)([^\W\d_]\w*)")
_QUOTE_COIN = re.compile("f?d?usd|eur|btc|eth|bnb|try")
_MULTIPLES = ("k", "K", "M", "B", "T")  # as in 10k, which the reader of numbers knows


class Sizes(NamedTuple):
    ordered: Floats
    held: Floats  # after a fee that was taken in the coin itself
    in_coins: Mask  # the fills whose quantity or fee shows that coins changed hands


def filled_column(log: LogTable) -> str | None:
    """Of an order, what was filled. Some lists have a time or a yes under such a name."""
    name = log.named(*_FILLED)
    cells = sample(log.table[name], 20) if name else []
    is_other = any(is_date(it) or is_clock(it) or it[0].isalpha() for it in cells)
    return None if is_other else name


def read_amounts(log: LogTable, name: str) -> tuple[Floats, Array]:
    """Cells like 0.7ETH or 1 Lots, as numbers and the keys of their units."""
    if not is_text(log.table[name]):
        return read_numbers(log.table, name), log.words(None)
    cells = [(cell or "").strip() for cell in log.table[name].to_pylist()]
    numbers, units = zip(*map(_split, cells, log.tickers().tolist()), strict=True)
    place = log.table.names.index(name)
    arrow = log.table.arrow.set_column(place, name, text_column(numbers))
    return read_numbers(replace(log.table, arrow=arrow), name), np.array(units)


def _split(cell: str, ticker: str) -> tuple[str, str]:
    if (match := _WITH_UNIT.fullmatch(cell)) is None:
        return cell, ""
    number, unit = match[1], name_key(match[2])
    # The name of a coin may begin with digits, as in 2.51INCH.
    digits = ticker[: len(ticker) - len(ticker.lstrip("0123456789"))]
    if digits and ticker.startswith(digits + unit) and number.endswith(digits):
        return number.removesuffix(digits).strip(), digits + unit
    is_coin = ticker.startswith(unit) and _QUOTE_COIN.match(ticker, len(unit))
    return (cell, "") if match[2] in _MULTIPLES and not is_coin else (number, unit)


def read_sizes(log: LogTable, signs: Floats) -> Sizes:
    """In the asset's own units. Without quantities, all fills are alike."""
    if (name := filled_column(log) or log.headers.first("quantity")) is None:
        return Sizes(np.ones(len(signs)), np.ones(len(signs)), np.zeros(len(signs), bool))
    sizes, units = read_amounts(log, name)
    sizes, tickers = np.abs(sizes), log.tickers()
    log.refuse(name, ~((sizes > 0) & (sizes < math.inf)), "is no quantity of a fill; correct it")
    in_coins = (units != "") & np.char.startswith(tickers, units)
    in_money = (units != "") & np.char.endswith(tickers, units) & ~in_coins
    if in_money.any() and log.headers.first("entry_price"):
        sizes = np.where(in_money, sizes / log.prices("entry_price"), sizes)
    kinds = np.where(in_coins | in_money, "", np.char.rstrip(units, "s"))
    _, firsts, places = np.unique(tickers, return_index=True, return_inverse=True)
    problem = "has another unit than the ticker's first fill; write them all in one"
    log.refuse(name, kinds != kinds[firsts][places], problem)
    fees = _fees_in_the_coin(log, np.where(tickers == "", units, tickers))
    fees = np.where(fees < _LARGEST_FEE * sizes, fees, 0.0)
    # An inverse contract charges its coin on sales too.
    charged = (fees > 0) & ~np.isin(tickers, tickers[(fees > 0) & (signs < 0)])
    return Sizes(sizes, sizes - signs * fees, in_coins | charged)


def _fees_in_the_coin(log: LogTable, markets: Array) -> Floats:
    name, unit_column = log.named(*_FEES), log.named(*_FEE_UNITS)
    has_units = name and any(map(_WITH_UNIT.fullmatch, sample(log.table[name])))
    if name is None or not (unit_column or has_units):
        return np.zeros(len(markets))
    fees, units = read_amounts(log, name)
    units = np.where(units == "", log.words(unit_column), units)
    is_own = (units != "") & np.char.startswith(markets, units)
    return np.where(is_own, np.nan_to_num(np.abs(fees)), 0.0)
