"""Picking bots that are unlike each other."""

from collections.abc import Iterable

import numpy as np

from orchestrator.data.bars import Floats


def choose_unlike(candidates: Iterable[Floats], size: int, max_correlation: float) -> list[int]:
    """Down the list, each series of returns that is not too like any taken before it."""
    taken: dict[int, Floats] = {}
    for place, returns in enumerate(candidates):
        if returns.min() == returns.max():
            continue
        scores = (returns - returns.mean()) / returns.std()
        # Rounding can carry a copy's correlation just past 1.
        if all(min(np.mean(scores * other), 1) <= max_correlation for other in taken.values()):
            taken[place] = scores
        if len(taken) == size:
            break
    return list(taken)
