from dataclasses import replace

import numpy as np
import pytest

from orchestrator.data.demo import demo_market, synthetic_market
from orchestrator.figures import metric
from orchestrator.statistics.sharpe import expected_maximum
from orchestrator.statistics.verdict import FINALISTS
from tests.benchmarks.verdict import verdict_on
from tests.commands import command
from tests.reports.pages import page_of, text_of
from tests.searches.in_process import search_here
from tests.validation.runs import NOISE, SMALL, TRENDING, finish, search


def test_a_run_ends_with_a_verdict_that_top_does_not_change(tmp_path):
    first = finish(search(out=tmp_path / "first", top=1)).result
    finish(search(replace(NOISE, symbol="OTHER"), out=tmp_path / "other"))
    finish(search(TRENDING[:1000], out=tmp_path / "before"))
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "run.json").write_text("{")
    second = finish(search(out=tmp_path / "second", top=200)).result

    verdict = second["verdict"]
    assert verdict["status"] == "edge"
    assert verdict["finalists"] == first["verdict"]["finalists"]
    for finalist, row in zip(verdict["finalists"], second["top"][:FINALISTS], strict=True):
        assert finalist["bot_id"] == row["bot_id"]
        assert finalist["holdout_sharpe"] == pytest.approx(row["holdout"]["sharpe_ratio"])
    assert (first["verdict"]["earlier_runs"], verdict["earlier_runs"]) == ([], ["first"])
    held = second["buy_and_hold"]["holdout"]["total_return"]
    assert held == pytest.approx(TRENDING.close[-1] / TRENDING.open[1600] - 1)

    printed = command("top", second["run"]).out
    assert all(words in printed for words in ("Buy & hold", "Edge: bot", "(first)", "validate"))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"holdout": "0%", "objective": "profit_factor"}, "no_holdout"),
        ({"holdout": "0.05%"}, "no_holdout"),
        ({"holdout": "0.2%"}, "few_trades"),
        ({"min_trades": 10**6}, "nothing_qualified"),
    ],
)
def test_runs_with_nothing_to_test(tmp_path, changes, reason):
    result = finish(search(out=tmp_path / "run", **changes)).result
    assert (result["verdict"]["reason"], result["verdict"]["p_value"]) == (reason, None)
    assert "Inconclusive" in command("top", result["run"]).out


@pytest.mark.parametrize("objective", ["sortino_ratio", "calmar_ratio"])
def test_a_ratio_that_ranks_has_its_own_column_with_buy_and_hold(tmp_path, objective):
    run = finish(search(out=tmp_path / "run", objective=objective))
    result, ratio = run.result, metric(objective)
    figures = [row["metrics"][objective] for row in result["top"]]
    assert figures == sorted(figures, reverse=True)
    held = ratio.text(result["buy_and_hold"]["search"][objective])
    printed = " ".join(command("top", run.path).out.replace("│", " ").split())
    for text in (printed, text_of(page_of(run)).replace("\N{MINUS SIGN}", "-")):
        assert f"Bot {ratio.heading} Sharpe" in text and f" hold {held} " in text
        assert f"1 {result['top'][0]['bot_id']} {ratio.text(figures[0])} " in text


def test_every_generation_counts_as_trials(tmp_path):
    verdict = finish(search(out=tmp_path / "run", bots=100, generations=3)).result["verdict"]
    assert verdict["trials"] == 300
    assert verdict["luck_sharpe"] == pytest.approx(expected_maximum(300) / np.sqrt(1600 / 35_040))


def test_the_holdouts_reach_is_told_before_the_search():
    class Notes(list):
        note = warn = list.append

    search(demo_market()).introduce(notes := Notes())
    assert any("Sharpe ratio of 6.88 or more" in note for note in notes)


def test_long_bots_in_a_soaring_market_rarely_pass():
    settings = SMALL | {"space": SMALL["space"] | {"sides": "long"}, "fee": "0%"}
    reasons = [
        verdict_on(synthetic_market(seed, 3000, drift=25), **settings)["reason"]
        for seed in range(20)
    ]
    assert reasons.count("confirmed") <= 2
    assert reasons.count("drift") >= 10


def test_the_demo_market_has_an_edge_to_confirm():
    job = search(demo_market(), bots=100_000, min_trades=30, space={})
    assert job.verdict(job.confirm(search_here(job).top[:FINALISTS]), job.total)["edge"]
