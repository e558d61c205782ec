"""A few of a job's bots, run on the client. That compiles the kernels once for all workers."""

import time
from typing import NamedTuple

import numpy as np

from orchestrator.engine.backtester import FEWEST_FOR_A_BOOK
from orchestrator.engine.metrics import fetch_rows
from orchestrator.jobs.backtests.population import count_population
from orchestrator.jobs.backtests.workload import BotEvaluator
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array

_STRETCHES = 4
_LONGEST_STRETCH = 4096  # bots
_JOB_OVER_STRETCH = 256


class Pilot(NamedTuple):
    results: Array
    seconds_alone: float  # a bot, among too few to share books
    seconds_a_bot: float  # in the job itself


def fly_pilot(evaluator: BotEvaluator, count: int, with_books: bool = False) -> Pilot:
    """`with_books` is for a job in which runs of ids share their exits."""
    evaluator.backtester.load_kernels(evaluator.may_use_books)
    few = evaluator.sample(min(count, 4))
    count_population(CPU, few, evaluator.bins, with_median=False)
    fetch_rows(CPU, few, np.arange(len(few)), 0)
    started = time.thread_time()
    results = evaluator.sample(count)
    seconds = (time.thread_time() - started) / count
    return Pilot(results, seconds, (with_books and _time_books(evaluator)) or seconds)


def _time_books(evaluator: BotEvaluator) -> float | None:
    total = evaluator.workload.plan.total
    count = min(_LONGEST_STRETCH, total // _JOB_OVER_STRETCH)
    if count < FEWEST_FOR_A_BOOK:
        return None
    count = 1 << (count.bit_length() - 1)
    started = time.thread_time()
    for stretch in range(_STRETCHES):
        first = total * (2 * stretch + 1) // (2 * _STRETCHES)
        for _ in evaluator.backtest(first & -count, count, whole="profitable"):
            pass
    return (time.thread_time() - started) / (_STRETCHES * count)
