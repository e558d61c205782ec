"""A run's own copy of its bars."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.data.arrays import release_tables
from orchestrator.data.bars import Bars
from orchestrator.data.timeframes import bar_seconds
from orchestrator.data.writer import write_bars
from orchestrator.engine.market import Market
from orchestrator.engine.universe import Universe
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import MarketEntry
from orchestrator.runs.migrations import upgrade_bars

BARS_FILE = "bars.parquet"
BENCHMARK_FILE = "benchmark.parquet"
MARKETS = "markets"  # the folder of a basket's bars
_WRITERS = 4


def market_entry(market: Market | Universe) -> MarketEntry:
    bars = market.bars
    return {
        "symbol": bars.symbol,
        "checksum": bars.checksum(),
        "synthetic": bars.synthetic,
        "asset_class": bars.asset_class,
        "asset_class_reason": bars.asset_class_reason,
        "bars": len(bars),
        "warm_up": market.warm_up,
        "first": bars.time_at(0).isoformat(),
        "last": bars.time_at(-1).isoformat(),
        "interval_seconds": bar_seconds(bars.time),
        "warnings": list(bars.warnings),
        "benchmark_checksum": market.benchmark.checksum() if market.benchmark else None,
    }


def market_files(universe: Universe) -> dict[str, str]:
    """By symbol, which may be no name for a file."""
    symbols = [market.bars.symbol for market in universe.all_markets]
    return {symbol: _file(place, len(symbols)) for place, symbol in enumerate(symbols)}


def _file(place: int, count: int) -> str:
    return f"{MARKETS}/{place:04}.parquet" if count > 1 else BARS_FILE


def save_universe(universe: Universe, run: RunFolder) -> None:
    paths = [run.path / name for name in market_files(universe).values()]
    # Each file waits for the disk, and a basket has hundreds.
    with ThreadPoolExecutor(_WRITERS) as writers:
        list(writers.map(write_bars, (market.bars for market in universe.all_markets), paths))
    if universe.benchmark is not None:
        write_bars(universe.benchmark, run.path / BENCHMARK_FILE)
    release_tables()


def load_universe(run: RunFolder) -> Universe:
    manifest, markets = run.manifest, []
    entries = manifest["markets"]
    checksum = entries[0]["benchmark_checksum"]
    benchmark = _load_bars(run, BENCHMARK_FILE, checksum) if checksum else None
    for place, stored in enumerate(entries):
        bars = _load_bars(run, _file(place, len(entries)), stored["checksum"])
        bars = replace(
            bars,
            symbol=stored["symbol"],
            synthetic=stored["synthetic"],
            asset_class=stored["asset_class"],
            asset_class_reason=stored["asset_class_reason"],
        )
        bars = upgrade_bars(bars, manifest)
        markets.append(Market(bars, benchmark, warm_up=stored["warm_up"]))
    release_tables()
    warnings = manifest["basket"]["warnings"] if "basket" in manifest else []
    return Universe.of(
        *markets, warnings=warnings, unseen=manifest["settings"].get("holdout_symbols", ())
    )


def _load_bars(run: RunFolder, name: str, checksum: str) -> Bars:
    try:
        bars = Bars.from_arrow(pq.ParquetFile(run.path / name).read(), "benchmark")
    except (OSError, KeyError, pa.ArrowException) as error:
        raise run.damaged(name, error) from None
    if bars.checksum() != checksum:
        raise run.damaged(name, "its bars are not those that the run was made on")
    return bars
