from dataclasses import replace
from itertools import pairwise

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.bots.definition import Bot
from orchestrator.cluster.top_k import merge
from orchestrator.engine.replayer import score_bots
from orchestrator.engine.window import UniverseWindow, Window
from orchestrator.errors import InputError
from orchestrator.features.series import Series
from orchestrator.validation.permutation import conclude_permutations, plan_permutations
from orchestrator.validation.proxy_search import ProxySearch, Repeat, sample_spans
from orchestrator.validation.repeats import RepeatedSearch
from orchestrator.validation.settings import ValidationSettings
from orchestrator.validation.walk_forward import conclude_folds, plan_folds
from tests.markets import market, universe_of, window_of, with_columns, with_prices
from tests.searches.in_process import search_here
from tests.validation.runs import NOISE, TRENDING, grid, search


def settings(**written):
    return ValidationSettings.checked(written)


def repeat(proxy, repeats, batch=None, device="cpu"):
    search = RepeatedSearch("repeats", proxy, repeats)
    evaluator = cloudpickle.loads(cloudpickle.dumps(search)).prepare(device)

    def run_stage(stage):
        stop, size = stage.first + stage.count, batch or stage.count
        firsts = reversed(range(stage.first, stop, size))
        batches = (evaluator.evaluate(at, min(size, stop - at), stage.inputs) for at in firsts)
        return merge((each.partial for each in batches), search.plan.top_size)

    return search.search(run_stage)


def permute(job, **written):
    proxy = ProxySearch.of(job, written.pop("bots", None))
    repeats = plan_permutations(job.search_bars, settings(**written))
    return conclude_permutations(proxy, repeat(proxy, repeats), 0)


def walk(job, **written):
    proxy, chosen = ProxySearch.of(job, None), settings(**written)
    cuts = plan_folds(job.search_bars, 10, chosen)
    return conclude_folds(proxy, cuts, repeat(proxy, [cut.search for cut in cuts]), chosen)


def test_shuffled_bars_are_the_same_bars_in_another_order():
    bars = with_columns(market(500), mine=np.arange(500))
    shuffled = universe_of(bars).shuffled((0, 1)).bars

    def shapes(b):
        rows = np.array([b.open[1:], b.high[1:], b.low[1:], b.close[1:]]) / b.close[:-1]
        return np.vstack([rows, b.volume[1:]])

    ours, theirs = shapes(shuffled), shapes(bars)
    assert np.sort(ours) == pytest.approx(np.sort(theirs))
    assert np.corrcoef(ours) == pytest.approx(np.corrcoef(theirs))
    assert not np.allclose(ours, theirs)
    assert (shuffled.high >= np.maximum(shuffled.open, shuffled.close)).all()
    assert (shuffled.low <= np.minimum(shuffled.open, shuffled.close)).all()
    assert shuffled.close[[0, -1]] == pytest.approx(bars.close[[0, -1]])
    assert (shuffled.extras["mine"] == bars.extras["mine"]).all()


@given(st.integers(1, 10**12), st.integers(1, 10**6))
def test_a_sample_has_as_many_distinct_ids_as_asked(total, count):
    spans = sample_spans(total, count)
    assert sum(span.size for span in spans) == min(total, count)
    assert all(a.stop <= b.first for a, b in pairwise(spans))
    assert 0 <= spans[0].first < spans[-1].stop <= total


@pytest.mark.parametrize("make", [search, grid, lambda: search(bots=100, generations=3)])
def test_a_whole_repeat_on_the_real_bars_finds_the_runs_best(make):
    job = make()
    best, proxy = search_here(job).top[0], ProxySearch.of(job, None)
    (found,) = repeat(proxy, [Repeat(0, job.search_bars)])
    assert found == {
        "score": best["score"],
        "bot": job.bots([best["id"]])[0].written(),
        "has_rules": True,
    }
    assert len(proxy.job.universe.bars) == job.search_bars
    assert "windows" not in vars(cloudpickle.loads(cloudpickle.dumps(job)))


@pytest.mark.parametrize(
    ("make", "bots"), [(search, None), (grid, 30), (lambda: search(bots=50, generations=2), None)]
)
def test_batches_that_cut_searches_anywhere_change_nothing(make, bots):
    proxy = ProxySearch.of(make(), bots)
    repeats = [Repeat(0, 1600, (0, 1)), Repeat(400, 1200), Repeat(0, 5), Repeat(0, 1600)]
    alone = [repeat(proxy, [each])[0] for each in repeats]
    assert len({each["score"] for each in alone}) == 4
    assert repeat(proxy, repeats, batch=proxy.searched * 2 // 5 + 1) == alone


def test_a_large_search_is_shared_out_and_a_small_one_is_not():
    proxy = replace(ProxySearch.of(search(), None), setup_seconds=0.2, seconds_a_bot=1e-5)

    def pieces(bots):
        plan = RepeatedSearch("", replace(proxy, searched=bots), [Repeat(0, 1600)]).plan
        return plan.total / plan.block_size

    assert (pieces(50_000), round(pieces(8_010_000))) == (1, 100)


def test_a_rolling_fold_is_searched_with_warm_features():
    """An average of 200 bars has no value on these 150 alone."""
    job = search(space={"indicators": ["sma_200"]}, min_trades=1)
    proxy = ProxySearch.of(job, None)
    (found,) = repeat(proxy, [Repeat(600, 750)])
    window = UniverseWindow.of(Window.searched(Series(TRENDING[:750]), job.settings, first=600))
    metrics = score_bots([Bot.checked(found["bot"])], window, job.settings)[0]
    assert found["score"] == metrics["fitness_score"] > 0


def test_a_folds_thresholds_come_from_its_own_bars():
    level = np.where(np.arange(2000) < 600, 1000, 0) + np.random.default_rng(0).normal(size=2000)
    job = search(with_columns(TRENDING, level=level), space={"indicators": ["level"]})
    fold = ProxySearch.of(job, None).job_for(Repeat(600, 1200))
    assert max(abs(float(long.split()[-1])) for long, _ in fold.space.rules) < 4


def test_the_permutation_test_tells_an_effect_from_noise():
    assert permute(search(), permutations=19)["p_value"] == 0.05
    noise = permute(search(NOISE), permutations=19)
    as_good = sum(score >= noise["actual"] for score in noise["shuffled"])
    assert noise["p_value"] == (as_good + 1) / 20 > 0.05
    assert len(set(noise["shuffled"])) == 19


def test_a_smaller_search_is_compared_with_its_like_and_says_so():
    found = permute(search(bots=1000, generations=2), bots=100, permutations=2)
    assert found["actual"] == search_here(search(bots=50, generations=2)).top["score"][0]
    assert "100 bots, standing in for the run's 2,000" in found["text"]
    assert "needs 19 shuffles" in found["text"]
    sampled = permute(grid(), bots=5, permutations=1)
    assert sampled["actual"] < search_here(grid()).top["score"][0]


def test_folds_roll_or_stay_anchored_and_leave_a_gap():
    rolling = plan_folds(1000, 10, settings(folds=2, gap=20))
    assert [(*cut.search[:2], cut.test) for cut in rolling] == [
        (0, 500, range(520, 760)),
        (240, 740, range(760, 1000)),
    ]
    anchored = plan_folds(1000, 10, settings(folds=2, gap=20, anchored=True))
    assert [cut.search[:2] for cut in anchored] == [(0, 500), (0, 740)]
    with pytest.raises(InputError, match="lower --folds"):
        plan_folds(1000, 10, settings(gap=490))


def test_the_joined_curve_compounds_the_folds():
    job = search()
    found = walk(job, folds=3)
    growth = 1.0
    for fold in found["folds"]:
        first, stop = fold["test"]["first_bar"], fold["test"]["first_bar"] + fold["test"]["bars"]
        window = window_of(TRENDING[:stop], first)
        metrics = score_bots([Bot.checked(fold["bot"])], window, job.settings)[0]
        assert fold["out_of_sample"].items() <= metrics.items()
        growth *= 1 + metrics["total_return"]
    assert found["joined"]["total_return"] == pytest.approx(growth - 1)
    assert found["curve"]["equity"][-1] == pytest.approx(10_000 * growth)
    assert found["p_value"] <= 0.05 < walk(search(NOISE), folds=3)["p_value"]


def test_no_fold_sees_its_gap_or_anything_later():
    is_later = np.arange(2000) >= 800
    changed = replace(TRENDING, volume=np.where(is_later, NOISE.volume, TRENDING.volume))
    changed = with_prices(changed, close=np.where(is_later, 1.01, 1) * TRENDING.close)
    ours, theirs = (walk(search(bars), folds=2)["folds"] for bars in (TRENDING, changed))
    assert (ours[0]["bot"], ours[0]["in_sample"]) == (theirs[0]["bot"], theirs[0]["in_sample"])
    assert ours[1]["in_sample"] != theirs[1]["in_sample"]


def test_folds_without_a_qualified_bot_stay_flat():
    found = walk(search(min_trades=10**6), folds=2)
    assert (found["joined"]["total_return"], found["p_value"]) == (0, None)
    assert found["text"] == "No bot qualified in any fold."


def test_a_repeat_that_is_refused_is_an_error_and_not_a_search_without_a_winner():
    proxy = ProxySearch.of(search(cycles=100), None)
    with pytest.raises(InputError, match=r"cannot be repeated on bars 0 to 59: .* 100 cycles"):
        repeat(proxy, [Repeat(0, 60)])


def test_shuffles_that_give_no_rule_do_not_count_as_beaten():
    job = search(space={"indicators": ["sma_200"]}, min_trades=1)
    proxy, bars = ProxySearch.of(job, None), job.search_bars
    found = repeat(proxy, [Repeat(0, bars), Repeat(0, bars, (0, 1)), Repeat(0, 150, (0, 2))])
    assert [each["has_rules"] for each in found] == [True, True, False]
    test = conclude_permutations(proxy, found, 0)
    assert test["shuffled"] == [found[1]["score"]] and test["p_value"] >= 1 / 2
    assert "leaves out 1 on which" in test["text"]
