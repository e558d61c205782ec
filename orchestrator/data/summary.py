"""What was understood of a file, as `orchestrator data --json` prints it."""

from typing import Any

from orchestrator.data.bars import PRICE_COLUMNS
from orchestrator.data.read.reader import Reading
from orchestrator.data.timeframes import bar_seconds


def summarise(reading: Reading) -> dict[str, Any]:
    bars = reading.bars
    interval = float(bar_seconds(bars.time))
    volume = None if bars.volume is None else float(bars.volume[0])
    return {
        "symbol": bars.symbol,
        "rows": len(bars),
        "first": bars.time_at(0).isoformat(),
        "last": bars.time_at(-1).isoformat(),
        "interval_seconds": int(interval) if interval.is_integer() else interval,
        "last_close": float(bars.close[-1]),
        "first_bar": {
            **{name: float(bars.columns[name][0]) for name in PRICE_COLUMNS},
            "volume": volume,
        },
        "columns": reading.roles,
        "extra_columns": list(bars.extras),
        "warnings": list(bars.warnings),
    }
