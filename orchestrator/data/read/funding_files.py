"""Funding rates that lie in files of their own, as freqtrade and Binance's archive keep them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.data.bars import Bars
from orchestrator.data.funding import to_the_minute, unfunded, with_payments
from orchestrator.data.read.column_names import named_for
from orchestrator.data.read.market_files import File, open_files
from orchestrator.data.read.numbers import read_numbers
from orchestrator.data.read.source_table import NoDataError, SourceTable
from orchestrator.data.read.time_columns import find_time
from orchestrator.data.read.times import read_times
from orchestrator.errors import InputError
from orchestrator.text import name_key


def with_funding_files(bars: Bars, files: Sequence[File]) -> Bars:
    try:
        tables = open_files(files)
    except NoDataError as error:
        return replace(bars, warnings=(*bars.warnings, f"there are no funding rates: {error}"))
    times = np.concatenate([read_times(table, *find_time(table, {})) for table in tables])
    rates = np.concatenate([read_numbers(table, _rate_column(table)) for table in tables])
    # freqtrade pads a file with zeros, and may have kept both an 8h and a 1h one.
    paid = ~np.isnat(times) & (np.nan_to_num(rates) != 0)
    paid_at, first = np.unique(to_the_minute(times[paid]), return_index=True)
    bars = with_payments(bars, paid_at, rates[paid][first])
    known = with_payments(bars, to_the_minute(times[~np.isnat(times)]), rates[~np.isnat(times)])
    return replace(bars, warnings=(*bars.warnings, *unfunded(known)))


def _rate_column(table: SourceTable) -> str:
    """freqtrade stores a rate as the open of a bar."""
    names = [name for name in table.names if name_key(name).endswith("fundingrate")]
    names += named_for("open", table.names) if table.has_header else table.names[1:2]
    if not names:
        raise InputError(f"{table.label} has no funding_rate column; move it out of the folder")
    return names[0]
