"""A file's column of spreads between the bid and the ask, in the price's own units."""

from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import is_text, last_known, sample
from orchestrator.data.bars import PRICE_COLUMNS, SPREAD_COLUMN, Bars, Floats
from orchestrator.data.read.numbers import looks_numeric, read_numbers
from orchestrator.data.read.roles import Roles, free_columns
from orchestrator.data.read.source_table import SourceTable
from orchestrator.text import name_key, shown
from orchestrator.units import format_number

# Shares of the price.
_WIDE, _WIDEST = 0.005, 0.05
_MOST_DECIMALS = 10


def read_spread(
    table: SourceTable, roles: Roles, prices: dict[str, Floats]
) -> tuple[str, Floats] | None:
    """The column that `--columns` names, or else one called so that can be a cost."""
    named = (name for name in free_columns(table, roles) if name_key(name) == SPREAD_COLUMN)
    name = roles.get(SPREAD_COLUMN, next((it for it in named if looks_numeric(table[it])), None))
    if name is None:
        return None
    spread = read_numbers(table, name)
    known = ~np.isnan(spread + sum(prices[role] for role in PRICE_COLUMNS))
    if not known.any():
        return None
    values, close = spread[known], prices["close"][known]
    heights = (prices["high"] - prices["low"])[known]
    is_whole = bool(np.all(values == np.rint(values))) and "symbol" not in table.metadata
    is_wide = np.median(values) > min(_WIDE * np.median(close), np.median(heights))
    is_metatrader = _is_metatrader(table, name)
    in_points = is_whole and (is_metatrader or is_wide)
    point = 10.0 ** -_decimals(table, str(roles["close"]), prices) if in_points else 1.0
    if SPREAD_COLUMN in roles:
        table.refuse(name, spread < 0, "is negative, so it is no spread")
    is_height = bool(np.allclose(values, heights, atol=0)) and values.any()
    is_other = values.min() < 0 or is_height or np.median(values * point / close) > _WIDEST
    if is_other and SPREAD_COLUMN not in roles:
        table.warn(f"{shown(name)} is no spread between a bid and an ask, so it is not charged")
        return None
    if point != 1 and not is_metatrader:
        table.warn(
            f"took {shown(name)} to count points of {format_number(point)}; "
            "if it is no cost, give --columns spread=_"
        )
    return name, spread / round(1 / point)


def _is_metatrader(table: SourceTable, name: str) -> bool:
    keys = set(map(name_key, table.headers))
    return name == "<SPREAD>" or (bool(keys & {"tickvol", "tickvolume"}) and "volume" not in keys)


def _decimals(table: SourceTable, close: str, prices: dict[str, Floats]) -> int:
    """A point is the price's last digit, which the text shows even where it is always 0."""
    cells = sample(table[close], 40) if is_text(table[close]) else []
    written = {len(cell.replace(",", ".").partition(".")[2]) for cell in cells}
    values = np.concatenate([prices[role][-10_000:] for role in PRICE_COLUMNS])
    values = values[~np.isnan(values)]
    tolerance = 1e-7 if np.array_equal(values, values.astype(np.float32)) else 1e-12
    fitting = (
        count
        for count in range(_MOST_DECIMALS)
        if np.allclose(values, values.round(count), tolerance, 0)
    )
    needed = next(fitting, _MOST_DECIMALS)
    # A program that pads every price alike, as to 1.08500000, says nothing of the point.
    padded = written.pop() if len(written) == 1 else 0
    return padded if needed < padded <= min(needed + 2, 5) else needed


def with_every_spread(bars: Bars) -> Bars:
    """An empty cell takes the last known spread, as no trade is free of one."""
    spread = bars.extras.get(SPREAD_COLUMN)
    if spread is None or not (empty := np.isnan(spread)).any():
        return bars
    extras = {name: values for name, values in bars.extras.items() if name != SPREAD_COLUMN}
    if not empty.all():
        extras[SPREAD_COLUMN] = spread[last_known(empty)]
    return replace(bars, extras=extras)
