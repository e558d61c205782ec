"""Small searches and runs for the tests of the verdict, validation and portfolios."""

import pyarrow.parquet as pq

from orchestrator.api.run import start_run
from orchestrator.cluster.options import ClusterOptions
from orchestrator.data.demo import synthetic_market
from orchestrator.grids.job import GridJob
from orchestrator.jobs.observer import SILENT
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from tests.markets import universe_of

OPTIONS = ClusterOptions(device="cpu", workers=1, dashboard="off")
FLAGS = ["--device", "cpu", "--workers", "1", "--dashboard", "off"]
TRENDING = synthetic_market(3, 2000, effect=0.5)
NOISE = synthetic_market(4, 2000)
SMALL = {"bots": 300, "min_trades": 10, "space": {"indicators": ["rsi_14", "roc_10", "cci_20"]}}
TEMPLATE = {
    "min_trades": 5,
    "parameters": {"period": [7, 14, 21], "level": [50, 55, 60, 65]},
    "constraints": ["period * 4 < level + 25"],
    "bot": {
        "rules": [{"long": "rsi_{period} > {level}", "short": "rsi_{period} < 40"}],
        "take_profit": ["1%", "2%", "3%"],
        "stop_loss": ["1%", "2%"],
    },
}


def search(bars=TRENDING, **changes):
    return SearchJob(SearchSettings.checked(SMALL | changes), universe_of(bars))


def grid(bars=TRENDING, **changes):
    return GridJob.from_config(None, {}, TEMPLATE | changes, bars)


def finish(job):
    return start_run(job, OPTIONS, SILENT, None).folder


def write_bars(bars, path):
    pq.write_table(bars.to_arrow(), path)
    return str(path)
