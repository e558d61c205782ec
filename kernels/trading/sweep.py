"""The kernels that backtest an array of bots. Each takes the bots that it is made for."""

import math

from orchestrator.kernels.compiling import Kernel, shared
from orchestrator.kernels.records import Array, at, local_record
from orchestrator.kernels.trading.accounting import open_ledger
from orchestrator.kernels.trading.layout import LEDGER, Bot, Sweep
from orchestrator.kernels.trading.many_positions import trade_many_positions
from orchestrator.kernels.trading.one_position import trade_one_position
from orchestrator.kernels.trading.scoring import NO_BOT, Metrics, score

_new_ledger = local_record(LEDGER)


@shared
def is_bot(bot: Bot, metrics: Metrics) -> bool:
    if bot.min_votes == 0:
        metrics.outcome = NO_BOT
        metrics.fitness_score = math.nan
    return bot.min_votes != 0


@Kernel
def sweep_one_position(index: int, order: Array, bots: Array, results: Array, sweep: Sweep) -> None:
    """One-position bots on a GPU: a thread each, voting as it goes, with nothing but registers."""
    tape, account, scoring, _ = sweep
    row = at(order, index)
    if is_bot(at(bots, row), at(results, row)) and at(bots, row).max_positions == 1:
        ledger = _new_ledger()
        open_ledger(ledger, account, row)
        trade_one_position(at(bots, row), ledger, sweep)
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
