"""`validate`: every check of a run, stored part by part as each ends."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.cluster.job_state import RunContext
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.progress import Progress
from orchestrator.cluster.workload import Plan
from orchestrator.engine.universe import Universe
from orchestrator.errors import InputError
from orchestrator.figures import format_duration
from orchestrator.files import remove
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.backtests.memory import market_bytes
from orchestrator.jobs.footprint import Demands, check_machine
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.runner import cluster_for, run_search
from orchestrator.jobs.strategy_job import read_shortlist
from orchestrator.runs.earlier_files import set_aside_document
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import LookRecord
from orchestrator.runs.looks import remember
from orchestrator.runs.migrations import upgrade_validation
from orchestrator.statistics.verdict import FINALISTS
from orchestrator.validation.finalists import check_finalists
from orchestrator.validation.memory import rough_plan, validation_demands, whole_plan
from orchestrator.validation.other_markets import access_by_others, read_other
from orchestrator.validation.parts import KEYS, ValidationPart, plan_parts
from orchestrator.validation.settings import ValidationSettings
from orchestrator.validation.validation_json import VALIDATION, FinalistChecks, Parts, Validation
from orchestrator.version import VERSION

_WORK = "validating"  # the folder of checkpoints, while a validation is unfinished
_NOT_REACHED = "Validation stopped before this part ended; run it again."


def validate_run(
    run: RunFolder,
    job: BotJob,
    settings: ValidationSettings,
    options: ClusterOptions,
    observer: Observer = SILENT,
    record: LookRecord | None = None,
) -> Validation:
    """A part that is skipped or interrupted keeps what an earlier validation stored."""
    rows = job.rows(settings.bot, None, 0) or read_shortlist(run, "validate")[:FINALISTS]
    others = {file: read_other(file, job, settings, observer) for file in settings.also}
    with run.locked():
        evaluated, other_bytes = (
            run.bot_result["evaluated"],
            sum(market_bytes(Universe.of(each)) for each in others.values()),
        )
        demands = validation_demands(job, evaluated, settings, other_bytes)
        check_machine(demands, options, rough_plan(job, settings))
        parts, reasons = plan_parts(job, evaluated, settings)
        footprint = check_machine(demands, options if parts else None, _plan(parts), is_built=True)
        _announce(parts, observer)
        observer.note(f"Memory: {footprint.describe()}.")
        finalists = check_finalists(job, rows, others, settings.seed)
        if record:
            name = f"validate {run.path.absolute().name}"
            remember(record, access_by_others(name, rows, others.values(), job), observer.warn)
        if aside := set_aside_document(run, VALIDATION):
            observer.note(f"An earlier release's validation is kept as {aside}.")
        stored = _begun(run, finalists)

        def keep(found: Parts) -> None:
            stored.update(found)  # type: ignore[typeddict-item]  # mypy fears keys of a subtype
            absent = [key for key in KEYS if stored.get(key) is None]
            stored["missing"] = {key: reasons.get(key, _NOT_REACHED) for key in absent}
            run.write(VALIDATION, stored)

        keep({})
        try:
            _carry_out(parts, run.path / _WORK, demands, options, observer, keep)
        except KeyboardInterrupt:
            observer.note("Stopped. The work so far is kept; the same command carries on with it.")
            raise
        stored["finalists"] = finalists
        keep({})
    return stored


def _plan(parts: Sequence[ValidationPart]) -> Plan:
    return whole_plan(sum(part.core_seconds for part in parts))


def _announce(parts: Sequence[ValidationPart], observer: Observer) -> None:
    if parts:
        observer.note(
            "To run, with the time that it would take one CPU core (--skip drops a part):"
        )
    for part in parts:
        observer.note(f"  {part.description}, about {format_duration(max(1, part.core_seconds))}")


def _begun(run: RunFolder, finalists: list[FinalistChecks]) -> Validation:
    """The stored one, if there is any. A damaged file is simply made again."""
    with suppress(InputError):
        stored: Validation = run.read(VALIDATION, upgrade_validation)
        if stored.keys() >= {*KEYS}:
            return {**stored, "release": VERSION}
    return Validation(
        release=VERSION,
        finalists=finalists,
        walk_forward=None,
        permutation=None,
        overfitting=None,
        missing={},
    )


def _carry_out(
    parts: Sequence[ValidationPart],
    work: Path,
    demands: Demands,
    options: ClusterOptions,
    observer: Observer,
    keep: Callable[[Parts], None],
) -> None:
    if not parts:
        return
    with cluster_for(demands, options, _plan(parts), observer) as cluster:
        started, sizes = time.monotonic(), tuple(float(part.core_seconds) for part in parts)
        for place, part in enumerate(parts):
            folder, quiet = work / part.store_name, _WithoutScores(observer)
            run = RunContext(str(work.parent.absolute()), time.monotonic() - started, place, sizes)
            found, _ = run_search(part.workload, part.carry_out, cluster, folder, quiet, run)
            keep(found)
    for folder in [folder for part in parts for folder in work.glob(f"{part.key}-*")]:
        remove(folder)
    if not any(work.iterdir()):
        remove(work)


class _WithoutScores:
    """The best score over many searches says nothing."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer

    def note(self, text: str) -> None:
        self._observer.note(text)

    def warn(self, text: str) -> None:
        self._observer.warn(text)

    def update(self, progress: Progress) -> None:
        self._observer.update(replace(progress, best_score=None))
