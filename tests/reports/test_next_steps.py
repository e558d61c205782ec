"""Without an edge, the next steps could help, and run as they are printed."""

import shlex

import pytest

from orchestrator.data.demo import synthetic_market
from tests.commands import command, document, write_prices

HERE = ("--workers", 1, "--dashboard", "off", "--device", "cpu")


def steps_in(printed):
    lines = printed.partition("\nNext\n")[2].splitlines()
    steps = [shlex.split(it)[1:] for it in lines if it.strip().startswith("orchestrator ")]
    return {step[0]: step for step in steps}


@pytest.fixture
def search(tmp_path, monkeypatch):
    def run(*flags, effect=0.0):
        write_prices("my prices.csv", synthetic_market(4, 5000, effect=effect)[:4400])
        line = ("--data", "my prices.csv", "--bots", 300, "--out", "my run", *HERE, *flags)
        steps = steps_in(command("submit", *line).out)
        return document("top", "my run")["verdict"]["reason"], steps

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(
    ("flags", "reason", "change"),
    [
        (("--holdout", "0%"), "no_holdout", "--holdout"),
        (("--min-trades", 1000), "nothing_qualified", "--min-trades"),
        (("--fee", "2%", "--ruin", "0%"), "lost_in_search", "--timeframe"),
        (("--holdout", "3%", "--min-trades", 2), "few_trades", "--min-trades"),
    ],
)
def test_a_search_is_offered_again_with_its_obstacle_changed(search, flags, reason, change):
    found, steps = search(*flags)
    assert found == reason and not {"export", "signal"} & steps.keys()
    assert change in steps["submit"] and command(*steps["submit"], *HERE).code == 0


def test_no_number_of_trades_is_offered_that_no_bot_makes(tmp_path):
    rare = '[bot]\nrules = [{ long = "day == 3 and hour == 5" }]\nmax_bars = [30, 40]\n'
    (tmp_path / "rare.toml").write_text(rare)
    prices = write_prices(tmp_path / "prices.csv", synthetic_market(4, 5000))
    line = ("--data", prices, "--min-trades", 1, "--out", tmp_path / "run", *HERE)
    printed = command("grid", tmp_path / "rare.toml", *line).out
    assert document("top", tmp_path / "run")["verdict"]["reason"] == "few_trades"
    assert "grid" not in steps_in(printed)


def test_bars_after_the_end_are_offered_as_a_forward_test(search):
    reason, steps = search("--start", "2024-01-02", "--end", "2024-02-01")
    assert reason in ("within_luck", "contradicted") and not {"export", "signal"} & steps.keys()
    first = document(*steps["retest"], "--fee", "0.2%", "--out", "forward", *HERE)
    assert first["forward_test"]["first"] > "2024-02-01"

    write_prices("my prices.csv", synthetic_market(4, 5000))
    later = document(*steps_in(command("top", "forward").out)["retest"], *HERE)
    assert later["forward_test"]["bars"] == first["forward_test"]["bars"] + 600
    assert later["costs"] == first["costs"]


def test_an_edge_leads_on_to_trading(search):
    reason, steps = search("--fee", "0.01%", effect=0.4)
    assert reason == "confirmed" and command(*steps["export"]).code == 0 and "signal" in steps
