"""Checking and timing every GPU of this machine, just as a job's workers would run on it."""

import time
from collections.abc import Sequence

from orchestrator.cluster.gpu_speeds import EVERY_JOB, TIMED_SECONDS
from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.cluster import Cluster
from orchestrator.cluster.scheduling.session import Session
from orchestrator.cluster.workload import Stage, Workload

CHECK_SECONDS = 300
_GROWTH = 4

Verdicts = dict[str, str | None]


def check_gpus(checks: Sequence[Workload], timed: Workload, gpus: list[str]) -> Verdicts:
    """For each GPU, named as in CUDA_VISIBLE_DEVICES, why it failed; None if it passed.

    `checks` are to use every kernel. If all pass, ids of `timed` measure the cards' speed.
    """
    verdicts: Verdicts = dict.fromkeys(gpus)
    with open_cluster(ClusterOptions(device="cuda", dashboard="off"), timed.plan) as cluster:
        for workload in [*checks, timed]:
            if passing := [gpu for gpu in gpus if not verdicts[gpu]]:
                verdicts |= _check(cluster, workload, passing)
        if not any(verdicts.values()):
            cluster.timing.compiled, cluster.timing.is_warm = EVERY_JOB, True
            _keep_busy(cluster, timed)
    return verdicts


def _check(cluster: Cluster, workload: Workload, gpus: list[str]) -> Verdicts:
    verdicts: Verdicts = {}
    job, earlier = cluster.link.open_job(workload, "cuda", stored=0), len(cluster.exits)
    deadline = time.monotonic() + CHECK_SECONDS
    while not verdicts.keys() >= set(gpus) and time.monotonic() < deadline:
        update = cluster.link.collect(job, patience=1.0)
        # LocalCUDACluster names each worker after its GPU.
        for worker in update["workers"].values():
            if "failure" in worker:
                verdicts[worker["name"]] = worker["failure"]["message"]
            elif "readiness" in worker:
                verdicts[worker["name"]] = None
        for worker_exit in cluster.exits[earlier:]:
            verdicts[worker_exit.worker] = f"its worker {worker_exit.cause}"
    cluster.link.close_job(job)
    return {gpu: verdicts.get(gpu, f"no answer in {CHECK_SECONDS} seconds") for gpu in gpus}


def _keep_busy(cluster: Cluster, workload: Workload) -> None:
    """Ever larger stages from the middle of the ids, until the cards have worked long enough."""
    plan = workload.plan
    first, count = plan.total // 2, plan.block_size * cluster.workers
    with Session(cluster, workload) as session:
        while first + count <= plan.total:
            session.run(Stage(first, count))
            if session.usage.kernel_seconds >= TIMED_SECONDS * cluster.workers:
                return
            first, count = first + count, count * _GROWTH
