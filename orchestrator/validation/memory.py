"""The memory of a validation, worked out before any of it is prepared."""

from dataclasses import replace

from orchestrator.cluster.workload import Plan
from orchestrator.engine.speedups import FIRST_CACHED_ID
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.backtests.memory import market_bytes
from orchestrator.jobs.footprint import Demand, Demands
from orchestrator.validation.overfitting import obstacle
from orchestrator.validation.permutation import plan_permutations
from orchestrator.validation.proxy_search import bots_a_search
from orchestrator.validation.settings import ValidationSettings

_SETTING_UP_BOTS = 2000  # whose backtests take about as long as a search's vocabulary and tables


def validation_demands(
    job: BotJob, evaluated: int, settings: ValidationSettings, other_bytes: int = 0
) -> Demands:
    """`other_bytes` are those of further markets, which the client holds."""
    size, bots = job.size, bots_a_search(job, settings.bots)
    has_overfitting = "overfitting" not in settings.skip and not obstacle(job, evaluated)
    smaller = replace(size, bots=bots, uses_caches=size.uses_caches and bots > FIRST_CACHED_ID)

    def demands(device: str) -> list[Demand]:
        run = size.demand(device)
        run = replace(
            run, client={**run.client, "market": market_bytes(job.universe) + other_bytes}
        )
        # Timing a smaller search builds its tables beside the run's.
        proxy = sum(size.buffers.values()) + sum(size.building.values())
        steps = [Demand(run.client, {}, client_alone=run.client_alone)]
        steps += [run] * has_overfitting
        for count, share in _repeats(job, settings):
            whole = smaller.demand(device)
            # A fold's features are computed from the first bar on, however short its tables.
            worker = {**whole.worker, "shuffled bars": round(size.searched_bytes * share)}
            steps.append(
                Demand(
                    run.client,
                    _scaled(dict(whole.buffers), share),
                    worker,
                    staged=round(whole.staged * share),
                    client_alone={"a search to time": proxy},
                    most_busy=None if job.evolves or settings.bots else count,
                )
            )
        return steps

    return demands


def rough_plan(job: BotJob, settings: ValidationSettings) -> Plan:
    """To choose the workers by, before anything has been timed."""
    searches = sum(count * share for count, share in _repeats(job, settings))
    bots = searches * (bots_a_search(job, settings.bots) + _SETTING_UP_BOTS)
    bots += 2 * job.total * ("overfitting" not in settings.skip)
    return whole_plan(bots * job.rough_plan.seconds_per_id)


def whole_plan(core_seconds: float) -> Plan:
    return Plan("validate", "validations", total=1, top_size=1, seconds_per_id=core_seconds)


def _repeats(job: BotJob, settings: ValidationSettings) -> list[tuple[int, float]]:
    """For each part that repeats the search: how often, and on what share of the bars at most."""
    train = settings.train.number / 100
    longest = 1 - (1 - train) / settings.folds
    parts = {
        "walk-forward": (settings.folds, longest if settings.anchored else train),
        "permutation": (len(plan_permutations(job.search_bars, settings)), 1.0),
    }
    return [part for name, part in parts.items() if name not in settings.skip]


def _scaled(sizes: dict[str, int], share: float) -> dict[str, int]:
    return {name: round(size * share) for name, size in sizes.items()}
