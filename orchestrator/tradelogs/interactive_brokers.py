"""Interactive Brokers' lists of trades, brought to one row for each fill that stands."""

from dataclasses import replace

import numpy as np

from orchestrator.data.read.column_names import role_key
from orchestrator.data.read.numbers import read_numbers
from orchestrator.tradelogs.fills import has_code
from orchestrator.tradelogs.log_table import LogTable, matching

# The day's closing price, and times of a tax lot. Their names would pass for a trade's own.
_MISLEADING = ("closeprice", "opendatetime")
# A trade may be listed at each of these levels. A Flex query's executions name their order.
_LEVELS = ("execution", "order", "trade")


def is_their_list(log: LogTable) -> bool:
    marks = ("datadiscriminator", "levelofdetail", "ibcommission", "clientaccountid", "conid")
    is_flex = log.named("tradeprice") and log.named("buysell", "opencloseindicator")
    return bool(is_flex or (log.named(*marks) and log.named("tradeprice", "tprice", "price")))


def as_fills(log: LogTable) -> LogTable:
    table = log.table
    kept = [at for at, name in enumerate(table.names) if role_key(name) not in _MISLEADING]
    headers = tuple(table.headers[at] for at in kept)
    log = LogTable(replace(table, arrow=table.arrow.select(kept), headers=headers), log.settings)
    _keep_one_level(log)
    _drop_cancelled(log)
    return log


def _keep_one_level(log: LogTable) -> None:
    if (name := log.named("datadiscriminator", "levelofdetail")) is None:
        return
    levels, tickers = log.words(name), log.tickers()
    kept = np.zeros(len(levels), bool)
    for level in _LEVELS:
        kept |= (levels == level) & ~np.isin(tickers, tickers[kept])
    log.keep(kept, "of tax lots, totals and repeats", "row")


def _drop_cancelled(log: LogTable) -> None:
    """A cancelled fill stays in the list, and a row of the opposite quantity undoes it."""
    cancels = matching(log.words(log.side_column()), "(?:buy|sell)ca")
    if codes := log.named("code", "notescodes"):
        cancels |= has_code(log, codes, "ca")
    if not cancels.any() or (name := log.headers.first("quantity")) is None:
        return
    quantities, prices = read_numbers(log.table, name), log.prices("entry_price")
    tickers, times, undone = log.tickers(), log.role_times("entry_time"), np.zeros_like(cancels)
    for row in np.flatnonzero(cancels):
        is_alike = (tickers == tickers[row]) & (prices == prices[row])
        alike = np.flatnonzero(is_alike & (quantities == -quantities[row]) & ~undone)
        if len(alike) and not undone[row]:
            nearest = np.lexsort((np.abs(times[alike] - times[row]), ~cancels[alike]))[0]
            undone[[row, alike[nearest]]] = True
    log.keep(~(cancels | undone), "of cancelled fills", "row")
