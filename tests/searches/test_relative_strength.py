"""The preset for one account, on baskets where some markets lead and the others lag."""

from tests.benchmarks.relative_strength import EFFECT, searched
from tests.markets import rotating_markets


def test_the_preset_finds_relative_strength_and_the_verdict_confirms_it():
    rows, verdict = searched(rotating_markets(1, 16, 3000, EFFECT), bots=1000, seed=1)
    assert verdict["edge"]
    for row in rows:  # Each chooses the leaders: by a rule, by an exit rule or by its priority.
        bot = row["bot"]
        longs = [each["long"] for each in (*bot["rules"], *bot.get("exit_rules", ()))]
        assert any("rank(roc_" in it for it in longs) or bot["priority"]["long"].startswith("roc_")


def test_the_same_markets_without_it_have_no_edge():
    _, verdict = searched(rotating_markets(1, 16, 3000, 0.0), bots=1000, seed=1)
    assert not verdict["edge"]
