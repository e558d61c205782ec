"""Whether the best of a few series of returns gains more than luck would give it.

Each period's returns get a random sign, the same for every series. That keeps each period's size,
and so clustered volatility and fat tails, and it keeps the likeness of the series, so that five
near copies are not charged as five separate tries.
"""

import numpy as np

from orchestrator.data.bars import Floats

RESAMPLES = 4999
_MOST_PERIODS = 2048  # beyond it, neighbouring periods are added up and share a sign
_TIE = 1e-9


def gain_scores(returns: Floats, risks: Floats | None = None) -> Floats:
    """For each column, its sum in deviations of what chance gives: near normal without an edge.

    `risks` is what each period could have made or lost, where that is known. It keeps a run of
    small targets from looking safe only because no stop was hit yet.
    """
    returns = _in_blocks(returns)
    squares = (returns * returns).sum(axis=0)
    if risks is not None:
        squares = np.maximum(squares, (risks * risks).sum(axis=0))
    scores = _ratio(returns.sum(axis=0), np.sqrt(squares))
    # Many small gains and rare large losses pass too often. Hall's transformation mends that.
    centred = returns - returns.mean(axis=0)
    skew = np.minimum(_ratio((centred**3).sum(axis=0), (centred**2).sum(axis=0) ** 1.5), 0)
    mended: Floats = scores + skew * scores**2 / 3 + skew**2 * scores**3 / 27 + skew / 6
    return np.minimum(scores, mended)


def chance_scores(returns: Floats, seed: int) -> Floats:
    """[resample, column]: the scores with every period's sign drawn at random."""
    returns = _in_blocks(returns)
    scaled = _ratio(returns, np.sqrt((returns * returns).sum(axis=0)))
    # A random byte signs eight periods, whose 256 possible sums are tabled. That is quicker than
    # a product of matrices, and the same on every machine.
    eights = np.pad(scaled, ((0, -len(scaled) % 8), (0, 0))).T.reshape(scaled.shape[1], -1, 8)
    tables = np.zeros((*eights.shape[:2], 1))
    for place in range(8):
        period = eights[:, :, place, None]
        tables = np.concatenate([tables - period, tables + period], axis=2)
    # Raw bits, because NumPy may change what its distributions make of a seed.
    words = np.random.PCG64(seed).random_raw((tables.shape[1], -(-RESAMPLES // 8)))
    sums = np.zeros((RESAMPLES, len(tables)))
    for group, signs in enumerate(words.astype("<u8").view(np.uint8)[:, :RESAMPLES]):
        sums += tables[:, group].T.take(signs, axis=0)
    return sums


def p_value(observed: float, by_chance: Floats) -> float:
    """The observation counts as one of the draws, so the answer is never 0."""
    return (1 + int(np.count_nonzero(by_chance >= observed - _TIE))) / (1 + len(by_chance))


def corrected_p_values(scores: Floats, by_chance: Floats) -> list[float]:
    """For each column, how often the best of all columns does as well by chance."""
    best = by_chance.max(axis=1)
    return [p_value(score, best) for score in scores]


def _in_blocks(returns: Floats) -> Floats:
    size = -(-len(returns) // _MOST_PERIODS)
    return np.add.reduceat(returns, np.arange(0, len(returns), size), axis=0)


def _ratio(values: Floats, sizes: Floats) -> Floats:
    ratios: Floats = np.divide(values, sizes, out=np.zeros_like(values), where=sizes > 0)
    return ratios
