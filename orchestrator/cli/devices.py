"""`orchestrator devices`: this machine's GPUs and cores, and whether each GPU gets it right."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from orchestrator.cli.options import flag, json_flag, section, subcommand
from orchestrator.errors import RunError
from orchestrator.terminal import console, plain, print_json, print_note
from orchestrator.units import format_bytes

if TYPE_CHECKING:
    from orchestrator.cluster.gpus import Gpu, GpuSurvey

Failures = dict[str, str | None]  # for each GPU that was checked


@subcommand("devices", "devices", "devices --no-check --json")
@section("Checking", flag("--no-check", "Only list the GPUs, without running bots on them."))
@json_flag
def command(no_check: bool | None, json: bool | None) -> None:
    """List the GPUs, and check that each gives exactly the CPU's results."""
    from dask.system import cpu_count

    from orchestrator.cluster.gpus import survey_gpus
    from orchestrator.cluster.launch.worker_layout import host_bytes

    survey = survey_gpus()
    failures = _check(survey) if survey.usable and not no_check else {}
    cpu = {"cores": cpu_count(), "free_bytes": host_bytes()}
    if json:
        gpus = [
            asdict(gpu)
            | {"cores": _worth(gpu)}
            | {"check": _verdict(failures, gpu.index), "failure": failures.get(gpu.index)}
            for gpu in survey.gpus
        ]
        print_json(asdict(survey) | {"gpus": gpus, "cpu": cpu})
    else:
        _print_gpus(survey, failures)
        console().print(f"CPU: {cpu['cores']} usable cores, {format_bytes(cpu['free_bytes'])} free")
    if failed := [f"GPU {index}: {failure}" for index, failure in failures.items() if failure]:
        raise RunError("\n".join(failed))


def _check(survey: "GpuSurvey") -> Failures:
    print_note("Compiling the kernels, checking each GPU against the CPU, and timing it.")
    from orchestrator.api.device_jobs import checked_workloads, timed_workload
    from orchestrator.cluster.launch.gpu_check import check_gpus

    return check_gpus(
        list(checked_workloads().values()), timed_workload(), [gpu.index for gpu in survey.gpus]
    )


def _worth(gpu: "Gpu") -> float | None:
    """In cores of this machine, when a search last timed a card of this model."""
    from orchestrator.cluster.gpu_speeds import recall

    return recall(gpu.name).cores.get("search")


def _verdict(failures: Failures, index: str) -> str:
    if index not in failures:
        return "not run"
    return "failed" if failures[index] else "passed"


def _print_gpus(survey: "GpuSurvey", failures: Failures) -> None:
    from rich.table import Table

    table = Table("GPU", "Name", "Memory", "Free", "Capability", "Busy", "Self-check", box=None)
    for gpu in survey.gpus:
        sizes = ["-" if n is None else format_bytes(n) for n in (gpu.total_bytes, gpu.free_bytes)]
        busy = "-" if gpu.busy_percent is None else f"{gpu.busy_percent}%"
        figures = [*sizes, gpu.compute_capability or "-", busy, _verdict(failures, gpu.index)]
        table.add_row(plain(gpu.index), plain(gpu.name), *figures)
    if survey.gpus:
        console().print(table)
    for name, cores in {gpu.name: _worth(gpu) for gpu in survey.gpus}.items():
        if cores:
            console().print(plain(f"In a search, one {name} was as fast as {cores:.3g} cores."))
    if survey.problem:
        console().print(f"No GPU can be used: {survey.problem}.\n{survey.remedy}.")
