"""A scheduler, or a machine's workers, that serve job after job until they are stopped."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler, SchedulerPlugin, Security

from orchestrator.cluster.addresses import ANY_LOCAL_PORT, LOOPBACK, Address, parse_address
from orchestrator.cluster.certificates import check_certificates, security_settings
from orchestrator.cluster.dask_internals import own_ip_towards, stop_serving_pages
from orchestrator.cluster.launch.child_main import WorkerConfig
from orchestrator.cluster.launch.child_processes import SupervisedWorker
from orchestrator.cluster.launch.dask_settings import LEAN, quiet_logs, quiet_start
from orchestrator.cluster.launch.local_cluster import GPU_ORDER
from orchestrator.cluster.launch.provision import page_link
from orchestrator.cluster.launch.remote_cluster import check_scheduler_version, connect
from orchestrator.cluster.launch.worker_layout import choose_layout
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.scheduler_link import Link
from orchestrator.cluster.scheduling.scheduler_plugin import attach
from orchestrator.errors import InputError, RunError

Notify = Callable[[str], None]


def _check_exposure(address: Address, role: str, options: ClusterOptions) -> None:
    url = address.url(encrypted=options.tls is not None)
    if url.startswith("tls://") != (options.tls is not None):
        raise InputError(f"{url} and --tls disagree: a tls:// address goes with --tls FOLDER")
    if options.tls is not None:
        check_certificates(Path(options.tls), role)
    elif not address.is_loopback and not options.insecure:
        raise InputError(
            f"a {role} runs code for anyone who reaches its port, so beyond loopback it needs "
            "--tls FOLDER (see `orchestrator cluster certificates`), or --insecure on a network "
            "that you trust"
        )


class _WorkerNotices(SchedulerPlugin):
    def __init__(self, notify: Notify) -> None:
        self._notify = notify

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._notify(f"The worker at {worker} joined ({len(scheduler.workers)} in all).")

    def remove_worker(self, scheduler: Scheduler, worker: str, **details: Any) -> None:
        self._notify(f"The worker at {worker} left ({len(scheduler.workers)} in all).")


def serve_scheduler(
    listen: str, options: ClusterOptions, announce: Callable[[str], None], notify: Notify
) -> None:
    """`announce` gets the address once it listens. Reads `dashboard`, `tls` and `insecure`."""
    address = parse_address(listen, "--listen", "0.0.0.0:8786")
    _check_exposure(address, "scheduler", options)
    dashboard = options.dashboard_address
    if dashboard and not dashboard.is_loopback:
        raise InputError(
            "the dashboard has no login, so it stays on loopback; reach it with "
            f"ssh -L {dashboard.port}:{LOOPBACK}:{dashboard.port}"
        )
    with dask.config.set(LEAN), quiet_logs():
        asyncio.run(_serve_scheduler(address, options, announce, notify))


async def _serve_scheduler(
    address: Address, options: ClusterOptions, announce: Callable[[str], None], notify: Notify
) -> None:
    is_shown = options.dashboard != "off"
    url = address.url(encrypted=options.tls is not None)
    with quiet_start():
        scheduler = Scheduler(
            host=url,
            port=address.port,
            security=Security(**security_settings(options.tls, "scheduler")),
            dashboard=False,
            dashboard_address=options.dashboard if is_shown else ANY_LOCAL_PORT,
            plugins=[_WorkerNotices(notify)],
        )
    try:
        await scheduler
    except (OSError, RuntimeError) as error:
        raise RunError(f"cannot listen on {url}: {error.__cause__ or error}") from error
    try:
        if served := attach(scheduler, "lasting", "", "own" if is_shown else "off"):
            notify(f"Dashboard: {page_link(served, LOOPBACK)}")
        else:
            stop_serving_pages(scheduler)
        host = socket.gethostname() if address.is_wildcard else address.host
        announce(Address(address.scheme, host, scheduler.port).url(options.tls is not None))
        await scheduler.finished()
    finally:
        await scheduler.close()


def serve_workers(options: ClusterOptions, notify: Notify) -> None:
    """One worker a GPU or core, each started again if it dies. Raises when all are given up."""
    address = parse_address(options.scheduler, "the scheduler's address", "tls://10.0.0.5:8786")
    _check_exposure(address, "worker", options)
    here = replace(options, scheduler=None, tls=None)
    here.check()
    layout = choose_layout(here, plan=None)
    # A CPU worker sees no GPU, so that no job takes it for a GPU worker.
    gpus = layout.gpus or [""] * layout.workers
    with ExitStack() as stack:
        workers = []
        for gpu in gpus:
            environment = {**GPU_ORDER, "CUDA_VISIBLE_DEVICES": gpu}
            workers.append(
                SupervisedWorker(environment, lambda worker_exit: notify(str(worker_exit)))
            )
            stack.callback(workers[-1].stop)
        with ExitStack() as visit, quiet_logs():
            check_scheduler_version(
                Link(connect(visit, options.scheduler_url, options.tls, "worker"))
            )
        # Only the interface that leads to the scheduler is listened on.
        far_end = address.host.strip("[]"), address.port
        host = LOOPBACK if address.is_loopback else own_ip_towards(*far_end)
        security = security_settings(options.tls, "worker")
        for worker, gpu in zip(workers, gpus, strict=True):
            name = f"{socket.gethostname()}-{f'gpu{gpu}' if gpu else 'cpu'}-{{pid}}"
            worker.join_cluster(
                WorkerConfig(
                    scheduler=options.scheduler_url, name=name, host=host, security=security
                )
            )
        for worker in workers:
            worker.wait_until_joined()
        notify(layout.describe())
        while not all(worker.error for worker in workers):
            time.sleep(0.5)
    raise RunError(f"lost the scheduler at {options.scheduler_url}, and could not join it again")
