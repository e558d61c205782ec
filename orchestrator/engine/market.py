"""One market's bars, with all else that its features read."""

from dataclasses import dataclass, field, replace
from typing import Self
from uuid import UUID, uuid4

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.bars import Bars
from orchestrator.features.cross_section import CrossSection
from orchestrator.features.feature import Feature
from orchestrator.features.registry import custom_features
from orchestrator.features.series import Series

# Features kept at once; the others are computed again if they are needed.
MOST_FEATURE_BYTES = 2**29  # by a grid, which comes back to them batch after batch
USUAL_FEATURE_BYTES = 2**26
_FEWEST_FEATURES = 10  # Enough for one indicator's rules, which are worked out together.


def feature_room(bars: int, wanted: int = USUAL_FEATURE_BYTES) -> int:
    return max(wanted, 8 * bars * _FEWEST_FEATURES)


@dataclass(frozen=True)
class Market:
    bars: Bars
    benchmark: Bars | None = None
    features: tuple[Feature, ...] = field(default_factory=custom_features)
    feature_bytes: int | None = None  # to keep at once, if not the usual room
    warm_up: int = 0  # leading bars that features see, and nobody trades
    # Survives pickling and not `replace`, so a worker can tell the client's tables for this market.
    identity: UUID = field(default_factory=uuid4, init=False, compare=False, repr=False)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, bars=self.bars[rows])

    @property
    def room(self) -> int:
        return self.feature_bytes or feature_room(len(self.bars))

    def series(self, section: CrossSection | None = None) -> Series:
        return Series(self.bars, self.benchmark, self.features, self.room, self.identity, section)


def reordered(bars: Bars, order: NDArray[np.int64]) -> Bars:
    """Each bar keeps its gap, shape and volume. The first bar and the last close stay as they were.

    Times and the file's other columns stay in place: they keep their own persistence, and lose
    whatever they said of the prices.
    """
    moves = np.diff(np.log(bars.close), prepend=np.log(bars.close[0]))
    close = bars.close[0] * np.exp(np.cumsum(moves[order]))
    # One factor for all four prices keeps their order, and so every high and low valid.
    scale = close / bars.close[order]
    return replace(
        bars,
        open=bars.open[order] * scale,
        high=bars.high[order] * scale,
        low=bars.low[order] * scale,
        close=bars.close[order] * scale,
        volume=None if bars.volume is None else bars.volume[order],
    )
