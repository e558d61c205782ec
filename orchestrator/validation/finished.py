"""A finished run of bots, as `validate` and `portfolio` need it."""

from typing import Any

from orchestrator.errors import InputError
from orchestrator.jobs.backtests.job import SUMMARY, BotJob
from orchestrator.jobs.job import load_job
from orchestrator.runs.folder import RunFolder


def open_finished(run: RunFolder, command: str) -> tuple[BotJob, list[dict[str, Any]]]:
    """The job, and its shortlist of leaderboard rows."""
    other = {"trade_grid": "a grid over a trade log", "workload": "a workload of your own"}
    job = None if (kind := run.result["kind"]) in other else load_job(run)
    if not isinstance(job, BotJob):
        raise InputError(
            f"{run.path} is {other[kind]}, and {command} needs bots that it can run "
            "again; use it on a run of `submit`, or of `grid` with a bot template"
        )
    shortlist = run.read(SUMMARY)["shortlist"]
    if not shortlist:
        raise InputError(
            f"no bot qualified in {run.path}, so {command} has nothing to work on; "
            "search again with looser constraints, such as a lower --min-trades"
        )
    return job, shortlist
