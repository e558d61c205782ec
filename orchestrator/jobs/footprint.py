"""The peak memory of every process of a job, and refusing a job that the machine cannot hold."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

import psutil

from orchestrator.cluster.launch.fork import can_fork
from orchestrator.cluster.launch.worker_layout import WorkerLayout, choose_layout, host_bytes
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.cluster import Cluster
from orchestrator.cluster.workload import Plan
from orchestrator.errors import InputError
from orchestrator.figures import count_workers, format_bytes

Sizes = Mapping[str, int]

# Python and the libraries, as `tests.benchmarks.memory` finds them on Linux.
_CLIENT_PROGRAM = 255 * 2**20  # with the scheduler and the dashboard
_THREAD_PROGRAM = 4 * 2**20
_FORKED_PROGRAM = 30 * 2**20
_STARTED_PROGRAM = 130 * 2**20
# Allowances, not measured on a GPU: CUDA's libraries and compiler, and LocalCUDACluster's process.
_GPU_WORKER_PROGRAM = 2**30
_GPU_CLUSTER_PROGRAM = _STARTED_PROGRAM

# Asking for a container's limit imports Dask early, which a small job is spared.
_SMALL_JOB = 2**29
_SMALLER = "fewer indicators, or fewer bars (--start, --timeframe)"


@dataclass(frozen=True)
class Demand:
    """What a job needs beside the programs themselves, by component."""

    client: Sizes
    buffers: Sizes  # of a worker, on its device
    worker: Sizes = field(default_factory=dict)  # on its host, whatever the device
    # Components that a thread or a fork of the client finds built already.
    inherited: Collection[str] = ()
    staged: int = 0  # of the buffers, what a GPU worker first builds on its host
    client_alone: Sizes = field(default_factory=dict)  # only while the workers are idle
    most_busy: int | None = None  # workers, if the job has no more tasks than this


# For a device, the demand of each of a command's steps, which follow one another.
Demands = Callable[[str], Sequence[Demand]]


class Peak(TypedDict):
    """A `Footprint` in JSON."""

    total_bytes: int
    client_bytes: dict[str, int]
    worker_bytes: dict[str, int]
    card_bytes: dict[str, int]


@dataclass(frozen=True)
class Footprint:
    """Pages that processes share count once, as the client's."""

    client: Sizes
    worker: Sizes  # each one's, on the host
    card: Sizes  # each GPU's
    total: int  # on this machine at once, which is less than all the peaks together
    layout: WorkerLayout | None  # None: the workers are elsewhere

    def to_json(self) -> Peak:
        return Peak(
            total_bytes=self.total,
            client_bytes=dict(self.client),
            worker_bytes=dict(self.worker),
            card_bytes=dict(self.card),
        )

    def describe(self) -> str:
        client, worker, card = (
            format_bytes(sum(sizes.values())) for sizes in (self.client, self.worker, self.card)
        )
        if self.layout is None:
            return f"about {client} on this machine, for the client"
        workers = count_workers(self.layout.workers, self.layout.device)
        text = (
            f"about {format_bytes(self.total)} on this machine: up to {client} for the client, "
            f"and {worker} for {'each of ' * (self.layout.workers > 1)}{workers}"
        )
        return f"{text}; {card} on each GPU" if self.card else text


def footprint_of(demands: Demands, layout: WorkerLayout | None, device: str = "cpu") -> Footprint:
    """That of the largest step. Without a layout, `device` is that of the workers elsewhere."""
    device = layout.device if layout else device
    steps = [_footprint(demand, layout, device) for demand in demands(device)]
    card = max((step.card for step in steps), key=lambda sizes: sum(sizes.values()))
    return replace(max(steps, key=lambda step: step.total), card=card)


def _footprint(demand: Demand, layout: WorkerLayout | None, device: str) -> Footprint:
    client = {"program": _CLIENT_PROGRAM, **demand.client}
    if device == "cuda":
        staged = {"tables before upload": demand.staged}
        worker, card = {"program": _GPU_WORKER_PROGRAM, **demand.worker, **staged}, demand.buffers
        client["program"] += _GPU_CLUSTER_PROGRAM * (layout is not None)
    else:
        program, inherited = _STARTED_PROGRAM, demand.inherited
        if layout and (layout.threaded or can_fork()):
            program = _THREAD_PROGRAM if layout.threaded else _FORKED_PROGRAM
        else:
            inherited = ()
        own = {**demand.worker, **demand.buffers}
        worker, card = {"program": program} | {n: own[n] for n in own if n not in inherited}, {}
    workers = layout.workers if layout else 0
    working = min(workers, demand.most_busy or workers) * (sum(worker.values()) - worker["program"])
    steady = sum(client.values()) + workers * worker["program"]
    total = steady + max(working, sum(demand.client_alone.values()))
    return Footprint(client | dict(demand.client_alone), worker, card, total, layout)


def check_machine(
    demands: Demands, options: ClusterOptions | None, plan: Plan | None, is_built: bool = False
) -> Footprint:
    """Refuse what this machine has no room for. Without options or a plan, only the client counts.

    `is_built` says that the client holds its tables already, and not only its input.
    """
    layout = choose_layout(options, plan) if options and plan and options.is_local else None
    footprint = footprint_of(demands, layout, options.device if options else "cpu")
    if layout and layout.gpu_bytes:
        _check_worker(footprint.card, layout.gpu_bytes, "GPU")
    free = host_bytes() if footprint.total > _SMALL_JOB else psutil.virtual_memory().available
    held = footprint.client.keys() if is_built else footprint.client.keys() & {"program", "market"}
    resident = psutil.Process().memory_info().rss
    room = free + min(resident, sum(footprint.client[name] for name in held))
    if footprint.total > room:
        raise InputError(
            f"this job needs {footprint.describe()}. There is room for {format_bytes(room)}; "
            f"use {_advice(demands, layout, room)}"
        )
    return footprint


def _advice(demands: Demands, layout: WorkerLayout | None, room: int) -> str:
    if layout is None:
        return _SMALLER

    def is_too_many(workers: int) -> bool:
        return footprint_of(demands, replace(layout, workers=workers)).total > room

    fitting = bisect_left(range(1, layout.workers), True, key=is_too_many)
    return f"--workers {fitting}, which fits, or {_SMALLER}" if fitting else _SMALLER


def check_cluster(demands: Demands, options: ClusterOptions, cluster: Cluster) -> None:
    """Refuse what the workers of a running cluster have no room for. They have their programs."""
    if not options.is_local:
        for demand in demands(cluster.device):
            on_host = {} if cluster.device == "cuda" else demand.worker
            _check_worker({**on_host, **demand.buffers}, cluster.worker_bytes, "worker")


def _check_worker(sizes: Sizes, room: int, noun: str) -> None:
    if (needed := sum(sizes.values())) > room:
        raise InputError(
            f"this job needs {format_bytes(needed)} on each {noun}, and a {noun} has "
            f"{format_bytes(room)}; use {_SMALLER}"
        )
