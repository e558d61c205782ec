"""The bars that a job runs on, with all else that its features read."""

from dataclasses import dataclass, field, replace
from typing import Any, Self
from uuid import UUID, uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.data.bars import Bars
from orchestrator.data.demo import demo_market
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import bar_seconds
from orchestrator.data.writer import write_bars
from orchestrator.features.feature import Feature
from orchestrator.features.registry import custom_features
from orchestrator.features.series import Series
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.runs.folder import RunFolder

BARS_FILE = "bars.parquet"
BENCHMARK_FILE = "benchmark.parquet"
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
    # Survives pickling and not `replace`, so a worker can tell the client's tables for this market.
    identity: UUID = field(default_factory=uuid4, init=False, compare=False, repr=False)

    @classmethod
    def read(cls, settings: BotJobSettings, data: Any = None) -> Self:
        """From `data`, which may be a table, or else from the file that the settings name."""
        source = settings.data if data is None else data
        bars = read_bars(demo_market() if source is None else source, settings.read_options)
        options = ReadOptions(timeframe=settings.timeframe, timezone=settings.timezone)
        benchmark = None if settings.benchmark is None else read_bars(settings.benchmark, options)
        _release_tables()
        return cls(bars, benchmark)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, bars=self.bars[rows])

    def series(self) -> Series:
        room = self.feature_bytes or feature_room(len(self.bars))
        return Series(self.bars, self.benchmark, self.features, room, self.identity)

    def describe(self) -> dict[str, Any]:
        """An entry of `markets` in `run.json`."""
        bars = self.bars
        return {
            "symbol": bars.symbol,
            "checksum": bars.checksum(),
            "synthetic": bars.synthetic,
            "bars": len(bars),
            "first": bars.time_at(0).isoformat(),
            "last": bars.time_at(-1).isoformat(),
            "interval_seconds": bar_seconds(bars.time),
            "warnings": list(bars.warnings),
            "benchmark_checksum": self.benchmark and self.benchmark.checksum(),
        }

    def save(self, run: RunFolder) -> None:
        write_bars(self.bars, run.path / BARS_FILE)
        if self.benchmark is not None:
            write_bars(self.benchmark, run.path / BENCHMARK_FILE)
        _release_tables()

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        stored = run.manifest["markets"][0]
        bars = _load_bars(run, BARS_FILE, stored["checksum"])
        bars = replace(bars, symbol=stored["symbol"], synthetic=stored["synthetic"])
        checksum = stored["benchmark_checksum"]
        benchmark = _load_bars(run, BENCHMARK_FILE, checksum) if checksum else None
        _release_tables()
        return cls(bars, benchmark)


def _release_tables() -> None:
    """Arrow keeps the memory of tables that are gone, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()


def _load_bars(run: RunFolder, name: str, checksum: str) -> Bars:
    try:
        bars = Bars.from_arrow(pq.ParquetFile(run.path / name).read(), "benchmark")
    except (OSError, KeyError, pa.ArrowException) as error:
        raise run.damaged(name, error) from None
    if bars.checksum() != checksum:
        raise run.damaged(name, "its bars are not those that the run was made on")
    return bars
