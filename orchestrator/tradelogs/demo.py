"""Synthetic inputs for configs/trade-grid.toml. They say nothing of any real market."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from orchestrator.files import replacing
from orchestrator.tradelogs.log import TradeLog
from orchestrator.tradelogs.prices import Prices
from orchestrator.tradelogs.storage import trades_table, write_prices

TRADES_NAME, PRICES_NAME = "demo-trades.parquet", "demo-prices.parquet"
_STEP = np.timedelta64(5, "s")
_STEP_DEVIATION = 0.00035


def write_demo(folder: Path | str, trades: int = 1500, prices_a_trade: int = 360) -> list[Path]:
    """Write the trades and the prices, which are the same every time, and return their paths."""
    log, paths = (
        demo_log(trades, prices_a_trade),
        [Path(folder, TRADES_NAME), Path(folder, PRICES_NAME)],
    )
    Path(folder).mkdir(parents=True, exist_ok=True)
    with replacing(paths[0]) as scratch:
        pq.write_table(trades_table(log).drop_columns("Log Row"), scratch)
    with replacing(paths[1]) as scratch:
        write_prices(log.prices, scratch)
    return paths


def demo_log(trades: int, prices_a_trade: int) -> TradeLog:
    """A random walk with a planted effect: it leans with strong, lively entries, against others."""
    random = np.random.default_rng(2024)
    strength, liveliness = random.beta(2, 4, trades), random.uniform(0.1, 0.9, trades)
    columns = {
        "Entry Volatility Percent": liveliness,
        "Entry Volatility Ratio": random.uniform(0, 1.6, trades),
    }
    for period, noise in ((28, 3), (14, 6), (7, 10)):
        columns[f"Entry Adx{period}"] = np.abs(75 * strength + random.normal(0, noise, trades))
    side = np.where(random.random(trades) < 0.6, 1.0, -1.0)
    lean = side * np.where((strength > 0.27) & (liveliness > 0.4), 0.025, -0.02)
    steps = random.standard_normal((trades, prices_a_trade)) + lean[:, None]
    steps *= _STEP_DEVIATION * (0.5 + liveliness[:, None])
    values = np.round(100 * np.exp(np.cumsum(steps)), 4)
    time = np.datetime64("2024-01-01", "us") + _STEP * np.arange(len(values))
    tickers = np.zeros(len(values), np.int64)
    prices = Prices("", "", ("SYNTHETIC",), tickers, time, values[:, None], synthetic=True)
    first = np.arange(trades) * prices_a_trade
    last = first + prices_a_trade - 1
    rounded = {name: column.round(2).astype(np.float32) for name, column in columns.items()}
    rows = np.arange(trades) + 1
    fills = values[first], np.zeros(trades, bool), values[last], np.full(trades, np.nan)
    return TradeLog(prices, rows, time[first], side, first, last, *fills, rounded)
