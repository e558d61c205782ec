"""The parts of a validation that run on the cluster: planned and priced first, then carried out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from orchestrator.cluster.workload import Stage, Workload
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.job import RunStage
from orchestrator.validation.overfitting import OverfittingWorkload, choose_splits, obstacle
from orchestrator.validation.permutation import conclude_permutations, plan_permutations
from orchestrator.validation.repeats import Found, Repeat, RepeatWorkload, StandIn
from orchestrator.validation.settings import PARTS, ValidationSettings
from orchestrator.validation.walk_forward import Cut, conclude_folds, plan_folds

KEYS = tuple(part.replace("-", "_") for part in PARTS)  # in `validation.json`


@dataclass(frozen=True)
class Part:
    key: str
    description: str
    workload: Workload
    carry_out: Callable[[RunStage], Any]
    batch_size: int | None = None  # in place of the user's, where an id is no bot

    @property
    def core_seconds(self) -> float:
        return self.workload.plan.total * self.workload.plan.seconds_per_id


def plan_parts(
    job: BotJob, evaluated: int, settings: ValidationSettings
) -> tuple[list[Part], dict[str, str]]:
    """Also returns, for each part that is left out, the reason."""
    missing = {part.replace("-", "_"): f"Left out by --skip {part}." for part in settings.skip}
    stand_in = cache(lambda: StandIn.of(job, settings.bots))
    parts = []
    if "walk_forward" not in missing:
        try:
            cuts = plan_folds(job.search_bars, job.window().cycles, settings)
        except InputError as refusal:
            if settings.model_fields_set & {"folds", "train", "gap", "anchored"}:
                raise
            missing["walk_forward"] = f"The search window is too short: {refusal}."
        else:
            parts.append(_walk_forward(stand_in(), cuts, settings))
    if "permutation" not in missing:
        parts.append(_permutation(stand_in(), settings))
    if reason := obstacle(job, evaluated):
        missing["overfitting"] = reason
    elif "overfitting" not in missing:
        parts.append(_overfitting(job, settings.seed))
    return parts, missing


def _walk_forward(stand_in: StandIn, cuts: Sequence[Cut], settings: ValidationSettings) -> Part:
    def conclude(found: Sequence[Found]) -> Any:
        return conclude_folds(stand_in, cuts, found, settings)

    return _repeated("walk-forward", stand_in, [cut.search for cut in cuts], conclude)


def _permutation(stand_in: StandIn, settings: ValidationSettings) -> Part:
    def conclude(found: Sequence[Found]) -> Any:
        return conclude_permutations(stand_in, found, settings.seed)

    repeats = plan_permutations(stand_in.job.search_bars, settings)
    return _repeated("permutation", stand_in, repeats, conclude)


def _repeated(
    name: str,
    stand_in: StandIn,
    repeats: Sequence[Repeat],
    conclude: Callable[[Sequence[Found]], Any],
) -> Part:
    workload, count = RepeatWorkload(name, stand_in, repeats), len(repeats)

    def carry_out(run_stage: RunStage) -> Any:
        return conclude(workload.answers(run_stage(Stage(0, count, name))))

    searches = f"{count:,} search{'es' * (count > 1)} of {stand_in.searched:,} {stand_in.job.unit}"
    return Part(name.replace("-", "_"), f"{name}: {searches}", workload, carry_out, batch_size=1)


def _overfitting(job: BotJob, seed: int) -> Part:
    splits = choose_splits(job.window().cycles, seed)
    workload = OverfittingWorkload(job.bare_workload, splits, job.pilot.seconds_a_bot)
    description = f"overfitting: 2 passes over all {job.total:,} {job.unit}"
    return Part("overfitting", description, workload, lambda run: workload.measure(run, seed))
