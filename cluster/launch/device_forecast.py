"""Whether the cores or the GPUs would finish a job first."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.cluster.gpu_speeds import Record
from orchestrator.cluster.workload import Plan

# Guesses that lean to the CPU, for a card that has no record yet. None was timed on a GPU.
START_SECONDS = 10.0  # dask-cuda's processes, their imports and their CUDA contexts
LOAD_SECONDS = 3.0  # reading the compiled kernels, and the self-check
COMPILE_SECONDS = 45.0
CORES_A_CARD = 20.0


@dataclass(frozen=True)
class Forecast:
    cores: int
    cards: int
    cpu_seconds: float
    start_seconds: float  # this and the next two are the GPUs'
    compile_seconds: float
    work_seconds: float
    is_guess: bool  # of the cards' speed

    @property
    def gpu_seconds(self) -> float:
        return self.start_seconds + self.compile_seconds + self.work_seconds

    @property
    def prefers_gpus(self) -> bool:
        return self.gpu_seconds < self.cpu_seconds

    def explain(self) -> str:
        """Goes on from "Running on 8 GPU workers: "."""
        cpu = f"{_about(self.cpu_seconds)} on {self.cores} core{'s' * (self.cores != 1)}"
        gpus = f"{_about(self.gpu_seconds)} on {self.cards} GPU{'s' * (self.cards != 1)}"
        if self.prefers_gpus:
            guess = " (a guess until `orchestrator devices` or a long run times one)"
            return f"{gpus} with start-up{guess * self.is_guess}, against {cpu}"
        both = f"{cpu}, against {gpus}"
        if self.gpu_seconds - self.compile_seconds < self.cpu_seconds:
            return (
                f"{both}, of which {self.compile_seconds:.0f} s to compile the kernels; "
                "`orchestrator devices` does that once for all runs"
            )
        if self.start_seconds >= self.cpu_seconds:
            return f"the job is too small to repay starting a GPU ({both})"
        return f"{both} with start-up{' (its speed is a guess)' * self.is_guess}"


def forecast(plan: Plan, cores: int, cards: Sequence[Record], is_running: bool) -> Forecast:
    """`cards` has a record for each GPU. A cluster that is running has only kernels to load."""
    start = 0 if is_running else max(card.start_seconds or START_SECONDS for card in cards)
    load = max(card.load_seconds or LOAD_SECONDS for card in cards)
    is_compiled = all(card.has_compiled(plan.name) for card in cards)
    worth = sum(card.cores.get(plan.name, CORES_A_CARD) for card in cards)
    ids = max(plan.total, len(cards) * plan.ids_to_fill_gpu)
    return Forecast(
        cores=cores,
        cards=len(cards),
        cpu_seconds=plan.total * plan.seconds_per_id / cores,
        start_seconds=start + load,
        compile_seconds=0 if is_compiled else COMPILE_SECONDS,
        work_seconds=ids * plan.seconds_per_id / worth,
        is_guess=any(plan.name not in card.cores for card in cards),
    )


def _about(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    if seconds < 600:
        return f"about {seconds:.0f} s"
    return f"about {seconds / 60:.0f} min" if seconds < 36_000 else f"about {seconds / 3600:,.0f} h"
