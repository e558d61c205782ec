"""A cluster that is ready for sessions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from orchestrator.cluster.gpu_speeds import Timing
from orchestrator.cluster.worker_exits import WorkerExit

if TYPE_CHECKING:
    from distributed import Client

    from orchestrator.cluster.scheduling.scheduler_link import Link


@dataclass
class Cluster:
    link: "Link"
    device: str  # "cpu" or "cuda"
    workers: int
    worker_bytes: int  # the least memory that a worker has for its buffers
    dashboard_link: str | None  # the Search page
    batch_size: int | None
    timing: Timing  # which sessions add to, and from which `auto` learns
    exits: list[WorkerExit]  # grows as this machine's workers die; other machines tell their own
    # Where `auto` chose GPUs: closes them, says why, and gives a cluster of cores.
    open_cores: "Callable[[Exception], Cluster] | None" = None

    @property
    def client(self) -> "Client":
        return self.link.client

    def leave_to_cores(self, error: Exception) -> None:
        """Become that cluster, for all who hold this one."""
        assert self.open_cores
        vars(self).update(vars(self.open_cores(error)))
