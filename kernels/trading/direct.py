"""Bots of one position that make their own summaries, a bot at a time.

A GPU's threads run this. So does a CPU for a few bots, since `lanes` takes longer to compile.
"""

from orchestrator.kernels.compiler import Kernel, compile_for_cpu, shared
from orchestrator.kernels.records import Array, at, copy_record, local_array, local_record, or_none
from orchestrator.kernels.trading.accounting import (
    enter,
    open_ledger,
    place_single_order,
    record_trade,
    signal_of,
)
from orchestrator.kernels.trading.cross_margin import liquidate_if_due
from orchestrator.kernels.trading.one_position import (
    apply_cooldown,
    finish_trade,
    seek_entry,
    trace_trade,
)
from orchestrator.kernels.trading.scoring import score
from orchestrator.kernels.trading.sizing import remember_balance
from orchestrator.kernels.trading.structures import (
    EXIT_SEARCH,
    LEDGER,
    POSITION,
    WHOLE,
    BotRecord,
    Ledger,
    Sweep,
)
from orchestrator.kernels.trading.summaries import (
    BAR_SUMS,
    SUMMARY_PARTS,
    Summaries,
    Trade,
    add_counts,
    add_trade,
    may_share_bars,
    sum_bars,
    summarise,
)
from orchestrator.kernels.trading.trade_cache import TradeCaches, look_up_trade
from orchestrator.kernels.trading.votes import Votes

ALL_TURNS = 2**31
_SOUGHT_A_TURN = 1024  # bars; a bot with rare signals must not hold up its warp for long

_new_position, _new_search, _new_sums = map(local_record, (POSITION, EXIT_SEARCH, BAR_SUMS))
_new_ledger = local_record(LEDGER)
_new_summaries, _new_end_bars, _new_fills = (local_array(p, 1) for p in SUMMARY_PARTS)


@shared
def take_turns(
    ledger: Ledger,
    bot: BotRecord,
    votes: Votes | None,
    until: int,
    sweep: Sweep,
    caches: TradeCaches | None,
    slot: int,
    turns: int,
) -> int:
    """Trade the signals before `until`, for so many turns at most. Returns the turns taken.

    It is one loop with one way round it, so that a warp's threads meet again after every trade.
    """
    market, account, _, journal = sweep
    position, search, sums = _new_position(), _new_search(), _new_sums()
    own = Summaries(_new_summaries(), _new_end_bars(), _new_fills())
    shares_bars, turn = may_share_bars(bot, or_none(market.extended)), 0
    while (turn < turns) & (ledger.cursor < until):
        turn += 1
        reach = until if ledger.ruined else min(until, ledger.cursor + _SOUGHT_A_TURN)
        found = seek_entry(position, bot, ledger, market, votes, reach)
        if found and place_single_order(position, search, bot, ledger, market, account):
            if caches is None:
                trace_trade(position, search, bot, market, account, votes)
                liquidate_if_due(position, bot, market, account)
                sum_bars(sums, position, market, WHOLE)
            else:
                enter(position, bot, account)
                look_up_trade(position, sums, bot, caches, slot, sweep, WHOLE)
            trade, before = Trade(own, 0, signal_of(position)), ledger.balance
            summarise(trade, position, sums, account, shares_bars)
            add_trade(ledger, trade, bot, sweep, shares_bars, WHOLE)
            add_counts(ledger, trade)
            finish_trade(position, ledger, account)
            remember_balance(ledger)
            apply_cooldown(position, bot, ledger, market)
            record_trade(position, before, ledger, account, journal)
    return turn


@compile_for_cpu
def trade_one_by_one(rows: Array, bots: Array, ledgers: Array, sweep: Sweep) -> None:
    """Leaves each bot's ledger beside its row."""
    market, account, _, _ = sweep
    for place in range(len(rows)):
        row, ledger = at(rows, place), _new_ledger()
        open_ledger(ledger, market, account, row, WHOLE)
        take_turns(ledger, at(bots, row), None, len(market.bars) - 1, sweep, None, 0, ALL_TURNS)
        copy_record(at(ledgers, place), ledger)


@Kernel
def score_ledgers(index: int, ledgers: Array, results: Array, sweep: Sweep) -> None:
    """Apart from the trading, so that another core can compile it meanwhile."""
    ledger = at(ledgers, index)
    score(at(results, ledger.row), ledger, sweep)
