"""The permutation test: what the same search finds when the bars' order means nothing."""

from collections.abc import Sequence

import numpy as np

from orchestrator.statistics.significance import p_value
from orchestrator.statistics.verdict_text import LEVEL, describe_p
from orchestrator.validation.proxy_search import ProxySearch, Repeat
from orchestrator.validation.repeats import Found
from orchestrator.validation.settings import ValidationSettings
from orchestrator.validation.validation_json import Permutation


def plan_permutations(bars: int, settings: ValidationSettings, start: int = 0) -> list[Repeat]:
    """The real bars come first. Long histories get fewer shuffles, since each costs more."""
    usual = 99 if bars <= 100_000 else 39 if bars <= 400_000 else 19
    seeds = [(settings.seed, index) for index in range(settings.permutations or usual)]
    return [Repeat(start, start + bars, seed) for seed in (None, *seeds)]


def conclude_permutations(proxy: ProxySearch, found: Sequence[Found], seed: int) -> Permutation:
    # The real bars could be searched, so a shuffle that cannot be is no loss to chance.
    actual, shuffled = found[0]["score"], [it["score"] for it in found[1:] if it["has_rules"]]
    objective = proxy.job.settings.objective
    score = proxy.job.score_metric
    chance = None
    text = "No bot qualified on the real bars, so there is nothing to compare."
    if actual is not None:
        scores = np.array([-np.inf if it is None else it for it in shuffled])
        chance = p_value(actual, scores)
        as_good = round(chance * (len(scores) + 1)) - 1
        text = (
            f"The search's best {score.name} on the real bars is "
            f"{score.text(actual)}. It did as well on "
            f"{as_good:,} of {len(scores):,} shuffles of them ({describe_p(chance)}), "
            f"{_meaning(chance, len(scores))}."
        )
    if left_out := len(found) - 1 - len(shuffled):
        text += f" That leaves out {left_out:,} on which an indicator or template gives no rule."
    return Permutation(
        text=f"{text} {proxy.describe()}".strip(),
        objective=objective,
        searched=proxy.searched,
        full_size=proxy.full_size,
        seed=seed,
        actual=actual,
        shuffled=shuffled,
        p_value=chance,
    )


def _meaning(chance: float, shuffles: int) -> str:
    if chance <= LEVEL:
        return "so it found more than it finds in noise"
    if 1 / (shuffles + 1) > LEVEL:
        return f"but a test at the {LEVEL:.0%} level needs {round(1 / LEVEL) - 1} shuffles"
    return "so its best cannot be told from what it finds in noise"
