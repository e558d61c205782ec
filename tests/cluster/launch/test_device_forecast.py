"""`--device auto`: the two estimates, and what a machine learns of its cards."""

import json
from dataclasses import replace

import pytest

from orchestrator.cluster import gpu_speeds
from orchestrator.cluster.gpu_speeds import EVERY_JOB, Record, Timing, recall, remember
from orchestrator.cluster.launch.device_forecast import forecast
from orchestrator.cluster.workload import Plan

NEW, COMPILED = Record(), Record((EVERY_JOB,))
TIMED = Record(("search",), start_seconds=4, load_seconds=1, cores={"search": 200})


def job(core_seconds, **fields):
    return Plan("search", "bots", int(core_seconds * 10**6), 10, seconds_per_id=1e-6, **fields)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_speeds, "_folder", lambda: tmp_path)


@pytest.mark.parametrize(
    ("core_seconds", "card", "on_gpus", "line"),
    [
        (
            32,
            NEW,
            False,
            "the job is too small to repay starting a GPU "
            "(about 2 s on 16 cores, against about 58 s on 8 GPUs)",
        ),
        (
            640,
            NEW,
            False,
            "about 40 s on 16 cores, against about 62 s on 8 GPUs, of which 45 s to compile the "
            "kernels; `orchestrator devices` does that once for all runs",
        ),
        (
            640,
            COMPILED,
            True,
            "about 17 s on 8 GPUs with start-up (a guess until `orchestrator devices` or a long "
            "run times one), against about 40 s on 16 cores",
        ),
        (
            16_000,
            TIMED,
            True,
            "about 15 s on 8 GPUs with start-up, against about 17 min on 16 cores",
        ),
        (
            1600,
            replace(TIMED, cores={"search": 1}),
            False,
            "about 100 s on 16 cores, against about 205 s on 8 GPUs with start-up",
        ),
    ],
)
def test_the_faster_is_chosen_and_both_estimates_are_given(core_seconds, card, on_gpus, line):
    expected = forecast(job(core_seconds), 16, [card] * 8, is_running=False)
    assert (expected.prefers_gpus, expected.explain()) == (on_gpus, line)


def test_a_running_cluster_only_loads_the_kernels():
    cases = [(TIMED, False), (TIMED, True), (NEW, True)]
    seconds = [forecast(job(200), 1, [card], running).gpu_seconds for card, running in cases]
    assert seconds == pytest.approx([4 + 1 + 1, 1 + 1, 3 + 45 + 10])


def test_too_few_ids_take_a_card_as_long_as_enough_to_fill_it():
    plan = job(100, ids_to_fill_gpu=10**9)
    assert forecast(plan, 1, [TIMED] * 8, True).work_seconds == pytest.approx(1000 / 200)


def test_what_one_job_measured_is_not_assumed_of_another():
    expected = forecast(replace(job(200), name="trade_grid"), 1, [TIMED], False)
    assert (expected.compile_seconds, expected.work_seconds) == pytest.approx((45, 10))


def run_on(cards, card_seconds, load_seconds=2, plan=job(1200)):  # noqa: B008
    timing = Timing.begin("search", cards, map(recall, cards))
    timing.start_seconds = 7
    timing.add_loading(load_seconds)
    timing.add_work(plan, plan.total, card_seconds, len(cards))
    remember(cards[0], timing)
    return recall(cards[0])


def test_a_machine_learns_from_runs_in_which_nothing_was_compiled():
    assert run_on(["A", "A"], 30, load_seconds=50) == Record(("search",), 7)
    assert run_on(["A", "A"], 12) == Record(("search",), 7, 2, {"search": pytest.approx(100)})
    assert run_on(["A", "A"], 6, 30) == Record(("search",), 7, 2, {"search": pytest.approx(200)})
    assert recall("B") == NEW


def test_short_runs_idle_cards_and_unlike_cards_give_no_speed():
    run_on(["A"], 1)
    assert not run_on(["A", "A"], 1.5).cores
    assert not run_on(["A", "A"], 12, plan=job(1200, ids_to_fill_gpu=10**9)).cores
    run_on(["B"], 1)
    assert not run_on(["A", "B"], 12).cores


def test_workers_that_have_run_before_do_not_time_the_loading():
    running, second_job = Timing("search", True), Timing("search", True, True, "search", 7)
    for timing in (running, second_job):
        timing.add_loading(0.1)
        assert timing.load_seconds is None


def test_a_run_that_got_nowhere_has_compiled_nothing():
    assert run_on(["A"], 0, plan=job(0)) == NEW


def test_other_kernels_start_afresh(monkeypatch):
    run_on(["A"], 100)
    monkeypatch.setattr(gpu_speeds, "_describe_kernels", lambda: "edited")
    assert recall("A") == NEW


@pytest.mark.parametrize("damage", ["{", "[]", "{}", {"cores": 3}, {"start_seconds": "soon"}])
def test_a_damaged_record_is_written_again(damage, tmp_path):
    whole = run_on(["A"], 100)
    (path,) = tmp_path.rglob("*.json")
    is_text = isinstance(damage, str)
    path.write_text(damage if is_text else json.dumps(json.loads(path.read_text()) | damage))
    assert recall("A") == NEW
    assert run_on(["A"], 100) == whole
