"""The parts of a validation that run on the cluster: planned and priced first, then carried out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256

from orchestrator.cluster.workload import Workload
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.job import RunStage
from orchestrator.validation.overfitting import OverfittingWorkload, choose_splits, obstacle
from orchestrator.validation.permutation import conclude_permutations, plan_permutations
from orchestrator.validation.proxy_search import ProxySearch
from orchestrator.validation.repeats import Found, RepeatedSearch
from orchestrator.validation.settings import PARTS, ValidationSettings
from orchestrator.validation.validation_json import Parts
from orchestrator.validation.walk_forward import Cut, conclude_folds, plan_folds
from orchestrator.version import VERSION

KEYS = tuple(part.replace("-", "_") for part in PARTS)  # in `validation.json`


@dataclass(frozen=True)
class ValidationPart:
    key: str
    description: str
    workload: Workload
    carry_out: Callable[[RunStage], Parts]
    inputs: object  # beside the run itself, all that its batches depend on

    @property
    def core_seconds(self) -> float:
        return self.workload.plan.total * self.workload.plan.seconds_per_id

    @property
    def store_name(self) -> str:
        """Work is taken up again only by the same release, with the same inputs."""
        return f"{self.key}-{sha256(repr((VERSION, self.inputs)).encode()).hexdigest()[:16]}"


def plan_parts(
    job: BotJob, evaluated: int, settings: ValidationSettings
) -> tuple[list[ValidationPart], dict[str, str]]:
    """Also returns, for each part that is left out, the reason."""
    missing = {part.replace("-", "_"): f"Left out by --skip {part}." for part in settings.skip}
    if job.repeat_obstacle:
        return [], dict.fromkeys(KEYS, job.repeat_obstacle)
    proxy = cache(lambda: ProxySearch.of(job, settings.bots))
    parts = []
    if "walk_forward" not in missing:
        try:
            cuts = plan_folds(job.search_bars, job.window().cycles, settings, job.universe.warm_up)
        except InputError as refusal:
            if settings.model_fields_set & {"folds", "train", "gap", "anchored"}:
                raise
            missing["walk_forward"] = f"The search window is too short: {refusal}."
        else:
            parts.append(_walk_forward(proxy(), cuts, settings))
    if "permutation" not in missing:
        parts.append(_permutation(proxy(), settings))
    if reason := obstacle(job, evaluated):
        missing["overfitting"] = reason
    elif "overfitting" not in missing:
        parts.append(_overfitting(job, settings.seed))
    return parts, missing


def _walk_forward(
    proxy: ProxySearch, cuts: Sequence[Cut], settings: ValidationSettings
) -> ValidationPart:
    def conclude(found: Sequence[Found]) -> Parts:
        return {"walk_forward": conclude_folds(proxy, cuts, found, settings)}

    return _repeated(RepeatedSearch("walk-forward", proxy, [c.search for c in cuts]), conclude)


def _permutation(proxy: ProxySearch, settings: ValidationSettings) -> ValidationPart:
    def conclude(found: Sequence[Found]) -> Parts:
        return {"permutation": conclude_permutations(proxy, found, settings.seed)}

    repeats = plan_permutations(proxy.job.search_bars, settings, proxy.job.universe.warm_up)
    return _repeated(RepeatedSearch("permutation", proxy, repeats, wants_bots=False), conclude)


def _repeated(
    search: RepeatedSearch, conclude: Callable[[Sequence[Found]], Parts]
) -> ValidationPart:
    name, proxy, count = search.name, search.proxy, len(search.repeats)
    searches = f"{count:,} search{'es' * (count > 1)} of {proxy.searched:,} {proxy.job.unit}"
    return ValidationPart(
        key=name.replace("-", "_"),
        description=f"{name}: {searches}",
        workload=search,
        carry_out=lambda run_stage: conclude(search.search(run_stage)),
        inputs=(proxy.searched, search.repeats),
    )


def _overfitting(job: BotJob, seed: int) -> ValidationPart:
    splits = choose_splits(job.window().cycles, seed)
    workload = OverfittingWorkload(job.bare_workload, splits, job.calibration.seconds_a_bot)
    description = f"overfitting: 2 passes over all {job.total:,} {job.unit}"
    return ValidationPart(
        "overfitting",
        description,
        workload,
        lambda run: Parts(overfitting=workload.measure(run, seed)),
        seed,
    )
