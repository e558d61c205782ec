"""Which workers this machine should start for a job. Deciding starts nothing."""

import math
from dataclasses import dataclass

import psutil

from orchestrator.cluster.dask_internals import cpu_count, memory_limit
from orchestrator.cluster.gpu_speeds import recall
from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.launch.device_forecast import forecast
from orchestrator.cluster.launch.fork import can_fork
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.workload import Plan
from orchestrator.figures import count_workers

# Core-seconds of work below which starting processes takes longer than it saves.
THREADS_BELOW_SECONDS = 2.0
MOST_THREADS = 4


@dataclass(frozen=True)
class WorkerLayout:
    device: str
    workers: int
    threaded: bool = False  # inside this process
    gpus: tuple[str, ...] = ()  # entries of CUDA_VISIBLE_DEVICES
    gpu_bytes: int | None = None  # free on the fullest card
    reason: str | None = None  # why this device, when the user didn't ask for it
    cards: tuple[str, ...] = ()  # each GPU's model, unless it is simulated

    @property
    def worker_bytes(self) -> int:
        """The least memory that a worker has for its buffers."""
        return self.gpu_bytes or host_bytes() // self.workers

    def describe(self) -> str:
        workers = count_workers(self.workers, self.device)
        return f"Running on {workers}: {self.reason}." if self.reason else f"Running on {workers}."


def host_bytes() -> int:
    """Free memory, within any limit on this process's container."""
    return int(min(psutil.virtual_memory().available, memory_limit()))


def core_seconds(plan: Plan | None) -> float:
    """Without a plan the workers are lasting ones, for jobs of any size."""
    return math.inf if plan is None else plan.total * plan.seconds_per_id


def choose_layout(options: ClusterOptions, plan: Plan | None) -> WorkerLayout:
    seconds, reason = core_seconds(plan), None
    if options.device != "cpu":
        survey = survey_gpus()
        gpus, reason = survey.usable[: options.workers], survey.problem
        on_gpus = bool(gpus)
        if gpus and plan and options.device == "auto":
            cores = min(options.workers or cpu_count(), cpu_count())
            expected = forecast(plan, cores, [recall(gpu.name) for gpu in gpus], is_running=False)
            on_gpus, reason = expected.prefers_gpus, expected.explain()
        if on_gpus:
            return WorkerLayout(
                "cuda",
                len(gpus),
                gpus=tuple(gpu.index for gpu in gpus),
                gpu_bytes=min((gpu.free_bytes for gpu in gpus if gpu.free_bytes), default=None),
                reason=reason,
                cards=() if survey.simulated else tuple(gpu.name for gpu in gpus),
            )
    # A user who names a number of workers gets processes, wherever those start quickly.
    threaded = seconds < THREADS_BELOW_SECONDS and not (options.workers and can_fork())
    cores = min(cpu_count(), MOST_THREADS) if threaded else cpu_count()
    return WorkerLayout("cpu", options.workers or cores, threaded, reason=reason)
