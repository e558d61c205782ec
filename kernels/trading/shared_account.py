"""The steps of a trade one at a time, for an account that trades several markets. CPU only.

Each array of records holds one record.
"""

from orchestrator.kernels.compiler import compile_for_cpu
from orchestrator.kernels.records import Array, at, local_record, or_none
from orchestrator.kernels.trading.accounting import open_ledger, place_order, settle
from orchestrator.kernels.trading.costs import nearest_lots
from orchestrator.kernels.trading.cross_margin import liquidate
from orchestrator.kernels.trading.entries import count_entry
from orchestrator.kernels.trading.one_position import trace_trade
from orchestrator.kernels.trading.structures import EXIT_SEARCH, WHOLE, Account, MarketArrays
from orchestrator.kernels.trading.votes import next_signal

_new_search = local_record(EXIT_SEARCH)


@compile_for_cpu
def list_signals(bots: Array, market: MarketArrays, sides: Array) -> None:
    """Mark each close that would order an entry with its side."""
    last = len(market.bars) - 1
    signal, short = next_signal(market, at(bots, 0), None, 0, last, 0)
    while signal < last:
        sides[signal] = 1 - 2 * short
        signal, short = next_signal(market, at(bots, 0), None, signal + 1, last, 0)


@compile_for_cpu
def open_account(ledgers: Array, market: MarketArrays, account: Account) -> None:
    open_ledger(at(ledgers, 0), market, account, 0, WHOLE)


@compile_for_cpu
def open_trade(
    positions: Array,
    bots: Array,
    ledgers: Array,
    days: Array,
    market: MarketArrays,
    account: Account,
    free: float,
) -> bool:
    """Size a position that has its side and entry bar, and find its exit. False if dropped.

    `days` is the market's own ledger. Its cursor passes over what the day's limit forbids.
    """
    position, bot, search = at(positions, 0), at(bots, 0), _new_search()
    if not place_order(position, search, bot, at(ledgers, 0), market, account, free):
        return False
    trace_trade(position, search, bot, market, account, None)
    count = at(days, 0)
    count.cursor = count_entry(count, bot, position.entry_bar + 0, or_none(market.extended))
    return True


@compile_for_cpu
def liquidate_trade(
    positions: Array, bar: int, bots: Array, market: MarketArrays, account: Account
) -> None:
    """Under cross margin, at this bar's close."""
    liquidate(at(positions, 0), bar, at(bots, 0), market, account)


@compile_for_cpu
def settle_trade(positions: Array, ledgers: Array, account: Account, may_owe: bool) -> None:
    position = at(positions, 0)
    settle(position, at(ledgers, 0), account, may_owe)
    position.quantity = nearest_lots(position.quantity, account)
