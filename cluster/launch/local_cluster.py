"""Starting a cluster on this machine, listening on loopback only."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from orchestrator.cluster.addresses import LOOPBACK
from orchestrator.cluster.dask_internals import stop_serving_pages
from orchestrator.cluster.launch.child_main import WorkerConfig
from orchestrator.cluster.launch.child_processes import Child, SupervisedWorker
from orchestrator.cluster.launch.dask_settings import (
    LEAN,
    quiet_logs,
    quiet_start,
    scheduler_settings,
)
from orchestrator.cluster.launch.worker_layout import WorkerLayout
from orchestrator.cluster.worker_exits import WorkerExit
from orchestrator.errors import RunError

# CUDA numbers the fastest card first unless told to agree with NVML.
GPU_ORDER = {"CUDA_DEVICE_ORDER": os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID")}


def start_local(
    stack: ExitStack, layout: WorkerLayout, dashboard: str, tell: Callable[[WorkerExit], None]
) -> str:
    """Returns the scheduler's address. Closing `stack` ends everything."""
    if layout.device == "cuda":
        return _start_cuda(stack, layout, dashboard, tell)
    # The processes start first, before there are threads, and so that their imports overlap ours.
    processes = []
    for _ in range(0 if layout.threaded else layout.workers):
        processes.append(SupervisedWorker({}, tell))
        stack.callback(processes[-1].stop)
    address = _start_scheduler(stack, layout.workers if layout.threaded else 0, dashboard)
    for number, process in enumerate(processes):
        stack.callback(process.stop)  # Before the scheduler, which would wait for them.
        process.join_cluster(
            WorkerConfig(scheduler=address, name=str(number), host=LOOPBACK, security={})
        )
    for process in processes:
        process.wait_until_joined()
    return address


def _start_cuda(
    stack: ExitStack, layout: WorkerLayout, dashboard: str, tell: Callable[[WorkerExit], None]
) -> str:
    # In a process of its own: its nannies would import the user's script and print to the terminal.
    host = Child("cuda-cluster", GPU_ORDER)
    stack.callback(host.stop)
    stack.enter_context(quiet_logs())
    address = host.start({"gpus": list(layout.gpus), "dashboard": dashboard})
    host.relay_exits(tell)
    return address


def _start_scheduler(stack: ExitStack, threads: int, dashboard: str) -> str:
    import dask
    from distributed import LocalCluster

    stack.enter_context(quiet_logs())
    with dask.config.set(LEAN), quiet_start():
        try:
            cluster = LocalCluster(
                n_workers=threads,
                threads_per_worker=1,
                processes=False,
                protocol="tcp://",
                host=LOOPBACK,
                memory_limit=0,
                silence_logs=False,
                **scheduler_settings(dashboard),
            )
        except RuntimeError as error:
            raise RunError(f"cannot listen on {dashboard} or {LOOPBACK}: {error}") from error
    stack.callback(cluster.close)
    for worker in cluster.workers.values():
        # Closing would otherwise wait for a batch that nobody wants any more.
        stack.callback(cluster.sync, worker.close, executor_wait=False)
    assert cluster.loop
    for node in [*cluster.workers.values(), *[cluster.scheduler] * (dashboard == "off")]:
        cluster.loop.add_callback(stop_serving_pages, node)
    return str(cluster.scheduler_address)
