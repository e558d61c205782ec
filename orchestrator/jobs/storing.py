"""Giving a job its folder, and telling whether a stored run needs more work."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.errors import InputError
from orchestrator.jobs.job import Job
from orchestrator.runs.folder import RESULT, RunFolder, make_folder

_LATER = ("report", "validation", "portfolio")  # made by commands of their own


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


def stored_files(run: RunFolder) -> list[str]:
    """For `run.json`: what a whole run holds, beside the partitions that checkpoints vouch for."""
    paths = [*run.path.glob("*.*"), *run.path.glob("parents/*.npy")]
    kept = [path for path in paths if path.name[0] != "." and path.stem not in _LATER]
    return sorted(path.relative_to(run.path).as_posix() for path in kept)


def is_whole(run: RunFolder) -> bool:
    if run.state != "finished" or not all(map(run.has, run.manifest["files"])):
        return False
    try:
        run.read(RESULT)
    except InputError:
        return False
    store = PartitionStore(run.path)
    return store.done_count() == run.manifest["total"] and not store.damaged()
