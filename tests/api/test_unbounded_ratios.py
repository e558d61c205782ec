"""A ratio with nothing lost ranks first, and its stand-in is never shown as a figure."""

import re

import pytest

from orchestrator.figures import UNBOUNDED, metric
from orchestrator.kernels.tradelogs.scoring import BEST_SCORE
from orchestrator.kernels.trading.scoring import UNBOUNDED_RATIO
from tests.commands import command, document
from tests.reports.pages import charts_of, text_of


def test_the_kernels_stand_in_is_known_for_ratios_alone():
    assert UNBOUNDED == UNBOUNDED_RATIO == BEST_SCORE
    assert metric("profit_factor").text(UNBOUNDED) == "no loss"
    assert metric("final_balance").text(UNBOUNDED) == "1,000,000.00"


@pytest.mark.parametrize(
    "objective",
    ['objective = "profit_factor"', "weights = { profit_factor = 2, sharpe_ratio = 1 }"],
)
def test_a_search_without_a_losing_trade_says_so(tmp_path, objective):
    (config := tmp_path / "job.toml").write_text(f"{objective}\ngenerations = 2\nmin_trades = 1")
    flags = ["--bots", 1000, "--workers", 1, "--dashboard", "off"]
    done = command("submit", config, "--out", run := tmp_path / "run", *flags)
    assert document("top", run)["top"][0]["metrics"]["fitness_score"] >= UNBOUNDED
    checks = ["--permutations", 3, "--skip", "walk-forward,overfitting"]
    validated = command("validate", run, *checks, *flags)
    page = (run / "report.html").read_text("utf-8")
    for text in (done.out, done.err, validated.out, text_of(page)):
        assert "no loss" in text and not re.search(r"\d,\d{3},\d{3}", text)
    assert charts_of(page, "Fitness of the population")[0]["columns", "grey"]["x"].max() < 1e4
    assert not (charts_of(page, "Generations")[0]["line", "accent"]["y"] > 1e4).any()
