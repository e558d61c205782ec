"""A whole search in this process, on one device."""

import numpy as np

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_runner import BatchRunner
from orchestrator.cluster.scheduling.batch_sizes import ids_that_fit
from orchestrator.cluster.top_k import merge
from orchestrator.cluster.workload import Partial, Stage
from orchestrator.jobs.backtests.job import BotJob

_BLOCKS_A_LAUNCH = 256  # short enough for a display GPU's watchdog
_SAMPLE_SPANS = 512


def search_here(job: BotJob, device: str = "cpu", sample: int | None = None) -> Partial:
    """With `sample`, only that many of the job's ids are tried: the same ones on any market."""
    if sample is not None:
        device = "cpu"  # Each span is a few bots, which would leave a GPU idle.
    plan, evaluator = job.bare_workload.plan, job.evaluator(device)
    lane = BatchRunner(evaluator, plan, ids_that_fit(plan, device, evaluator.device.free_bytes()))

    def run_stage(stage: Stage) -> Partial:
        spans = [IdRange(stage.first, stage.first + stage.count)]
        if sample is not None:
            spans = sample_spans(stage.count, sample)
        launch = _BLOCKS_A_LAUNCH * plan.block_size
        return merge((lane.run(s, stage.inputs, launch).partial for s in spans), plan.top_size)

    return job.search(run_stage)


def sample_spans(total: int, count: int) -> list[IdRange]:
    """`count` ids in short runs, one at a random place in each equal stretch of the ids."""
    if count >= total:
        return [IdRange(0, total)]
    runs, spans = min(count, _SAMPLE_SPANS), []
    for index, place in enumerate(np.random.RandomState(0).random_sample(runs)):
        taken, taken_next = index * count // runs, (index + 1) * count // runs
        left, left_next = index * (total - count) // runs, (index + 1) * (total - count) // runs
        skipped = left + int(place * (left_next - left + 1))
        spans.append(IdRange(skipped + taken, skipped + taken_next))
    return spans
