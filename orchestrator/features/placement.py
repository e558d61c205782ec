"""Where the pieces of a feature table are computed: in this process, or on a cluster."""

import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.workload import Plan
from orchestrator.data.bars import Bars, Floats
from orchestrator.errors import RunError
from orchestrator.features.pieces import Piece
from orchestrator.kernels.device import CPU

if TYPE_CHECKING:
    from orchestrator.cluster.scheduling.cluster import Cluster

_SECONDS_A_VALUE = 1e-8
# Core-seconds of work below which starting workers takes longer than it saves.
_ALONE_BELOW_SECONDS = 10.0


@dataclass(frozen=True)
class Placement:
    device: str
    workers: int
    worker_bytes: int
    compute: Callable[[Iterable[Piece]], Iterator[list[Floats]]]  # the columns of each, in order

    @property
    def piece_bytes(self) -> int:
        """A worker holds a piece and as much again in intermediates; the client, one for each."""
        return min(self.worker_bytes // 4, CPU.free_bytes() // (2 * (self.workers + 2)))


@contextmanager
def place(
    markets: Sequence[Bars], columns: int, options: ClusterOptions, notify: Callable[[str], None]
) -> Iterator[Placement]:
    options.check()
    plan = Plan(
        "features", "bars", sum(map(len, markets)), 0, seconds_per_id=columns * _SECONDS_A_VALUE
    )
    asked = not options.is_local or options.workers is not None or options.device == "cuda"
    large = len(markets) > 1 and plan.total * plan.seconds_per_id >= _ALONE_BELOW_SECONDS
    if not asked and not large:
        yield Placement("cpu", 1, CPU.free_bytes(), _compute_here)
        return
    from orchestrator.cluster.launch.provision import open_cluster

    # Writing the table takes longer than computing it, and no check guards a GPU's features.
    if options.device == "auto":
        options = replace(options, device="cpu")
    with open_cluster(options, plan, notify) as cluster:
        spread = partial(_compute_on, cluster)
        yield Placement(cluster.device, cluster.workers, cluster.worker_bytes, spread)


def _compute_here(pieces: Iterable[Piece]) -> Iterator[list[Floats]]:
    return (piece.compute("cpu") for piece in pieces)


def _compute_on(cluster: "Cluster", pieces: Iterable[Piece]) -> Iterator[list[Floats]]:
    """Submits only as results are taken, so that a slow disk holds the workers back."""
    import dask

    submit = partial(cluster.client.submit, _unpack, workers=_fit_workers(cluster))
    running: deque[Any] = deque()
    for piece in pieces:
        key = f"features-{uuid.uuid4().hex}"
        # The bars travel in the task, so that it can run again if its worker dies.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            running.append(submit(cluster.link.pack(piece), cluster.device, key=key))
        if len(running) > cluster.workers:
            yield _result(running.popleft())
    while running:
        yield _result(running.popleft())


def _fit_workers(cluster: "Cluster") -> list[str] | None:
    """Those with a GPU where others have none; None where any will do, late ones too."""
    from orchestrator.cluster.launch.remote_cluster import SURVEY_SECONDS, describe_machine

    if cluster.device == "cpu":
        return None
    machines = cluster.link.on_workers(describe_machine, SURVEY_SECONDS)
    fit = [
        worker
        for worker, machine in machines.items()
        if not isinstance(machine, Exception) and not machine["gpu_problem"]
    ]
    return fit if 0 < len(fit) < len(machines) else None


def _unpack(packed: bytes, device: str) -> list[Floats]:
    piece: Piece = pickle.loads(packed)
    return piece.compute(device)


def _result(future: Any) -> list[Floats]:
    from distributed import CancelledError, KilledWorker

    try:
        return list(future.result())
    except (KilledWorker, CancelledError) as error:
        raise RunError(f"the cluster could not compute the features: {error}") from error
