"""The kernels that give each bot a thread. `rows` says which bots, and in which order."""

from typing import NamedTuple

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.records import Array, at, copy_record, local_record, or_none
from orchestrator.kernels.trading.accounting import can_enter, open_ledger
from orchestrator.kernels.trading.direct import take_turns
from orchestrator.kernels.trading.entries import next_cursor
from orchestrator.kernels.trading.many_positions import Progress, trade_many_positions
from orchestrator.kernels.trading.scoring import score
from orchestrator.kernels.trading.structures import LEDGER, RETURNS, RISK, WHOLE, Extended, Sweep
from orchestrator.kernels.trading.summaries import Trade, add_counts, add_trade, may_share_bars
from orchestrator.kernels.trading.trade_cache import (
    TradeCaches,
    follow_link,
    plain_share,
)
from orchestrator.kernels.trading.votes import Votes, signal_nearby, vote_ahead

VOTERS = 8  # threads a bot, which together read whole sectors of the signal table

_new_ledger = local_record(LEDGER)


class BatchArrays(NamedTuple):
    """Each array has a place for every row of the batch, unless nothing needs it."""

    bots: Array
    results: Array
    slots: Array  # of each bot's trade cache, or its queue
    votes: Array  # for one tile of the bars
    ledgers: Array  # kept from tile to tile, and from round to round


class Round(NamedTuple):
    """A few trades of each bot. Those that go on can then be sorted into full warps again."""

    is_first: bool
    turns: int
    trades_left: Array  # beside `rows`: an estimate for the rest of the tile, or 0 for none


class Queues(NamedTuple):
    """What bots with several positions keep from round to round."""

    positions: Array  # `length` for each slot
    length: int
    progress: Array  # [slot, field of `Progress`], zero at first


@shared
def _tile(batch: BatchArrays, row: int, table: Array, first: int) -> Votes:
    return Votes(batch.votes, row, first, min(table.shape[1], first + batch.votes.shape[2] - 1))


@Kernel
def vote_bots(
    index: int,
    rows: Array,
    batch: BatchArrays,
    first: int,
    table: Array,
    extended: Extended | tuple[()],
) -> None:
    """For the tile that starts at the word `first`."""
    row = at(rows, index // VOTERS)
    bot, votes = at(batch.bots, row), _tile(batch, row, table, first)
    vote_ahead(table, or_none(extended), bot, votes, index % VOTERS, VOTERS)


# A kernel for each depth, so that the briefer ones need fewer registers.
@Kernel
def fold_returns(
    index: int, rows: Array, batch: BatchArrays, first: int, sweep: Sweep, caches: TradeCaches
) -> None:
    _fold_tile(at(rows, index), batch, first, sweep, caches, RETURNS)


@Kernel
def fold_risk(
    index: int, rows: Array, batch: BatchArrays, first: int, sweep: Sweep, caches: TradeCaches
) -> None:
    _fold_tile(at(rows, index), batch, first, sweep, caches, RISK)


@Kernel
def fold_whole(
    index: int, rows: Array, batch: BatchArrays, first: int, sweep: Sweep, caches: TradeCaches
) -> None:
    _fold_tile(at(rows, index), batch, first, sweep, caches, WHOLE)


FOLDS = {RETURNS: fold_returns, RISK: fold_risk, WHOLE: fold_whole}


@shared
def _fold_tile(
    row: int, batch: BatchArrays, first: int, sweep: Sweep, caches: TradeCaches, depth: int
) -> None:
    """For a bot without sizing rules, whose trade cache has all of its summaries."""
    market, account, _, _ = sweep
    bot, votes, ledger = (
        at(batch.bots, row),
        _tile(batch, row, market.signals, first),
        _new_ledger(),
    )
    if first:
        copy_record(ledger, at(batch.ledgers, row))
    else:
        open_ledger(ledger, market, account, row, depth)
    start, extended = at(batch.slots, row) * caches.entries, or_none(market.extended)
    shares_bars, share = may_share_bars(bot, extended), plain_share(bot, account)
    cursor, until = ledger.cursor + 0, min(len(market.bars), votes.stop << 6)
    while (cursor < until) & can_enter(share, ledger.balance, account):
        bar, short, found = signal_nearby(votes, cursor)
        found &= bar < until
        signal = 2 * bar + short
        fills, bars = follow_link(caches, start + signal, bar)
        cursor = bars[1] if found else min(cursor + 64, until)
        if found & (fills != 0):
            cursor = next_cursor(ledger, bot, bars, extended)
            trade = Trade(caches.summaries, start + signal, signal)
            add_trade(ledger, trade, bot, sweep, shares_bars, depth)
            if depth == WHOLE:
                add_counts(ledger, trade)
    if votes.stop < market.signals.shape[1]:
        ledger.cursor = cursor
        copy_record(at(batch.ledgers, row), ledger)
    else:
        score(at(batch.results, row), ledger, sweep)


@Kernel
def trade_directly(
    index: int, rows: Array, batch: BatchArrays, first: int, sweep: Sweep, round: Round
) -> None:
    _take_round(index, at(rows, index), batch, first, sweep, round, None)


@Kernel
def trade_by_cache(
    index: int,
    rows: Array,
    batch: BatchArrays,
    first: int,
    sweep: Sweep,
    round: Round,
    caches: TradeCaches,
) -> None:
    _take_round(index, at(rows, index), batch, first, sweep, round, caches)


@shared
def _take_round(
    index: int,
    row: int,
    batch: BatchArrays,
    first: int,
    sweep: Sweep,
    round: Round,
    caches: TradeCaches | None,
) -> None:
    market, account, _, _ = sweep
    bot, votes, ledger = (
        at(batch.bots, row),
        _tile(batch, row, market.signals, first),
        _new_ledger(),
    )
    if round.is_first:
        open_ledger(ledger, market, account, row, WHOLE)
    else:
        copy_record(ledger, at(batch.ledgers, row))
    start, until = ledger.cursor + 0, min(len(market.bars) - 1, votes.stop << 6)
    turns = take_turns(ledger, bot, votes, until, sweep, caches, at(batch.slots, row), round.turns)
    round.trades_left[index] = _trades_left(turns, start, ledger.cursor, until)
    if ledger.cursor < until or votes.stop < market.signals.shape[1]:
        copy_record(at(batch.ledgers, row), ledger)
    else:
        score(at(batch.results, row), ledger, sweep)


@Kernel
def sweep_many_positions(
    index: int, rows: Array, batch: BatchArrays, sweep: Sweep, round: Round, queues: Queues
) -> None:
    """The batch has the votes of the first tile, and the later bars are voted on as they come."""
    market, account, _, _ = sweep
    row, ledger = at(rows, index), _new_ledger()
    if round.is_first:
        open_ledger(ledger, market, account, row, WHOLE)
    else:
        copy_record(ledger, at(batch.ledgers, row))
    slot, start = at(batch.slots, row), ledger.cursor + 0
    queue = queues.positions[slot * queues.length : (slot + 1) * queues.length]
    saved = queues.progress[slot]
    votes, progress = _tile(batch, row, market.signals, 0), Progress(saved[0], saved[1], saved[2])
    saved[0], saved[1], saved[2] = trade_many_positions(
        at(batch.bots, row), ledger, queue, progress, sweep, votes, round.turns
    )
    round.trades_left[index] = _trades_left(round.turns, start, ledger.cursor, len(market.bars))
    if ledger.cursor < len(market.bars):
        copy_record(at(batch.ledgers, row), ledger)
    else:
        score(at(batch.results, row), ledger, sweep)


@shared
def _trades_left(turns: int, start: int, cursor: int, until: int) -> int:
    return 1 + turns * (until - cursor) // max(cursor - start, 1) if cursor < until else 0
