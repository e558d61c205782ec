"""A ratio with nothing lost ranks first, and its stand-in is never shown as a figure."""

from orchestrator.figures import UNBOUNDED, metric
from orchestrator.kernels.tradelogs.scoring import BEST_SCORE
from orchestrator.kernels.trading.scoring import UNBOUNDED_RATIO
from tests.commands import command


def test_the_kernels_stand_in_is_known_for_ratios_alone():
    assert UNBOUNDED == UNBOUNDED_RATIO == BEST_SCORE
    assert metric("profit_factor").text(UNBOUNDED) == "no loss"
    assert metric("final_balance").text(UNBOUNDED) == "1,000,000.00"


def test_a_search_without_a_losing_trade_says_so(tmp_path):
    flags = ["--objective", "profit_factor", "--min-trades", 1, "--dashboard", "off"]
    done = command("submit", "--bots", 2000, "--workers", 1, "--out", tmp_path / "run", *flags)
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "no loss" in done.out and ">no loss<" in page
    assert "1,000,000" not in done.out + done.err + page
