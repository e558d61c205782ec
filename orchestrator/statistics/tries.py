"""What earlier looks at the same prices mean for a verdict. docs/looks.md explains each step."""

import math
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from orchestrator.data.arrays import Integers, Mask, Times
from orchestrator.data.bars import Floats
from orchestrator.statistics.looks import BinnedReturns, EarlierLook, Look, Past, microseconds
from orchestrator.statistics.sharpe import NORMAL

_NEAR_COPY = 0.5  # A bot that correlates so with a leader has half of that one's luck.
_SURE = 4.0  # deviations of a chance correlation
_DRAWS = 2048
_HIGHEST_SCORE = 8.0
_MOST_WIDENING = 4  # of the stretches, to meet those of a longer look


class Tries(NamedTuple):
    bots: float = 1.0  # the unrelated bots that all those seen amount to
    tests: float = 1.0  # likewise, the verdicts in a row

    def chance(self, score: float) -> float:
        """That luck gives one of them this score."""
        alone = _tail(score)
        return 1.0 if alone == 1 else -math.expm1(self.bots * self.tests * math.log1p(-alone))


def origins(past: Past, finalist: int) -> list[Look]:
    """The earlier searches that this finalist may owe its place to."""
    own = past.own
    if own is None or not own.recipe:
        return []
    # What came after the same bots were first chosen from cannot have suggested them.
    before = takewhile(lambda each: each.look.recipe != own.recipe, past.earlier)
    return [each.look for each in before if _is_copy(own, finalist, each.look)]


def fresh_periods(time: Times, searches: list[Look]) -> Mask:
    moments, fresh = microseconds(time), np.ones(len(time), bool)
    for window in filter(None, (look.searched for look in searches)):
        fresh &= (moments < window.start) | (moments >= window.stop)
    return fresh


def counted_looks(past: Past) -> list[EarlierLook]:
    """The others that showed figures of some of this holdout."""
    own = past.own
    if own is None or own.shown is None:
        return []
    return [
        each
        for each in past.earlier
        if each.look.key != own.key and each.look.shown and each.look.shown.overlaps(own.shown)
    ]


def count_tries(past: Past, finalist: int, score: float, fresh: Times) -> Tries:
    """`fresh` are the times of the periods that the finalist is tested on."""
    assert past.own is not None and past.own.shown is not None
    own, looks = past.own.shown, counted_looks(past)
    windows = [each.look.shown for each in looks if each.look.shown]
    width = min(max(each.width for each in [own, *windows]), _MOST_WIDENING * own.width)
    edges = _edges(own.start, own.stop, width)
    moments = microseconds(fresh)
    periods = np.diff(moments.searchsorted(edges))
    finalists = _units(own.on(edges)[: past.own.finalists] * (periods > 0))
    candidates, verdicts = [finalists], _VerdictsInARow()
    for each, window in zip(looks, windows, strict=True):
        inside = moments[(moments >= window.start) & (moments < window.stop)]
        if not len(inside):
            continue
        seen = each.share * np.diff(inside.searchsorted(edges)) / np.maximum(periods, 1)
        share, bots = each.share * len(inside) / len(moments), _units(window.on(edges) * (seen > 0))
        # Choosing by what a look showed helps only there. Elsewhere the finalist's own luck stands.
        candidates.append(_units(bots * share**0.5 + finalists[finalist] * np.sqrt(1 - seen)))
        within = (min(own.stop, window.stop) - max(own.start, window.start)) / (
            window.stop - window.start
        )
        verdicts.add(bots * within**0.5, each.look.finalists, share)
    verdicts.add(finalists, len(finalists), 1.0)
    return Tries(_unrelated_count(np.concatenate(candidates), score), verdicts.count)


class _VerdictsInARow:
    """Each verdict is a chance to pass, even one that allows for all the bots before it.

    The nth is held to a level n times stricter, so that their sum stays small. One that tests
    only bots already shown adds nothing.
    """

    def __init__(self) -> None:
        self.count, self._share = 1.0, 0.0
        self._shown: list[Floats] = []

    def add(self, bots: Floats, finalists: int, share: float) -> None:
        if finalists and self._shown:
            tested = bots[:finalists][bots[:finalists].any(axis=1)]
            likeness = (tested @ np.concatenate(self._shown).T).max(axis=1, initial=0.0)
            novelty = float(np.sum(1 - np.minimum(likeness, 1) ** 2)) / max(1, len(tested))
            self.count += novelty * min(share, self._share)
        self._share = max(self._share, share if finalists else 0.0)
        self._shown.append(bots)


def _unrelated_count(bots: Floats, score: float) -> float:
    """How many unrelated bots would reach the score by luck as often as one of these does.

    Each draw is of luck that lifts one bot past the score, and counts the others that it lifts too
    (Owen, Maximov and Chertkov's estimate of a union), so it is as precise for any score.
    """
    bots = bots[bots.any(axis=1)].astype(np.float32)
    if len(bots) < 2:
        return 1.0
    score = min(max(score, -NORMAL.inv_cdf(0.5 / len(bots))), _HIGHEST_SCORE)
    random, alone = np.random.RandomState(0), _tail(score)
    lifted = bots[np.arange(_DRAWS) * len(bots) // _DRAWS]
    heights = [-NORMAL.inv_cdf(alone * (1 - share)) for share in random.random_sample(_DRAWS)]
    luck = random.standard_normal(lifted.shape)
    luck += (heights - (luck * lifted).sum(axis=1))[:, None] * lifted
    passing = np.maximum((luck.astype(np.float32) @ bots.T >= score).sum(axis=1), 1)
    any_of_them = alone * len(bots) * float(np.mean(1 / passing))
    return min(max(math.log1p(-any_of_them) / math.log1p(-alone), 1.0), len(bots))


def _is_copy(own: Look, finalist: int, earlier: Look) -> bool:
    if own.rules[finalist] in earlier.rules:
        return True
    windows = [each for each in (own.searched, own.shown) if each]
    leaders = earlier.searched
    return leaders is not None and any(_resembles(each, finalist, leaders) for each in windows)


def _resembles(own: BinnedReturns, finalist: int, leaders: BinnedReturns) -> bool:
    if not own.overlaps(leaders):
        return False
    width = max(own.width, leaders.width)
    edges = _edges(max(own.start, leaders.start), min(own.stop, leaders.stop), width)
    returns = own.on(edges)[finalist : finalist + 1]
    likeness = (_units(leaders.on(edges)) @ _units(returns)[0]).max(initial=0.0)
    return bool(likeness >= max(_NEAR_COPY, _SURE / math.sqrt(np.count_nonzero(returns) or 1)))


def _edges(start: int, stop: int, width: int) -> Integers:
    return np.arange(start // width, (stop - 1) // width + 2) * width


def _units(rows: Floats) -> Floats:
    sizes = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(sizes > 0, sizes, 1))


def _tail(score: float) -> float:
    return math.erfc(score / math.sqrt(2)) / 2
