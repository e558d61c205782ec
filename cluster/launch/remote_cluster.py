"""Joining a cluster that is already running, and finding out what it can do."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from socket import gethostname
from typing import TypedDict

from distributed import Client, Security, Worker

from orchestrator.cluster.certificates import security_settings
from orchestrator.cluster.dask_internals import task_threads
from orchestrator.cluster.gpu_speeds import Record, Timing, recall, remember
from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.launch.dask_settings import quiet_start
from orchestrator.cluster.launch.device_forecast import forecast
from orchestrator.cluster.launch.worker_layout import WorkerLayout, host_bytes
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.messages import DISTRIBUTION, describe_mismatch, local_versions
from orchestrator.cluster.scheduling.scheduler_link import PARTING_SECONDS, Link
from orchestrator.cluster.workload import Plan
from orchestrator.errors import InputError, RunError

CONNECT_SECONDS = 10
WORKERS_SECONDS = 30.0
SURVEY_SECONDS = 20.0


class Machine(TypedDict):
    """What a worker has."""

    versions: dict[str, str]
    host: str
    host_bytes: int
    gpu_problem: str | None
    gpu_bytes: int | None
    threads: int
    card: str | None  # its GPU's model, unless that is simulated
    record: Record  # of that model, on its host


def connect(stack: ExitStack, url: str, tls: Path | str | None, role: str = "client") -> Client:
    """`role` names the certificate to show."""
    settings = security_settings(tls, role)
    if settings:
        settings["tls_client_cert"] = settings[f"tls_{role}_cert"]
    try:
        with quiet_start():
            client = Client(
                url, security=Security(**settings), timeout=CONNECT_SECONDS, set_as_default=False
            )
    except OSError as error:
        advice = "that both sides have the same certificates" if tls else "whether it needs --tls"
        raise RunError(
            f"cannot reach a scheduler at {url}; check that it is running, and {advice}"
        ) from error
    stack.callback(_disconnect, client)
    return client


def _disconnect(client: Client) -> None:
    with suppress(OSError):
        client.close(timeout=PARTING_SECONDS)


def check_scheduler_version(link: Link) -> None:
    mismatch: str | None
    try:
        mismatch = describe_mismatch(link.on_scheduler(local_versions), local_versions())
    except ImportError:
        mismatch = f"it lacks this version of {DISTRIBUTION}; install the same everywhere"
    if mismatch:
        raise InputError(f"the scheduler is refused: {mismatch}")


def describe_machine(dask_worker: Worker) -> Machine:
    """Runs on a worker, whose own GPU is the first that it sees."""
    survey = survey_gpus()
    card = survey.usable[0].name if survey.usable and not survey.simulated else None
    return {
        "versions": local_versions(),
        "host": gethostname(),
        "host_bytes": host_bytes(),
        "gpu_problem": survey.problem,
        "gpu_bytes": survey.usable[0].free_bytes if survey.usable else None,
        "threads": task_threads(dask_worker)[1],
        "card": card,
        "record": recall(card) if card else Record(),
    }


def remember_on_workers(link: Link, timing: Timing) -> None:
    """The records lie where the kernels were compiled. A job is done whether or not this works."""
    with suppress(RunError):
        link.on_workers(partial(_remember_here, timing), PARTING_SECONDS)


def _remember_here(timing: Timing) -> None:
    survey = survey_gpus()
    if survey.usable and not survey.simulated:
        remember(survey.usable[0].name, timing)


def survey_cluster(
    link: Link, options: ClusterOptions, plan: Plan, notify: Callable[[str], None]
) -> tuple[WorkerLayout, int, list[Record]]:
    """The workers to take this job, the least memory that one has, and their GPUs' records."""
    machines = _wait_for_workers(link, options.workers or 1, notify)
    with_gpu = [machine for machine in machines if not machine["gpu_problem"]]
    if options.device == "cuda" and not with_gpu:
        raise InputError(
            f"--device cuda needs a worker with a usable GPU, but {machines[0]['gpu_problem']} "
            "on theirs; use --device cpu"
        )
    on_gpus, reason = options.device == "cuda", None
    records = [machine["record"] for machine in with_gpu]
    if options.device == "auto" and with_gpu:
        # A GPU's worker has one thread, however many cores its host has.
        cores = sum(machine["threads"] for machine in machines)
        expected = forecast(plan, cores, records, is_running=True)
        on_gpus, reason = expected.prefers_gpus, expected.explain()
    sharing = Counter(machine["host"] for machine in machines)
    chosen = with_gpu if on_gpus else machines
    least = min(
        (on_gpus and machine["gpu_bytes"]) or machine["host_bytes"] // sharing[machine["host"]]
        for machine in chosen
    )
    cards = tuple(machine["card"] for machine in chosen if on_gpus and machine["card"])
    layout = WorkerLayout("cuda" if on_gpus else "cpu", len(chosen), reason=reason, cards=cards)
    return layout, least, records


def _wait_for_workers(link: Link, wanted: int, notify: Callable[[str], None]) -> list[Machine]:
    deadline, has_said = time.monotonic() + WORKERS_SECONDS, False
    while len(answers := link.on_workers(describe_machine, SURVEY_SECONDS)) < wanted:
        if time.monotonic() > deadline:
            found = f"only {len(answers)} of {wanted} workers" if answers else "no workers"
            raise RunError(
                f"the cluster has {found} after {WORKERS_SECONDS:.0f} seconds; "
                "start some with `orchestrator cluster workers`"
            )
        if not has_said:
            notify(f"Waiting for workers: {len(answers)} of {wanted} have joined.")
            has_said = True
        time.sleep(0.25)
    return [_checked(worker, answer) for worker, answer in answers.items()]


def _checked(worker: str, answer: Machine | Exception) -> Machine:
    if isinstance(answer, Exception):
        mismatch: str | None = f"it cannot run {DISTRIBUTION} ({answer}); install it there"
    elif not (mismatch := describe_mismatch(answer["versions"], local_versions())):
        return answer
    raise InputError(f"the worker at {worker} is refused: {mismatch}")
