"""`validate`: every check of a run, stored part by part as each ends."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.progress import Progress, format_duration
from orchestrator.cluster.workload import Plan
from orchestrator.data.read.reader import read_bars
from orchestrator.engine.market import Market
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.backtests.memory import market_bytes
from orchestrator.jobs.footprint import Demands, check_cluster, check_machine
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.reports.run_report import write_report
from orchestrator.runs.folder import RunFolder
from orchestrator.statistics.verdict import FINALISTS
from orchestrator.validation.finalists import check_finalists
from orchestrator.validation.finished import open_finished
from orchestrator.validation.memory import rough_plan, validation_demands, whole_plan
from orchestrator.validation.parts import KEYS, Part, plan_parts
from orchestrator.validation.settings import ValidationSettings
from orchestrator.validation.validation_json import VALIDATION, Validation

_NOT_REACHED = "Validation stopped before this part ended; run it again."


def validate_run(
    run: RunFolder,
    settings: ValidationSettings | None = None,
    cluster_options: ClusterOptions | None = None,
    observer: Observer = SILENT,
) -> Validation:
    """A part that is skipped or interrupted keeps what an earlier validation stored."""
    settings, options = settings or ValidationSettings(), cluster_options or ClusterOptions()
    job, shortlist = open_finished(run, "validate")
    others = {file: _read_other(file, job, settings, observer) for file in settings.also}
    with run.locked():
        evaluated, other_bytes = run.result["evaluated"], sum(map(market_bytes, others.values()))
        demands = validation_demands(job, evaluated, settings, other_bytes)
        check_machine(demands, options, rough_plan(job, settings))
        parts, reasons = plan_parts(job, evaluated, settings)
        footprint = check_machine(demands, options if parts else None, _plan(parts), is_built=True)
        _announce(parts, observer)
        observer.note(f"Memory: {footprint.describe()}.")
        finalists = check_finalists(job, shortlist[:FINALISTS], others, settings.seed)
        stored: dict[str, Any] = {"finalists": finalists} | _earlier_parts(run)

        def keep(found: dict[str, Any]) -> None:
            stored.update(found)
            missing = {key: reasons.get(key, _NOT_REACHED) for key in KEYS if stored[key] is None}
            stored["missing"] = missing
            run.write(VALIDATION, stored)

        keep({})
        try:
            _carry_out(parts, demands, options, observer, keep)
        except KeyboardInterrupt:
            observer.note(f"Stopped. The parts that had ended are kept in {run.path / VALIDATION}.")
            raise
        keep({"finalists": finalists})
        write_report(run, job)
    return cast(Validation, stored)


def _read_other(file: str, job: BotJob, settings: ValidationSettings, observer: Observer) -> Market:
    timeframe = settings.timeframe or job.settings.timeframe
    bars = read_bars(file, replace(settings.read_options, timeframe=timeframe))
    for warning in bars.warnings:
        observer.warn(f"{bars.symbol}: {warning}")
    if bars.interval_seconds != (own := job.market.bars.interval_seconds):
        observer.warn(
            f"{file} has bars of {format_duration(bars.interval_seconds)}, and the bots were "
            f"found on bars of {format_duration(own)}; --timeframe resamples it to longer ones"
        )
    return replace(job.market, bars=bars)


def _plan(parts: Sequence[Part]) -> Plan:
    return whole_plan(sum(part.core_seconds for part in parts))


def _announce(parts: Sequence[Part], observer: Observer) -> None:
    if parts:
        observer.note(
            "To run, with the time that it would take one CPU core (--skip drops a part):"
        )
    for part in parts:
        observer.note(f"  {part.description}, about {format_duration(max(1, part.core_seconds))}")


def _earlier_parts(run: RunFolder) -> dict[str, Any]:
    # A damaged file is simply made again.
    with suppress(InputError, TypeError, KeyError):
        earlier = run.read(VALIDATION)
        return {key: earlier[key] for key in ("finalists", *KEYS)}
    return dict.fromkeys(KEYS)


def _carry_out(
    parts: Sequence[Part],
    demands: Demands,
    options: ClusterOptions,
    observer: Observer,
    keep: Callable[[dict[str, Any]], None],
) -> None:
    if not parts:
        return
    from orchestrator.cluster.scheduling.session import Session

    def show(progress: Progress) -> None:
        observer.update(replace(progress, best_score=None))

    with open_cluster(options, _plan(parts), observer.note) as cluster:
        check_cluster(demands, options, cluster)
        if cluster.dashboard_link:
            observer.note(f"Dashboard: {cluster.dashboard_link}")
        for part in parts:
            fitted = replace(cluster, batch_size=part.batch_size or cluster.batch_size)
            with Session(fitted, part.workload, None, show, observer.warn) as session:
                keep({part.key: part.carry_out(session.run)})
