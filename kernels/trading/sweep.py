"""The kernels that backtest an array of bots. Each takes the bots that it is made for."""

import math
from typing import NamedTuple

from orchestrator.kernels.compiling import Kernel, compile_for_cpu, shared
from orchestrator.kernels.records import Array, at, local_record
from orchestrator.kernels.trading.accounting import open_ledger
from orchestrator.kernels.trading.layout import LEDGER, Account, Bot, Journal, Tape
from orchestrator.kernels.trading.many_positions import trade_many_positions
from orchestrator.kernels.trading.one_position import trade_one_position
from orchestrator.kernels.trading.scoring import NO_BOT, Metrics, Scoring, score
from orchestrator.kernels.trading.votes import Votes, vote_ahead

_new_ledger = local_record(LEDGER)


class Sweep(NamedTuple):
    tape: Tape
    account: Account
    scoring: Scoring
    journal: Journal


class Scratch(NamedTuple):
    """The CPU's working memory."""

    ledgers: Array  # as many as there are bots in a group
    long: Array  # a word for each of the signal table's
    either: Array
    tile_words: int


@shared
def _is_bot(bot: Bot, metrics: Metrics) -> bool:
    if bot.min_votes == 0:
        metrics.outcome = NO_BOT
        metrics.fitness_score = math.nan
    return bot.min_votes != 0


@compile_for_cpu
def sweep_tiles(bots: Array, results: Array, sweep: Sweep, scratch: Scratch) -> None:
    """One-position bots on the CPU. A group of them shares each stretch of bars while in cache."""
    tape, account, scoring, journal = sweep
    ledgers, long, either, tile_words = scratch
    bars, words = len(tape.bars), tape.signals.shape[1]
    for start in range(0, len(bots), len(ledgers)):
        for first in range(0, words, tile_words):
            votes = Votes(long, either, min(words, first + tile_words))
            until = min(bars, votes.stop << 6)
            for row in range(start, min(len(bots), start + len(ledgers))):
                bot, ledger = at(bots, row), at(ledgers, row - start)
                if not _is_bot(bot, at(results, row)) or bot.max_positions > 1:
                    continue
                if first == 0:
                    ledgers[row - start] = _new_ledger()
                    open_ledger(ledger, account, row)
                if ledger.cursor < until:
                    vote_ahead(tape.signals, bot, votes, first)
                    trade_one_position(bot, ledger, tape, votes, account, journal, until)
                if votes.stop == words:
                    score(at(results, row), ledger, bars, account, scoring)


@Kernel
def sweep_one_position(index: int, order: Array, bots: Array, results: Array, sweep: Sweep) -> None:
    """One-position bots on a GPU: a thread each, voting as it goes, with nothing but registers."""
    tape, account, scoring, journal = sweep
    row = at(order, index)
    if _is_bot(at(bots, row), at(results, row)) and at(bots, row).max_positions == 1:
        ledger = _new_ledger()
        open_ledger(ledger, account, row)
        trade_one_position(at(bots, row), ledger, tape, None, account, journal, len(tape.bars))
        score(at(results, row), ledger, len(tape.bars), account, scoring)


@Kernel
def sweep_many_positions(
    index: int, order: Array, bots: Array, results: Array, sweep: Sweep
) -> None:
    tape, account, scoring, journal = sweep
    row = at(order, index)
    bot = at(bots, row)
    if _is_bot(bot, at(results, row)) and bot.max_positions > 1:
        ledger = _new_ledger()
        open_ledger(ledger, account, row)
        trade_many_positions(bot, ledger, tape, account, journal)
        score(at(results, row), ledger, len(tape.bars), account, scoring)
