"""The preset for one account, on baskets where some markets lead and the others lag."""

from orchestrator.reports.views.next_steps import next_steps
from tests.benchmarks.relative_strength import EFFECT, searched
from tests.commands import command, document, write_prices
from tests.cuda_tools import ROOT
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


def test_a_rotation_from_its_grid_to_its_replay(tmp_path):
    (basket := tmp_path / "basket").mkdir()
    for bars in rotating_markets(2, 8, 900, EFFECT):
        write_prices(basket / f"{bars.symbol}.csv", bars)
    flags = ("--data", basket, "--dashboard", "off", "--out", tmp_path / "run")
    printed = command("grid", ROOT / "configs" / "momentum-rotation-grid.toml", *flags).out
    assert "the bar is the month's first" in printed and "at a time in each market" in printed
    result = document("top", tmp_path / "run")
    result["verdict"]["edge"] = True  # Only an edge leads on to trading.
    offered = {step.command.split()[0] for step in next_steps(result, {})}
    assert "signal" in offered and "export" not in offered

    replay = ("replay", ROOT / "configs" / "momentum-rotation.json", "--data", basket)
    assert "priority does nothing" in command(*replay).err
    assert "priority does nothing" not in command(*replay, "--max-open", 3).err
