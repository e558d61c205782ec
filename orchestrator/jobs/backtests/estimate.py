"""What a search would need, before it runs."""

import time
from typing import TypedDict

from orchestrator.cluster.gpu_speeds import recall
from orchestrator.cluster.launch.device_forecast import forecast
from orchestrator.cluster.launch.worker_layout import WorkerLayout
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.workload import Plan
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.footprint import Peak, check_machine
from orchestrator.jobs.strategy_job import SHORTLIST

# The client's steps, in the time that it takes to build the tables, which no compiling disturbs.
_PREPARING_TABLES = 2.5  # the vocabulary, the tables and the run's folder
_CONCLUDING_TABLES = 3.0  # confirming, the verdict and the report


class Estimate(TypedDict):
    bots: int
    synthetic: bool
    device: str
    workers: int | None
    worker_bytes: int | None  # None where the workers are on other machines
    memory_bytes: dict[str, int]
    peak: Peak
    keep: str
    disk_bytes: int
    core_seconds: float
    preparing_seconds: float
    searching_seconds: float | None  # None, as is `seconds`, on devices that have not been timed
    concluding_seconds: float
    seconds: float | None


def estimate_job(job: BotJob, options: ClusterOptions, reading_seconds: float = 0.0) -> Estimate:
    """Time comes from a sample on one core of this machine, and a GPU's from its earlier runs."""
    check_machine(job.demands, options, job.rough_plan)
    started = time.thread_time()
    job.market_arrays  # noqa: B018
    tables_seconds = time.thread_time() - started
    plan = job.workload.plan
    footprint = check_machine(job.demands, options, plan, is_built=True)
    layout = footprint.layout
    device = layout.device if layout else options.device
    core_seconds = plan.total * plan.seconds_per_id
    calibration, confirmed = job.calibration, min(plan.total, max(job.settings.top, SHORTLIST))
    preparing = reading_seconds + _PREPARING_TABLES * tables_seconds
    preparing += len(calibration.results) * calibration.seconds_alone
    concluding = _CONCLUDING_TABLES * tables_seconds + confirmed * calibration.seconds_alone
    searching = _searching_seconds(plan, layout) if layout else None
    return {
        "bots": plan.total,
        "synthetic": job.universe.bars.synthetic,
        "device": device,
        "workers": layout.workers if layout else options.workers,
        "worker_bytes": layout.worker_bytes if layout else None,
        "memory_bytes": job.buffer_estimate() | job.size.batch(device),
        "peak": footprint.to_json(),
        "keep": job.row_storage.keep,
        "disk_bytes": job.row_storage.disk_bytes,
        "core_seconds": core_seconds,
        "preparing_seconds": preparing,
        "searching_seconds": searching,
        "concluding_seconds": concluding,
        "seconds": None if searching is None else preparing + searching + concluding,
    }


def _searching_seconds(plan: Plan, layout: WorkerLayout) -> float | None:
    """None for GPUs whose speed would be a guess."""
    if layout.device == "cpu":
        return plan.total * plan.seconds_per_id / layout.workers
    if not layout.cards:
        return None
    expected = forecast(plan, 1, list(map(recall, layout.cards)), is_running=True)
    return None if expected.is_guess else expected.work_seconds
