"""Running the self-check on every GPU of this machine, just as a job's workers would."""

import time

from orchestrator.cluster.launching import open_cluster
from orchestrator.cluster.messages import News
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.workload import Workload

CHECK_SECONDS = 300


def check_gpus(workload: Workload, gpus: list[str]) -> dict[str, str | None]:
    """For each GPU, named as in CUDA_VISIBLE_DEVICES, why it failed; None if it passed."""
    verdicts: dict[str, str | None] = {}
    with open_cluster(ClusterOptions(device="cuda", dashboard="off"), workload.plan) as cluster:
        job = cluster.link.open_job(workload, "cuda", stored=0)
        deadline = time.monotonic() + CHECK_SECONDS
        while len(verdicts) < len(gpus) and time.monotonic() < deadline:
            news: News = cluster.link.call("collect", job=job, patience=1.0)
            # LocalCUDACluster names each worker after its GPU.
            for worker in news["workers"].values():
                if "failure" in worker:
                    verdicts[worker["name"]] = worker["failure"]["message"]
                elif "readiness" in worker:
                    verdicts[worker["name"]] = None
    return {gpu: verdicts.get(gpu, f"no answer in {CHECK_SECONDS} seconds") for gpu in gpus}
