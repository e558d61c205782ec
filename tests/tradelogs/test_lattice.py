import random
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from orchestrator.errors import InputError, RunError
from orchestrator.tradelogs import sheets, tiling, workload
from orchestrator.tradelogs.results import leaderboard
from tests.tradelogs import brute_force
from tests.tradelogs.scenarios import assert_same_metrics, run_in_batches, scenario


def shrink(monkeypatch, seed):
    """Make small grids take the paths of large ones: many tiles, groups, slabs and listings."""
    rng = random.Random(seed)
    monkeypatch.setattr(tiling, "EXITS_A_GROUP", rng.choice((1, 40, 2**18)))
    monkeypatch.setattr(tiling, "MOST_CELLS", rng.choice((1, 6, 2**20, 2**20)))
    monkeypatch.setattr(workload, "CPU_SLAB_BYTES", rng.choice((1, 2000, 2**24)))
    monkeypatch.setattr(sheets, "LISTED_CELLS", rng.choice((8, 2**18)))


def assert_agrees(case, device="cpu", seed=0):
    keep, size = ("all", "profitable")[seed % 2], (1, 3, 20)[seed % 3]
    expected = brute_force.score_all(case.trades, case.config)
    job = case.job(keep=keep)
    found, rows = run_in_batches(job, device, seed, size)

    kept = [n for n, row in expected.items() if keep == "all" or row["metrics"]["sum_return"] > 0]
    assert sorted(row["bot_id"] for row in rows) == kept
    for row in rows:
        assert_same_metrics(row, expected[row["bot_id"]]["metrics"], tolerance=1e-6)
    scores = [row["metrics"]["fitness_score"] for row in expected.values()]
    assert found.totals["evaluated"] == [len(expected)] == [job.grid.valid_count]
    assert sum(found.totals["histogram"]) == sum(score is not None for score in scores)

    best = brute_force.best_ids(expected, size, case.config.get("top_per"))
    if case.config["objective"] == "t_statistic":  # Near ties fall by the rounding of squares.
        best_scores = [expected[number]["metrics"]["fitness_score"] for number in best]
        assert found.top["score"].tolist() == pytest.approx(best_scores, rel=1e-6)
    else:
        assert found.top["id"].tolist() == best
    for row in leaderboard(found.top, size, job.window())[0]:
        assert row["parameters"] == expected[row["bot_id"]]["parameters"]
        assert_same_metrics(row["metrics"], expected[row["bot_id"]]["metrics"])


@pytest.mark.parametrize("seed", range(120))
def test_every_row_and_the_leaderboard_match_brute_force(seed, monkeypatch):
    shrink(monkeypatch, seed)
    assert_agrees(scenario(seed), seed=seed)


@pytest.mark.parametrize("seed", range(6))
def test_batches_leave_no_trace(seed, monkeypatch):
    case = scenario(1000 + seed, most_combinations=3000, trade_count=40)
    whole, _ = run_in_batches(case.job(keep="none"))
    shrink(monkeypatch, seed)
    pieces, _ = run_in_batches(case.job(keep="none"), seed=seed + 1)
    assert pieces.top.tobytes() == whole.top.tobytes()
    assert pieces.totals == whole.totals


def huge_case(order):
    case, tenths = scenario(5, trade_count=12), [step / 1000 for step in range(1000)]
    tables = {
        "filters": {"Ratio": {"min": tenths}, "Spread": {"max": tenths}, "Heat": {"min": tenths}},
        "stages": [{"target": [f"{n}%" for n in tenths[100:130]], "stop": ["-0.1%", "-0.3%"]}],
    }
    config = {name: tables[name] for name in order} | {
        "min_trades": 0,
        "holdout": "0%",
        "fee": "0%",
    }
    return case._replace(config=config)


@pytest.mark.parametrize("order", [("filters", "stages"), ("stages", "filters")])
def test_ids_and_positions_past_32_bits(order):
    case = huge_case(order)
    job = case.job(keep="all")
    plan, lists = job.workload.plan, []
    assert plan.total == 60 * 10**9
    for table in order:
        owners = case.config[table].values() if table == "filters" else case.config[table]
        lists += [values for owner in owners for values in owner.values()]
    rows = job.workload.prepare("cpu").evaluate(54_005_995_000, 70_000, None).fetched().rows
    assert len(rows) == 70_000
    sample = rows.take(pa.array(range(0, len(rows), 701))).to_pylist()
    assert max(row["bot_id"] for row in sample) > 2**32
    assert any(row["total_trades"] for row in sample)
    for row in sample:
        places = np.unravel_index(row["bot_id"], [len(values) for values in lists])
        chosen = [values[place] for values, place in zip(lists, places, strict=True)]
        chosen = chosen if order[0] == "filters" else chosen[2:] + chosen[:2]
        filters = {"Ratio": {"min": chosen[0]}, "Spread": {"max": chosen[1]}}
        parameters = {
            "filters": filters | {"Heat": {"min": chosen[2]}},
            "stages": [{"target": chosen[3], "stop": chosen[4]}],
        }
        assert job.grid.parameters(row["bot_id"]) == parameters
        expected = brute_force.score(case.trades, parameters, case.config)
        assert_same_metrics(row, expected["metrics"], tolerance=1e-6)


def test_a_block_is_one_lattice_in_either_order_of_the_file():
    for order in (("filters", "stages"), ("stages", "filters")):
        layout = huge_case(order).job().tiling
        slabs = list(layout.slabs(12_345 * layout.cells, layout.cells, 100, 1))
        assert layout.cells == 1000
        assert [(len(slab.tiles), len(slab.ladders)) for slab in slabs] == [(1, 1)]


def test_huge_returns_coarsen_the_fixed_point_instead_of_overflowing():
    case = scenario(3, trade_count=10)
    config = {
        "stages": [{"target": ["off"], "stop": ["off"]}],
        "min_trades": 0,
        "holdout": "0%",
        "fee": "0%",
    }
    for trade in case.trades:
        trade.update(entry=1e-3 * (1 + trade["first"] % 3), side=1)
    log = pa.table(
        {
            "MarketDataStartIndex": [trade["first"] for trade in case.trades],
            "MarketDataEndIndex": [trade["last"] for trade in case.trades],
            "Entry Price": [trade["entry"] for trade in case.trades],
        }
    )
    case = case._replace(config=config, log=log)
    expected = brute_force.score_all(case.trades, config)[0]["metrics"]
    assert expected["sum_return"] > 1e5
    assert_same_metrics(case.job().replay(0).metrics, expected)
    absurd = log.set_column(2, "Entry Price", pa.array([1e-9] * 10))
    with pytest.raises(InputError, match=r"row \d+ of the trade log .* too much to add up"):
        case._replace(log=absurd).job()


def test_a_device_that_disagrees_is_caught():
    job = scenario(7, trade_count=12).job(min_trades=0, objective="sum_return", keep="all")
    evaluator = job.workload.prepare("cpu")
    evaluator.check()
    faulty = job.workload.prepare("cpu")
    faulty.backtest = replace(faulty.backtest, booking=faulty.backtest.booking._replace(fees=0.5))
    with pytest.raises(RunError, match="differ from the CPU's"):
        faulty.check()

    top = run_in_batches(job)[0].top
    top["score"][0] += 1e-12
    with pytest.raises(RunError, match="cannot be trusted"):
        leaderboard(top, 3, job.window())
