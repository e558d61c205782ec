"""The kernels that backtest an array of bots. Each takes the bots that it is made for."""

import math

from orchestrator.kernels.compiling import Kernel, shared
from orchestrator.kernels.records import Array, at, local_record
from orchestrator.kernels.trading.accounting import open_ledger
from orchestrator.kernels.trading.layout import LEDGER, Bot, Sweep
from orchestrator.kernels.trading.many_positions import trade_many_positions
from orchestrator.kernels.trading.one_position import trade_one_position
from orchestrator.kernels.trading.scoring import NO_BOT, Metrics, score
from orchestrator.kernels.trading.votes import EITHER, LONG, Votes, vote_word

_new_ledger = local_record(LEDGER)


@shared
def is_bot(bot: Bot, metrics: Metrics) -> bool:
    if bot.min_votes == 0:
        metrics.outcome = NO_BOT
        metrics.fitness_score = math.nan
    return bot.min_votes != 0


@Kernel
def vote_words(index: int, bots: Array, table: Array, votes: Array) -> None:
    """A thread for each word of each bot, so that a warp reads whole sectors of the table."""
    row, word = index // votes.shape[2], index % votes.shape[2]
    if at(bots, row).min_votes:
        votes[row, LONG, word], votes[row, EITHER, word] = vote_word(table, at(bots, row), word)


@Kernel
def sweep_one_position(
    index: int, order: Array, bots: Array, results: Array, sweep: Sweep, votes: Array
) -> None:
    """One-position bots on a GPU, a thread each. It votes for itself past the end of `votes`."""
    tape, account, scoring, _ = sweep
    row = at(order, index)
    if is_bot(at(bots, row), at(results, row)) and at(bots, row).max_positions == 1:
        ledger = _new_ledger()
        open_ledger(ledger, account, row)
        trade_one_position(at(bots, row), ledger, sweep, Votes(votes, row, 0, votes.shape[2]))
        score(at(results, row), ledger, len(tape.bars), account, scoring)


@Kernel
def sweep_many_positions(
    index: int, order: Array, bots: Array, results: Array, sweep: Sweep
) -> None:
    tape, account, scoring, journal = sweep
    row = at(order, index)
    bot = at(bots, row)
    if is_bot(bot, at(results, row)) and bot.max_positions > 1:
        ledger = _new_ledger()
        open_ledger(ledger, account, row)
        trade_many_positions(bot, ledger, tape, account, journal)
        score(at(results, row), ledger, len(tape.bars), account, scoring)
