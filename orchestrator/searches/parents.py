"""Choosing and storing the parents of each generation."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from orchestrator.bots.space import SearchSpace
from orchestrator.cluster.top_k import merge
from orchestrator.cluster.workload import Partial
from orchestrator.files import replacing
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.searches.settings import EvolutionSettings

CANDIDATES = 2048  # of each generation, whatever --top is


def no_parents(space: SearchSpace) -> Array:
    return np.empty(0, [("id", "<i8"), ("score", "<f8"), ("key", "<u8"), ("genome", space.genome)])


def choose_parents(
    parents: Array,
    top: Array,
    genomes_of: Callable[[Array], Array],
    space: SearchSpace,
    settings: EvolutionSettings,
) -> Array:
    """The best of the last parents and their children, so that nothing good is ever lost.

    Clones are kept out twice: one bot for each list of trades, a few for each set of indicators.
    """
    children = np.empty(min(len(top), CANDIDATES), parents.dtype)
    for name in ("id", "score", "key"):
        children[name] = top[name][: len(children)]
    children["genome"] = genomes_of(children["id"])
    ranked = merge([Partial(parents), Partial(children)], len(parents) + len(children)).top
    # A space of few indicators has few sets of them, and must still fill the table.
    most_alike = max(settings.most_alike, settings.parents // len(space.families))
    kinds: Counter[frozenset[int]] = Counter()
    chosen: list[int] = []
    for place in range(len(ranked)):
        rules = space.rules_of(ranked[place]["genome"])
        kind = frozenset(space.tables.rule_families[rules].tolist())
        kinds[kind] += 1
        if kinds[kind] <= most_alike:
            chosen.append(place)
        if len(chosen) == settings.parents:
            break
    return ranked[chosen] if chosen else no_parents(space)


def _name(generation: int) -> str:
    return f"parents/{generation:06}.npy"


def save_parents(run: RunFolder, generation: int, parents: Array) -> None:
    path = run.path / _name(generation)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.save(file, parents, allow_pickle=False)


def load_parents(run: RunFolder, generation: int, space: SearchSpace) -> Array | None:
    """None if the run has not come this far."""
    if not run.has(_name(generation)):
        return None
    try:
        parents: Array = np.load(run.path / _name(generation), allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise run.damaged(_name(generation), error) from None
    return parents.astype(no_parents(space).dtype)
