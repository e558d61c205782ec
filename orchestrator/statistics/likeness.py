"""Leaving out series of returns that are near copies of earlier ones."""

from collections.abc import Iterable

import numpy as np

from orchestrator.data.bars import Floats


def choose_unlike(
    candidates: Iterable[Floats], size: int, max_correlation: float, given: int = 0
) -> list[int]:
    """Down the list, each series that is not too like any taken before it.

    The first `given` are taken whatever they are like.
    """
    taken: dict[int, Floats] = {}
    for place, returns in enumerate(candidates):
        centred = returns - returns.mean()
        is_flat = returns.min() == returns.max()
        unit = centred if is_flat else centred / np.linalg.norm(centred)
        # Rounding can carry a copy's correlation just past 1.
        is_unlike = all(min(unit @ other, 1) <= max_correlation for other in taken.values())
        if place < given or (is_unlike and not is_flat):
            taken[place] = unit
        if len(taken) >= max(size, given):
            break
    return list(taken)
