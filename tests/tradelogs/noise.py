"""Logs of overlapping trades on random walks, for counting how often the verdict finds an edge."""

import numpy as np
import pyarrow as pa

from orchestrator.tradelogs.job import TradeGridJob

ROWS, TRADES, HOLD, STEP = 6000, 900, 60, 0.001
EVEN = {"target": ["0.3%", "0.6%", "1%"], "stop": ["-0.3%", "-0.6%", "-1%"]}
MARKETS = {
    "noise": {},
    "drifting noise": {"drift": 0.08},
    "three tickers that move together": {"tickers": 3},
    "small targets, far stops": {
        "stages": [{"target": ["0.05%", "0.1%"], "stop": ["-1.5%", "-3%"]}],
        "objective": "win_rate",
    },
    "near stops booked at their level": {
        "stages": [{"target": ["1%", "2%"], "stop": ["-0.01%", "-0.05%"]}],
        "fill": "level",
    },
    "a planted effect": {"effect": 1.0},
}


def verdict_on(seed, drift=0.0, tickers=1, effect=0.0, **changes):
    """Nine trades are open at once, mostly long. `effect` makes "A" foretell the next prices."""
    random = np.random.default_rng(seed)
    volatility = np.exp(0.5 * np.repeat(random.standard_normal(ROWS // 50), 50) - 0.25)
    moves = random.standard_normal(ROWS) + 0.3 * random.standard_normal((tickers, ROWS))
    moves = STEP * (volatility * moves + drift)
    first, ticker = random.integers(1, ROWS - HOLD, TRADES), random.integers(tickers, size=TRADES)
    side, (a, b) = np.where(random.random(TRADES) < 0.85, 1, -1), random.random((2, TRADES))
    for step in range(1, 4):
        np.add.at(moves, (ticker, first + step), effect * STEP * side * np.sign(a - 0.5))
    prices = 100 * np.cumprod(1 + moves, axis=1)
    time = np.datetime64("2024-01-01", "us") + np.timedelta64(1, "h") * np.arange(ROWS)
    names = np.repeat([f"T{number}" for number in range(tickers)], ROWS)
    market = pa.table(
        {"Ticker": names, "Datetime": np.tile(time, tickers), "Price": prices.ravel()}
    )
    log = {
        "MarketDataStartIndex": ticker * ROWS + first,
        "MarketDataEndIndex": ticker * ROWS + first + HOLD,
        "Entry Price": prices[ticker, first],
        "Side": side,
        "A": a,
        "B": b,
    }
    filters = {"A": {"min": [0, 0.25, 0.5, 0.75]}, "B": {"max": [0.25, 0.5, 0.75, 1]}}
    config = {"filters": filters, "stages": [EVEN], "keep": "none", "fee": "0%"} | changes
    job = TradeGridJob.from_config(None, {}, config, market, pa.table(log))
    return job.verdict(job.workload.prepare("cpu").evaluate(0, job.grid.total).partial.top)
