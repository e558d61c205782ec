"""The columns that filters read, and whether they were known at entry."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import distinct
from orchestrator.data.bars import Floats
from orchestrator.data.read.cells import is_missing
from orchestrator.data.read.column_names import find_name
from orchestrator.data.read.numbers import read_numbers
from orchestrator.errors import InputError
from orchestrator.kernels.records import Array
from orchestrator.text import shown
from orchestrator.tradelogs.headers import sounds_like_outcome
from orchestrator.tradelogs.lists import KNOWN_AT_ENTRY, OFF, Lists
from orchestrator.tradelogs.log_table import LogTable

_FEWEST_TO_JUDGE = 30
_TELLING_CORRELATION = 0.95


def read_filter_column(
    log: LogTable, name: str, keys: Lists, implied: Mapping[str, Array]
) -> Array:
    """Times, text ("" if missing), or floats in the column's own precision (NaN if missing).

    `implied` holds what is known of every trade, by role, even if no column says it.
    """
    table = log.table
    labels = [value for value in keys.get("equals", ()) if value != OFF]
    is_text = keys.get("equals") == [OFF] or any(isinstance(label, str) for label in labels)
    kind = "M" if "time_of_day" in keys else "U" if is_text else "f"
    header = find_name(name, table.names)
    if header is None:
        role = find_name(name, list(implied))
    elif header == log.side_column():
        role = "side"
    else:
        role = "entry_time" if header == log.headers.first("entry_time") else None
    if role is not None and implied[role].dtype.kind == kind:
        return implied[role]
    header = table.require(name)
    if kind == "M":
        return log.times(header)
    if kind == "U":
        texts, places = distinct(table[header])
        return np.array(["" if is_missing(text) else text for text in texts])[places]
    values, stored = read_numbers(table, header), table[header].type
    return values.astype(f"f{stored.byte_width}") if pa.types.is_floating(stored) else values


def refuse_outcome(name: str, values: Array, returns: Floats) -> None:
    if sounds_like_outcome(name):
        sign = "is named like an outcome"
    elif values.dtype.kind == "f" and _follows(values.astype(np.float64), returns):
        sign = "follows the trades' own returns"
    else:
        return
    raise InputError(
        f"the column {shown(name)} {sign}, and a filter on an outcome picks winners by hindsight; "
        f"if it was known at entry, add {KNOWN_AT_ENTRY} = true to its filter"
    )


def _follows(values: Floats, returns: Floats) -> bool:
    known = ~np.isnan(values)
    if known.sum() < _FEWEST_TO_JUDGE:
        return False
    values, returns = values[known], returns[known]
    # By signs too, which gives away a profit in money and a flag for winners.
    pairs = ((values, returns), (values > 0, returns > 0))
    with np.errstate(all="ignore"):
        return any(abs(np.corrcoef(*pair)[0, 1]) > _TELLING_CORRELATION for pair in pairs)
