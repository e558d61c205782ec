"""Small random logs and grids, as the brute force and as the product want them."""

import math
import random
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

from orchestrator.cluster.top_k import merge
from orchestrator.tradelogs.job import TradeGridJob

START = datetime(2024, 1, 1)
TENTHS = [step / 10 for step in range(10)]
SQUARED = ("t_statistic", "fitness_score")  # may rest on sums of rounded squares
FILTERS = {
    "Ratio": ("min", [*TENTHS, "off"]),
    "Spread": ("max", [*TENTHS, "off"]),
    "Trend": ("min", [-1, 0, 1, 2, 3, 9]),
    "Heat": ("bands", [[0, 0.3], [0.3, 0.7], [0.2, 0.9], [0.7, 2], "off"]),
    "Setup": ("equals", ["dip", "break", "fade", "off"]),
    "Entry Time": ("time_of_day", ["00:00-08:00", "06:30-20:00", "21:00-03:00", "off"]),
}


class Scenario(NamedTuple):
    trades: list  # oldest first
    config: dict
    market: pa.Table
    log: pa.Table

    def job(self, **changes):
        return TradeGridJob.from_config(None, changes, self.config, self.market, self.log)


def scenario(seed, most_combinations=600, trade_count=None):
    rng = random.Random(seed)
    has_bars, count = rng.random() < 0.4, trade_count or rng.randint(1, 14)
    rows = random_market(rng, 400, has_bars)
    trades = [random_trade(rng, rows, first) for first in sorted(rng.sample(range(399), count))]
    while size_of(config := random_config(rng)) > most_combinations:
        pass
    shuffled = rng.sample(trades, len(trades))
    return Scenario(trades, config, market_table(rows), log_table(shuffled))


def time_at(row):
    return START + timedelta(minutes=17 * row)


def random_market(rng, count, has_bars):
    """Prices are whole tenths, so that they often touch a level exactly."""
    tenths, rows = 1000, []
    for _ in range(count):
        path = [tenths := tenths + rng.choice((-2, -1, 0, 0, 0, 0, 1, 2)) for _ in range(4)]
        bar = tuple(price / 10 for price in (path[0], max(path), min(path), path[-1]))
        rows.append(bar if has_bars else None if rng.random() < 0.03 else bar[-1])
    return rows


def random_trade(rng, rows, first):
    rows[first] = rows[first] or 100.0
    last = min(len(rows) - 1, first + rng.choice((0, 3, 20, 200)))
    opening = rows[first][0] if isinstance(rows[first], tuple) else rows[first]

    def sometimes(value, missing=None):
        return missing if rng.random() < 0.15 else value

    return {
        "first": first,
        "last": last,
        "prices": _Rows(rows, first, last),
        "entry": opening + rng.choice((0, 0, 0.1, -0.2)),
        "side": rng.choice((1, -1)),
        "columns": {
            "Ratio": np.float32(sometimes(rng.choice(TENTHS), math.nan)),
            "Spread": sometimes(np.float32(rng.choice(TENTHS))),
            "Trend": rng.randrange(4),
            "Heat": sometimes(np.float32(rng.choice(TENTHS))),
            "Setup": sometimes(rng.choice(("dip", "break"))),
            "Entry Time": time_at(first),
        },
    }


@dataclass
class _Rows:
    """A view, since a later trade may fill in a missing price."""

    rows: list
    first: int
    last: int

    def __iter__(self):
        return iter(self.rows[self.first : self.last + 1])


def random_config(rng):
    def some(values, most=4):
        return rng.sample(values, rng.randint(1, min(most, len(values))))

    filters = {}
    for name in rng.sample(list(FILTERS), rng.randint(0, 4)):
        kind, values = FILTERS[name]
        filters[name] = {kind: some(values, 6)}
        if name == "Trend" and rng.random() < 0.5:
            filters[name] = {"max": some(values, 3), **filters[name]}
    stages = []
    for stage in range(rng.randint(1, 3)):
        targets = [f"{0.2 + 0.3 * stage:.1f}%", *some(["0.1%", "0.4%", "0.7%", "3%", "off"], 2)]
        stops = some(["-0.1%", "-0.3%", "-2%", "off"], 2)
        stops += some(["0%", "0.1%", "0.4%"], 1) if stage else []
        stages.append(dict(rng.sample([("target", targets), ("stop", stops)], 2)))
    config = dict(rng.sample([("filters", filters), ("stages", stages)], 2))
    config |= rng.choice(
        [{}, {}, {"min_win_rate": "50%"}, {"min_profit_factor": 1.1}, {"min_t_statistic": -0.123}]
    )
    bands = [name for name in filters if name in ("Heat", "Setup", "Entry Time")]
    if bands and rng.random() < 0.6:
        config["top_per"] = rng.choice(bands)
    return config | {
        "fill": rng.choice(("price", "level")),
        "fee": rng.choice(("0%", "0.05%")),
        "min_trades": rng.randint(0, 3),
        "objective": rng.choice(
            ("sum_return", "sum_return", "mean_return", "win_rate", "profit_factor", "t_statistic")
        ),
        "holdout": "0%",
    }


def size_of(config):
    tables = [*config["filters"].values(), *config["stages"]]
    return math.prod(len(values) for table in tables for values in table.values())


def market_table(rows):
    columns = {"Ticker": ["ABC"] * len(rows), "Datetime": list(map(time_at, range(len(rows))))}
    if isinstance(rows[0], tuple):
        names = ("Open", "High", "Low", "Close")
        return pa.table(columns | dict(zip(names, zip(*rows, strict=True), strict=True)))
    return pa.table(columns | {"Price": rows})


def log_table(trades):
    kinds = dict.fromkeys(("Ratio", "Spread", "Heat"), pa.float32()) | {"Setup": pa.string()}
    columns = {
        name: pa.array([trade["columns"][name] for trade in trades], kinds.get(name))
        for name in FILTERS
    }
    return pa.table(
        {
            "market_data_start_index": [trade["first"] for trade in trades],
            "MARKET DATA END INDEX": [trade["last"] for trade in trades],
            "Entry Price": [trade["entry"] for trade in trades],
            "Trade Type": ["Buy" if trade["side"] > 0 else "SHORT" for trade in trades],
            **columns,
        }
    )


def run_in_batches(job, device="cpu", seed=0, top_size=None):
    """The merged Partial and the stored rows, from batches of random sizes in a random order."""
    rng, workload = random.Random(seed), job.workload
    plan = replace(workload.plan, top_size=top_size or workload.plan.top_size)
    evaluator, blocks = replace(workload, plan=plan).prepare(device), plan.total // plan.block_size
    cuts = sorted({0, blocks, *(rng.randrange(blocks) for _ in range(rng.randrange(5)))})
    spans = [(a * plan.block_size, (b - a) * plan.block_size) for a, b in pairwise(cuts)]
    batches = [evaluator.evaluate(*span, None) for span in rng.sample(spans, len(spans))]
    batches = [batch.fetched() for batch in batches]  # late, as a worker does
    rows = [row for batch in batches if batch.rows for row in batch.rows.to_pylist()]
    return merge([batch.partial for batch in batches], plan.top_size), rows


def assert_same_metrics(found, expected, tolerance=1e-9):
    for name, value in expected.items():
        if value is None or math.isinf(value):
            assert found[name] is None, name
        else:
            close = pytest.approx(value, rel=max(tolerance, 1e-6 * (name in SQUARED)), abs=1e-12)
            assert found[name] == close, name
