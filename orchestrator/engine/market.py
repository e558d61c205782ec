"""The bars that a job runs on, with all else that its features read."""

from dataclasses import dataclass, field, replace
from typing import Any, Self
from uuid import UUID, uuid4

import pyarrow as pa

from orchestrator.data.bars import Bars
from orchestrator.data.demo import demo_market
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import BenchmarkedSettings, ReadOptions
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.features.feature import Feature
from orchestrator.features.registry import custom_features
from orchestrator.features.series import Series

# Features kept at once; the others are computed again if they are needed.
MOST_FEATURE_BYTES = 2**29  # by a grid, which comes back to them batch after batch
_USUAL_FEATURE_BYTES = 2**26
_FEWEST_FEATURES = 10  # Enough for one indicator's rules, which are worked out together.


def feature_room(bars: int, wanted: int = _USUAL_FEATURE_BYTES) -> int:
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

    @classmethod
    def read(cls, settings: BenchmarkedSettings, data: Any = None) -> Self:
        """From `data`, which may be a table, or else from the file that the settings name."""
        source = settings.data if data is None else data
        bars = read_bars(demo_market() if source is None else source, settings.read_options)
        options = ReadOptions(timeframe=settings.timeframe, timezone=settings.timezone)
        benchmark = None if settings.benchmark is None else read_bars(settings.benchmark, options)
        release_tables()
        return cls(bars, benchmark)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, bars=self.bars[rows])

    def series(self) -> Series:
        room = self.feature_bytes or feature_room(len(self.bars))
        return Series(self.bars, self.benchmark, self.features, room, self.identity)

    def searched(self, settings: BacktestSettings) -> Window:
        """All the bars after the warm-up, as a search trades them."""
        return Window.searched(self.series(), settings, self.warm_up)


def release_tables() -> None:
    """Arrow keeps the memory of tables that are gone, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()
