import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.engine import market as market_module
from orchestrator.engine.replayer import score_bots
from orchestrator.grids import job as job_module
from orchestrator.grids import source
from orchestrator.grids.workload import spread_ids
from tests.engine.test_trade_cache import Librarian
from tests.grids.brute_force import job_for, random_case, swept
from tests.jobs.backtests.test_batches import assert_same_batch, without_caches

HUGE = {
    "constraints": ["fast < slow", "fast + slow + level + hold <= 2500"],
    "parameters": {
        "fast": {"from": 2, "to": 1001, "step": 1},
        "slow": {"from": 2, "to": 1001, "step": 1},
        "level": {"from": 0.1, "to": 100.0, "step": 0.1},
        "hold": {"from": 1, "to": 1000, "step": 1},
    },
    "bot": {
        "rules": [{"long": "ema_{fast} > sma_{slow}", "short": "rsi_{fast} > {level}"}],
        "max_bars": "{hold}",
    },
}
CROSSOVER = {
    "constraints": ["fast < slow"],
    "parameters": {"fast": range(2, 22), "slow": range(2, 22)},
    "bot": {"rules": [{"long": "sma_{fast} > sma_{slow}"}], "max_bars": [2, 4, 8]},
}


def expected_metrics(job, bots):
    scores = iter(score_bots([bot for bot in bots if bot], job.window(), job.settings))
    return [bot and next(scores) for bot in bots]


@pytest.fixture
def built(monkeypatch):
    """Every condition that is computed into a signal table."""
    computed, signal_table = [], source.signal_table

    def recording(window, conditions):
        computed.extend(conditions.conditions)
        return signal_table(window, conditions)

    monkeypatch.setattr(source, "signal_table", recording)
    return computed


@pytest.mark.parametrize("seed", range(60))
def test_every_id_equals_brute_force_in_any_slices_and_order(seed, monkeypatch):
    values, bots = random_case(seed)
    random = np.random.default_rng(seed)
    job = job_for(values)
    expected = expected_metrics(job, bots)
    ids = [index for index, bot in enumerate(bots) if bot]
    assert (job.total, job.grid.allowed) == (len(bots), len(ids))
    assert job.bots(ids) == [bots[index] for index in ids]
    assert swept(job.bare_workload.prepare("cpu"), 0, job.total) == expected

    most_rows = int(random.integers(1, job.source.slicing.rule_rows + 1))
    monkeypatch.setattr(job_module, "MOST_SIGNAL_ROWS", most_rows)
    sliced = job_for(values)
    assert sliced.source.slicing.rule_rows <= max(most_rows, len(job.grid.template.sides))
    evaluator = sliced.bare_workload.prepare("cpu")
    for first in random.permutation(range(0, job.total, 17)).tolist():
        count = min(17, job.total - first)
        assert swept(evaluator, first, count) == expected[first : first + count]


def test_the_random_cases_trade_and_break_constraints():
    cases = [random_case(seed) for seed in range(20)]
    scores = [row for case in cases for row in expected_metrics(job_for(case.values), case.bots)]
    assert sum(row is None for row in scores) > len(scores) / 20
    assert sum(bool(row and row["total_trades"]) for row in scores) > len(scores) / 3


def test_ids_far_past_32_bits():
    job = job_for(HUGE, bars=1500)
    assert (job.total, job.grid.allowed) == (10**12, None)
    evaluator, seen = job.bare_workload.prepare("cpu"), []

    def bot(index):
        fast, slow, level, hold = (index // 1000**power % 1000 for power in (3, 2, 1, 0))
        fast, slow, level, hold = fast + 2, slow + 2, (level + 1) / 10, hold + 1
        rule = {"long": f"ema_{fast} > sma_{slow}", "short": f"rsi_{fast} > {level}"}
        allowed = fast < slow and fast + slow + level + hold <= 2500
        return Bot.checked({"rules": [rule], "max_bars": hold}) if allowed else None

    for first in [2**32 - 3, 7 * 10**9 - 3, 10**12 - 6, *spread_ids(10**12, 40).tolist()]:
        bots = [bot(index) for index in range(first, first + 6)]
        assert swept(evaluator, first, 6) == expected_metrics(job, bots)
        seen += [index for index, each in enumerate(bots, first) if each]
    assert len(seen) > 60
    assert job.bots(seen) == list(map(bot, seen))
    assert evaluator.buffer_bytes["signal table"] <= job_module.MOST_SIGNAL_BYTES


@pytest.mark.parametrize("most_rows", [10_000, 50])
def test_small_batches_compute_each_allowed_condition_once(most_rows, built, monkeypatch):
    monkeypatch.setattr(job_module, "MOST_SIGNAL_ROWS", most_rows)
    job = job_for(CROSSOVER)
    evaluator = job.bare_workload.prepare("cpu")
    for first in range(0, job.total, 2):
        evaluator.evaluate(first, 2, None)
    pairs = [(fast, slow) for fast in range(2, 22) for slow in range(fast + 1, 22)]
    assert list(map(str, built)) == [f"sma_{fast} > sma_{slow}" for fast, slow in pairs]


def test_rows_that_a_new_slice_shares_are_kept(built, monkeypatch):
    monkeypatch.setattr(job_module, "MOST_SIGNAL_ROWS", 8)
    rules = [{"long": "close > sma_{slow}", "short": "rsi_{fast} > 60"}]
    job = job_for(
        {"parameters": {"slow": range(2, 30), "fast": range(2, 7)}, "bot": {"rules": rules}}
    )
    swept(job.bare_workload.prepare("cpu"), 0, job.total)
    assert len(built) == 28 + 5


def test_features_that_outgrow_their_buffer(monkeypatch):
    whole = job_for(CROSSOVER)
    expected = swept(whole.bare_workload.prepare("cpu"), 0, whole.total)
    room = 3 * 8 * whole.search_bars
    for module in (market_module, job_module):
        monkeypatch.setattr(module, "MOST_FEATURE_BYTES", room)
    evaluator = job_for(CROSSOVER).bare_workload.prepare("cpu")
    assert swept(evaluator, 0, whole.total) == expected
    assert evaluator.buffer_bytes["indicator buffer"] <= room


def test_the_memory_estimate_is_close():
    job = job_for(CROSSOVER, bars=5000)
    measured = job.bare_workload.prepare("cpu").buffer_bytes
    assert job.buffer_estimate() == pytest.approx(measured, rel=0.2)


def test_the_calibration_sees_past_first_ids_that_are_no_bots():
    job = job_for(HUGE | {"constraints": ["fast > 500"]}, bars=1500)
    assert swept(job.bare_workload.prepare("cpu"), 0, 50) == [None] * 50
    assert 450 < len(job.calibration.results) < 570


def test_on_other_bars():
    job = job_for(CROSSOVER)
    other = job.on(job.universe.until(300), holdout="0%")
    assert other.search_bars == 300
    fresh = type(job)(job.settings.replace(holdout="0%"), job.universe.until(300))
    assert swept(other.workload.prepare("cpu"), 0, 200) == swept(
        fresh.workload.prepare("cpu"), 0, 200
    )
    assert job.on(job.universe, constraints=[]).grid.allowed == job.total


SHARED_EXITS = {
    "keep": "profitable",
    "constraints": ["low + 10 < high"],
    "parameters": {"period": [5, 9, 14], "low": range(20, 50, 2), "high": range(50, 80, 2)},
    "bot": {
        "rules": [{"long": "rsi_{period} < {low}", "short": "rsi_{period} > {high}"}],
        "take_profit": ["0.5%", "2atr"],
        "stop_loss": "1%",
        "max_bars": ["none", 5],
        "exit_on_opposite": [False, True],
    },
}


def test_combinations_that_share_their_exits_share_caches():
    job = job_for(SHARED_EXITS)
    evaluator = job.workload.prepare("cpu")
    evaluator.backtester.device = librarian = Librarian()
    assert len(list(evaluator.backtest(0, job.total))) == 1 and librarian.caches == 4
    found = evaluator.evaluate(0, job.total, None).fetched()
    assert_same_batch(found, without_caches(job.workload, 0, job.total))
