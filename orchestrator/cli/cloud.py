import shlex
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.options import flag, given, section, subcommand
from orchestrator.errors import InputError

if TYPE_CHECKING:
    from orchestrator.cloud.runner import CloudRunner
    from orchestrator.jobs.job import Job
    from orchestrator.jobs.settings import MachineSettings
    from orchestrator.runs.folder import RunFolder

_JOBS = ("submit", "grid", "resume")


@subcommand(
    "cloud",
    "cloud --gpus H100:8 -- submit --bots 1e9 --data prices.csv",
    "cloud --gpus L4:1 --spot --dry-run -- grid configs/rsi-grid.toml",
    "cloud --gpus H100:8 -- resume runs/first",
)
@click.argument("job", nargs=-1, type=click.UNPROCESSED)
@section(
    "The machine",
    flag("--gpus NAME:COUNT", "Such as H100:8.", required=True),
    flag("--infra CLOUD[/REGION]", "Such as aws/us-east-1. [default: the cheapest]"),
    flag("--spot", "A cheaper machine, which the cloud may take back."),
    flag("--disk GB", "[default: SkyPilot's]"),
    flag("--share-credentials", "Rent even if SkyPilot would copy other services' keys to it."),
)
@section(
    "Spending",
    flag("--max-hours HOURS", "Stop the job after this long. [default: 4]"),
    flag("--idle-minutes N", "The machine ends itself this long after the job. [default: 10]"),
    flag("--max-price DOLLARS", "The most to pay an hour. [default: the cheapest offer's price]"),
    flag("--dry-run", "Check the job and print the SkyPilot task. Rent nothing."),
    flag("--yes", "Don't ask before renting."),
)
def command(job: tuple[str, ...], dry_run: bool, yes: bool, **written: Any) -> None:
    """Rent a machine through SkyPilot, run a job on its GPUs, and shut it down.

    JOB is a submit, grid or resume command, after --. Its run folder is on this machine, and is
    kept up to date, so that it can be resumed if the rented one is lost.
    """
    from orchestrator.cli.results import print_result
    from orchestrator.cloud.rental import Rental
    from orchestrator.cloud.runner import CloudRunner
    from orchestrator.config.loader import load_settings
    from orchestrator.reports.progress_display import watching

    rental = load_settings(Rental, None, given(written))
    flags = _parse_job(job)
    as_json = flags.pop("json", False)
    with watching() as display:
        work, machine = _load_work(job[0], flags)
        runner = CloudRunner(rental, machine, lambda question: yes or _ask(question), display)
        if dry_run:
            runner.check(work)
            _print_plan(runner)
        else:
            print_result(runner.run(work).result, as_json)


command.allow_interspersed_args = False


def _parse_job(job: tuple[str, ...]) -> dict[str, Any]:
    if not job or job[0] not in _JOBS:
        raise InputError(
            "after -- comes a submit, grid or resume command, "
            "like `cloud --gpus H100:8 -- submit --bots 1e9 --data prices.csv`"
        )
    inner: click.Command = import_module(f"orchestrator.cli.{job[0]}").command
    flags = given(inner.make_context(f"orchestrator {job[0]}", list(job[1:])).params)
    if flags.pop("keep_dashboard", False):
        raise InputError("--keep-dashboard would keep the machine rented; leave it out")
    return flags


def _load_work(name: str, flags: dict[str, Any]) -> tuple["Job | RunFolder", "MachineSettings"]:
    from orchestrator.api.grid_kinds import grid_job
    from orchestrator.config.loader import load_settings
    from orchestrator.engine.market import Market
    from orchestrator.jobs.settings import MachineSettings
    from orchestrator.runs.folder import RunFolder
    from orchestrator.searches.job import SearchJob
    from orchestrator.searches.settings import SearchSettings

    if name == "resume":
        return RunFolder.open(flags.pop("run")), load_settings(MachineSettings, None, flags)
    config = flags.pop("config", None)
    if name == "grid":
        job = grid_job(config, flags)
        return job, job.settings
    settings = load_settings(SearchSettings, config, flags)
    return SearchJob.fitting(settings, Market.read(settings), None), settings


def _ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        print(file=sys.stderr)
        raise InputError("there is nobody to ask, so nothing was rented; add --yes")
    return answer.strip().lower() in ("y", "yes")


def _print_plan(runner: "CloudRunner") -> None:
    from orchestrator.cloud.credentials import identity_config
    from orchestrator.cloud.sky import Sky
    from orchestrator.cloud.task import make_task, task_yaml

    sky = Sky()
    print(f"# Would rent {runner.rental.describe()}.")
    print("# The launch is held to the price approved, and to the places that have that price.")
    print("# A cloud whose machines need its key to end themselves gets that key.")
    print("# This package and the run's folder are uploaded once the idle timer is armed.")
    launch = sky.launch_command(Path("task.yaml"), identity_config(None, sky.name))
    print(f"#   {shlex.join(launch)}")
    print(f"#   {shlex.join(sky.down_command)}")
    print(task_yaml(make_task(runner.rental, runner.machine)), end="")
