"""Which of many differences between groups of bots are beyond luck.

Bots on one market share its luck, so more bots do not make a difference surer. More time does:
each difference is a series over periods, and is set against that series with random signs.
"""

import numpy as np

from orchestrator.data.bars import Floats
from orchestrator.statistics.significance import corrected_p_values, gain_scores

LEVEL = 0.01  # Random signs understate the luck of rules, and noise must stay under 5%.
_RESAMPLES = 999
_GRID = 2.0**-30  # On it, sums are exact, and so the same on every machine.


def luck_p_values(differences: Floats, drifts: Floats) -> Floats:
    """For each column of [period, part], how often luck gives any column so large a sum.

    The sum must stand out both with and without `drifts`, what the markets' drift added to it.
    The drift is known only in hindsight, so taking it out flatters trades against the trend.
    """
    without = differences - drifts / len(differences)
    gains, losses = (
        np.minimum(gain_scores(sign * differences), gain_scores(sign * without)) for sign in (1, -1)
    )
    sizes = np.sqrt((differences * differences).sum(axis=0))
    scaled = np.rint(differences / np.where(sizes > 0, sizes, 1) / _GRID) * _GRID
    # Raw bits, because NumPy may change what its distributions make of a seed.
    bits = np.random.PCG64(0).random_raw((_RESAMPLES, len(differences))) >> np.uint64(63)
    by_chance = np.abs((2.0 * bits - 1) @ scaled)
    return np.array(corrected_p_values(np.maximum(gains, losses), by_chance))
