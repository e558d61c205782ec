"""What a `child_processes.Child` does: be a worker, or host a LocalCUDACluster."""

import asyncio
import gc
import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, TypedDict

from orchestrator.cluster.addresses import ANY_LOCAL_PORT, LOOPBACK
from orchestrator.cluster.dask_internals import nanny_with_hook, stop_serving_pages
from orchestrator.cluster.launch.dask_settings import LEAN, scheduler_settings
from orchestrator.cluster.worker_exits import WorkerExit, describe_exit, log_crashes, read_tail

JOIN_SECONDS = 30


class WorkerConfig(TypedDict):
    scheduler: str
    name: str  # The worker fills in any "{pid}".
    host: str
    security: dict[str, Any]  # the arguments of `distributed.Security`


class CudaConfig(TypedDict):
    gpus: list[str]
    dashboard: str


def run(role: str) -> None:
    # What a workload prints must not reach the pipe that the parent reads.
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    pipe = _take_standard_input()
    log_crashes()
    gc.disable()
    serve = ROLES[role]()
    gc.freeze()
    gc.enable()
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_follow_parent, args=(pipe, inbox), daemon=True).start()
    asyncio.run(serve(json.loads(inbox.get()), lambda line: print(line, file=answer, flush=True)))
    os._exit(0)  # A kernel that still runs must not keep the process alive.


def _take_standard_input() -> int:
    """On Windows, loading a library such as NumPy hangs while a thread reads standard input."""
    pipe, nothing = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return pipe


def _follow_parent(pipe: int, inbox: SimpleQueue[bytes]) -> None:
    """The system closes the pipe when the parent dies, even by SIGKILL."""
    received = b""
    while chunk := os.read(pipe, 65536):
        received += chunk
        if received.endswith(b"\n"):
            inbox.put(received)
    os._exit(0)


def _load_worker() -> Callable[..., Any]:
    import dask
    from distributed import Security, Worker

    import orchestrator.cluster.scheduling.worker_plugin
    import orchestrator.kernels.device  # noqa: F401  Numba loads while the scheduler starts.

    async def serve(config: WorkerConfig, announce: Callable[[str], None]) -> None:
        dask.config.set(LEAN)
        async with Worker(
            config["scheduler"],
            name=config["name"].replace("{pid}", str(os.getpid())),
            host=config["host"],
            security=Security(**config["security"]),
            nthreads=1,
            memory_limit=0,  # A large buffer is no reason to pause.
            dashboard_address=ANY_LOCAL_PORT,
            death_timeout=JOIN_SECONDS,
        ) as worker:
            stop_serving_pages(worker)
            announce(worker.address)
            await worker.finished()

    return serve


def _load_cuda_cluster() -> Callable[..., Any]:
    import dask
    from dask_cuda import LocalCUDACluster

    import orchestrator.cluster.scheduling.scheduler_plugin  # noqa: F401

    async def serve(config: CudaConfig, announce: Callable[[str], None]) -> None:
        dask.config.set(LEAN)
        cluster = await asyncio.to_thread(
            LocalCUDACluster,
            CUDA_VISIBLE_DEVICES=config["gpus"],
            host=LOOPBACK,
            # Tasks return nothing, so there is nothing to spill, and no reason to pause.
            memory_limit=0,
            device_memory_limit=None,
            data={},
            worker_class=_reporting_nanny(lambda worker_exit: announce(json.dumps(worker_exit))),
            **scheduler_settings(config["dashboard"]),
        )
        if config["dashboard"] == "off":
            cluster.loop.add_callback(stop_serving_pages, cluster.scheduler)
        announce(cluster.scheduler_address)
        await asyncio.Event().wait()

    return serve


def _reporting_nanny(tell: Callable[[WorkerExit], None]) -> Any:
    """A class, because dask-cuda takes anything else for a kind of worker. For Linux only."""

    def on_exit(nanny: Any, code: int) -> None:
        if code:
            tell(WorkerExit(str(nanny.name), describe_exit(code, read_tail(nanny.worker_log))))

    class ReportingNanny(nanny_with_hook(on_exit)):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            # All workers would share one standard error. A file with no name is never left behind.
            self.worker_log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            path = f"/proc/{os.getpid()}/fd/{self.worker_log.fileno()}"
            super().__init__(*arguments, worker_class=partial(_logged_worker, path), **options)

    return ReportingNanny


def _logged_worker(log_path: str, *arguments: Any, **options: Any) -> Any:
    from distributed import Worker

    log = os.open(log_path, os.O_WRONLY | os.O_TRUNC)
    os.dup2(log, 2)
    os.close(log)
    log_crashes()
    return Worker(*arguments, **options)


ROLES = {"worker": _load_worker, "cuda-cluster": _load_cuda_cluster}

if __name__ == "__main__":
    run(sys.argv[1])
