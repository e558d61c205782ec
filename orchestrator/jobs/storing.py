"""Giving a job its folder, and telling whether a stored run needs more work."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.cluster.partitions import PartitionStore
from orchestrator.jobs.job import Job
from orchestrator.runs.folder import RESULT, RunFolder, make_folder


@contextmanager
def new_run(job: Job) -> Iterator[RunFolder]:
    """A folder with the job's inputs in it, locked for as long as this lasts."""
    description, plan, settings = job.describe(), job.workload.plan, job.settings.written()
    markets = description["markets"]
    run = make_folder(job.settings.out, markets[0]["symbol"] if markets else plan.name)
    manifest = {"kind": job.kind, "total": plan.total, "seconds": 0.0, "settings": settings}
    with run.locked():
        with run.creating(manifest | description):
            job.save(run)
        yield run


def is_whole(run: RunFolder) -> bool:
    return run.state == "finished" and run.has(RESULT) and not PartitionStore(run.path).damaged()
