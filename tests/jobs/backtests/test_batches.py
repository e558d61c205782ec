"""A search's leaderboard, counts and rows are those of the direct sweep, however it is cut."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from pyarrow import compute, concat_tables

from orchestrator.cluster.top_k import merge, to_bytes
from orchestrator.cluster.workload import Batch
from orchestrator.data.demo import synthetic_market
from orchestrator.engine.metrics import METRIC_NAMES, fetch_rows
from orchestrator.engine.schedules import CpuSchedule
from orchestrator.errors import InputError, RunError
from orchestrator.kernels.device import CPU
from orchestrator.kernels.trading.structures import RETURNS, WHOLE
from orchestrator.searches.settings import SearchSettings
from tests.benchmarks.standard import search_job
from tests.commands import stored_rows, submit, write_prices

FIRST, COUNT = 2**18 - 3000, 12_000
SETTINGS = {
    "default": {},
    "by return": {"objective": "total_return", "top": 400},
    "worst first": {"weights": {"sharpe_ratio": -1}},
    "by Calmar ratio": {"objective": "calmar_ratio"},
    "shallow": {"objective": "sortino_ratio", "max_drawdown": "4%"},
    "few qualify": {"min_trades": 450},
    "ties at zero": {"fee": "5%", "min_trades": 0, "ruin": "0%"},
    "ruinous": {"ruin": "90%", "space": {"leverage": [10, 125], "size": ["0.01%", "50%", "100%"]}},
    "timed": {"cycles": 7, "funding": "0.05%", "space": {"max_bars": [1, 9], "trailing": True}},
    "mixed": {"space": {"sizing": ["fixed_percent", "kelly"], "max_positions": [1, 1, 2]}},
}


@cache
def workload_of(name):
    return search_job(synthetic_market(1, 1500), **SETTINGS[name]).workload


def without_caches(workload, first, count):
    evaluator = workload.prepare("cpu")
    evaluator.backtester.run = partial(evaluator.backtester.run, caches="never")
    return evaluator.evaluate(first, count, None).fetched()


def assert_same_batch(found, expected):
    assert found.partial.totals == expected.partial.totals
    assert to_bytes(found.partial) == to_bytes(expected.partial)
    assert found.rows is None or found.rows.equals(expected.rows)


@pytest.mark.parametrize("name", SETTINGS)
def test_whatever_is_kept_and_however_it_is_cut(name, monkeypatch):
    workload = workload_of(name)
    everything = without_caches(replace(workload, keep="all"), FIRST, COUNT)
    profitable = everything.rows.filter(compute.field("total_pnl") > 0)
    monkeypatch.setattr("orchestrator.jobs.backtests.workload.CPU_CHUNK", 5000)
    for keep, rows in (("none", None), ("profitable", profitable), ("all", everything.rows)):
        evaluator = replace(workload, keep=keep).prepare("cpu")
        for size in (COUNT, 1000):
            firsts = range(FIRST, FIRST + COUNT, size)
            batches = [evaluator.evaluate(first, size, None).fetched() for first in firsts]
            whole = Batch(
                merge((batch.partial for batch in batches), workload.plan.top_size),
                None if rows is None else concat_tables(batch.rows for batch in batches),
            )
            assert_same_batch(whole, Batch(everything.partial, rows))


def test_most_default_bots_need_only_a_brief_record():
    chunks = workload_of("default").prepare("cpu").backtest(FIRST, COUNT, whole="none")
    assert np.concatenate([chunk.results["brief"] for chunk in chunks]).mean() > 0.9


@pytest.mark.parametrize(
    ("spoilt_depth", "message"),
    [(WHOLE, "differs by trade cache"), (RETURNS, "test bots with a trade cache")],
)
def test_the_self_check_finds_a_wrong_cache(spoilt_depth, message, monkeypatch):
    def spoil(self, rows, caches, fold=CpuSchedule.fold):
        if self._depth == spoilt_depth:
            caches.gains["returns"] += 1e-3
            caches.summaries.main["returns"] += 1e-3
        fold(self, rows, caches)

    evaluator = workload_of("default").prepare("cpu")
    evaluator.check()
    monkeypatch.setattr(CpuSchedule, "fold", spoil)
    with pytest.raises(RunError, match=message):
        evaluator.check()


@pytest.mark.slow
def test_the_command_gives_one_result_on_any_workers_and_batches(tmp_path):
    prices = write_prices(tmp_path / "prices.csv", synthetic_market(1, 1000))
    flags = ("--bots", 70_000, "--data", prices)
    one = submit(tmp_path / "one", *flags, "--workers", 1, "--keep", "profitable")
    two = submit(tmp_path / "two", *flags, "--workers", 2, "--keep", "all", "--batch-size", 3072)
    assert (one["top"], one["population"]) == (two["top"], two["population"])
    profitable = stored_rows(tmp_path / "two").filter(compute.field("total_pnl") > 0)
    assert stored_rows(tmp_path / "one").equals(profitable)


def test_an_unknown_generator_is_refused():
    with pytest.raises(InputError, match="generator: 4 is out of range"):
        SearchSettings.checked({"generator": 4})


def test_stored_rows_are_the_records_with_narrower_floats():
    results = workload_of("ruinous").prepare("cpu").sample(500)
    results["final_balance"][7] = 1e300
    places = np.arange(1, 500, 3)
    rows = fetch_rows(CPU, results, places, 10**12)()
    assert rows.column_names == ["bot_id", *METRIC_NAMES] and rows["fitness_score"].null_count
    assert rows["bot_id"].to_pylist() == (10**12 + places).tolist()
    for name in METRIC_NAMES:
        with np.errstate(over="ignore"):
            expected = results[name][places].astype(rows[name].type.to_pandas_dtype())
        np.testing.assert_array_equal(rows[name].to_numpy(), expected, name)
