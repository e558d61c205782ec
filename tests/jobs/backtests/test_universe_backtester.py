"""On a basket, brief records, the batches and the room for buffers change no result."""

from dataclasses import replace

import pytest
from pyarrow import compute, concat_tables

from orchestrator.cluster.top_k import merge
from orchestrator.cluster.workload import Batch
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from tests.jobs.backtests.test_batches import assert_same_batch
from tests.markets import uneven_markets, universe_of

FIRST, COUNT = 2**18 - 1000, 4000


def workload_of(**settings):
    basket = universe_of(*uneven_markets())
    return SearchJob(SearchSettings.checked({"bots": "10M"} | settings), basket).workload


@pytest.mark.parametrize(
    "settings",
    [{}, {"combine": "median"}, {"combine": "worst", "objective": "total_return"}, {"ruin": "97%"}],
    ids=str,
)
def test_brief_batches_equal_whole_ones(settings):
    workload = workload_of(**settings)
    everything = replace(workload, keep="all").prepare("cpu").evaluate(FIRST, COUNT, None).fetched()
    profitable = everything.rows.filter(compute.field("total_pnl") > 0)
    for keep, rows in (("none", None), ("profitable", profitable)):
        evaluator = replace(workload, keep=keep).prepare("cpu")
        batches = [evaluator.evaluate(FIRST + n, 2000, None).fetched() for n in (0, 2000)]
        whole = Batch(
            merge((batch.partial for batch in batches), workload.plan.top_size),
            None if rows is None else concat_tables(batch.rows for batch in batches),
        )
        assert_same_batch(whole, Batch(everything.partial, rows))
        for chunk in evaluator.backtest(FIRST, COUNT, whole=keep):
            assert chunk.results["brief"].mean() > 0.25


def test_markets_that_find_no_room_are_gone_through_in_turn():
    workload = replace(workload_of(), keep="all")
    roomy, cramped = workload.prepare("cpu"), replace(workload, room=1).prepare("cpu")
    assert sum(cramped.buffer_bytes.values()) < sum(roomy.buffer_bytes.values()) / 3
    assert_same_batch(*(each.evaluate(FIRST, 500, None).fetched() for each in (roomy, cramped)))
