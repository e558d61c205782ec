"""A run's own copy of its bars."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.data.bars import Bars
from orchestrator.data.funding import paid_every_8_hours
from orchestrator.data.timeframes import bar_seconds
from orchestrator.data.writer import write_bars
from orchestrator.engine.market import Market, release_tables
from orchestrator.runs.folder import RunFolder

BARS_FILE = "bars.parquet"
BENCHMARK_FILE = "benchmark.parquet"


def market_entry(market: Market) -> dict[str, Any]:
    """An entry of `markets` in `run.json`."""
    bars = market.bars
    return {
        "symbol": bars.symbol,
        "checksum": bars.checksum(),
        "synthetic": bars.synthetic,
        "bars": len(bars),
        "first": bars.time_at(0).isoformat(),
        "last": bars.time_at(-1).isoformat(),
        "interval_seconds": bar_seconds(bars.time),
        "warnings": list(bars.warnings),
        "benchmark_checksum": market.benchmark and market.benchmark.checksum(),
    }


def save_market(market: Market, run: RunFolder) -> None:
    write_bars(market.bars, run.path / BARS_FILE)
    if market.benchmark is not None:
        write_bars(market.benchmark, run.path / BENCHMARK_FILE)
    release_tables()


def load_market(run: RunFolder) -> Market:
    stored = run.manifest["markets"][0]
    bars = _load_bars(run, BARS_FILE, stored["checksum"])
    bars = replace(bars, symbol=stored["symbol"], synthetic=stored["synthetic"])
    if run.manifest["format_version"] == 1:
        bars = paid_every_8_hours(bars)
    checksum = stored["benchmark_checksum"]
    benchmark = _load_bars(run, BENCHMARK_FILE, checksum) if checksum else None
    release_tables()
    return Market(bars, benchmark)


def _load_bars(run: RunFolder, name: str, checksum: str) -> Bars:
    try:
        bars = Bars.from_arrow(pq.ParquetFile(run.path / name).read(), "benchmark")
    except (OSError, KeyError, pa.ArrowException) as error:
        raise run.damaged(name, error) from None
    if bars.checksum() != checksum:
        raise run.damaged(name, "its bars are not those that the run was made on")
    return bars
