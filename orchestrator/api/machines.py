"""This machine's devices, and a cluster that outlasts its jobs."""

from collections.abc import Callable

from orchestrator.cluster import certificates
from orchestrator.cluster.gpu_speeds import recall
from orchestrator.cluster.gpus import CheckedGpu, Devices, GpuSurvey, survey_gpus
from orchestrator.cluster.options import DEFAULT_DASHBOARD, ClusterOptions
from orchestrator.errors import InputError
from orchestrator.files import PathText, user_path
from orchestrator.reports.terminal.streams import print_note
from orchestrator.units import parse_count

MOST_DAYS = 36_500


def check_devices(*, check: bool = True, progress: bool = False) -> Devices:
    """What `orchestrator devices --json` prints. A GPU that fails its check has a `failure`."""
    from orchestrator.cluster.dask_internals import cpu_count
    from orchestrator.cluster.launch.worker_layout import host_bytes

    survey = survey_gpus()
    failures = _check(survey, progress) if check and survey.usable else {}
    verdicts = {index: "failed" if failure else "passed" for index, failure in failures.items()}
    gpus = [
        CheckedGpu(
            **vars(gpu),  # type: ignore[typeddict-item]
            cores=recall(gpu.name).cores.get("search"),
            check=verdicts.get(gpu.index, "not run"),
            failure=failures.get(gpu.index),
        )
        for gpu in survey.gpus
    ]
    return {
        "gpus": gpus,
        "problem": survey.problem,
        "remedy": survey.remedy,
        "simulated": survey.simulated,
        "cpu": {"cores": cpu_count(), "free_bytes": host_bytes()},
    }


def serve_scheduler(
    listen: str = "127.0.0.1:8786",
    *,
    dashboard: str = DEFAULT_DASHBOARD,
    tls: PathText | None = None,
    insecure: bool = False,
    on_ready: Callable[[str], None] = lambda address: None,
    progress: bool = False,
) -> None:
    """Run a scheduler until interrupted. `on_ready` gets its address once it listens."""
    from orchestrator.cluster.launch import standing_cluster

    options = ClusterOptions(
        dashboard=dashboard, tls=None if tls is None else str(tls), insecure=insecure
    )
    standing_cluster.serve_scheduler(listen, options, on_ready, _notifier(progress))


def serve_workers(
    scheduler: str,
    *,
    device: str = "auto",
    workers: int | str | None = None,
    tls: PathText | None = None,
    insecure: bool = False,
    progress: bool = False,
) -> None:
    """Run this machine's workers for the scheduler at that address, until interrupted."""
    from orchestrator.cluster.launch import standing_cluster

    count = None if workers is None else parse_count(workers)
    options = ClusterOptions(
        device, count, scheduler=scheduler, tls=None if tls is None else str(tls), insecure=insecure
    )
    standing_cluster.serve_workers(options, _notifier(progress))


def make_certificates(folder: PathText, days: int | str = 365) -> list[str]:
    """The files for mutual TLS, in a new folder. Gives their names, the authority's first."""
    if not 1 <= parse_count(days) <= MOST_DAYS:
        raise InputError(f"--days must be from 1 to {MOST_DAYS:,}, not {days}")
    certificates.make_certificates(user_path(folder), parse_count(days))
    return [certificates.AUTHORITY, "scheduler.pem", "worker.pem", "client.pem"]


def _notifier(progress: bool) -> Callable[[str], None]:
    return print_note if progress else lambda message: None


def _check(survey: GpuSurvey, progress: bool) -> dict[str, str | None]:
    from orchestrator.api.device_jobs import checked_workloads, timed_workload
    from orchestrator.cluster.launch.gpu_check import check_gpus

    _notifier(progress)("Compiling the kernels, checking each GPU against the CPU, and timing it.")
    indices = [gpu.index for gpu in survey.gpus]
    return check_gpus(list(checked_workloads().values()), timed_workload(), indices)
