"""The field `priority`, and what a search draws where markets share one account."""

import pytest

from orchestrator.bots.definition import Bot
from orchestrator.bots.description import describe_bot
from orchestrator.bots.encoding import encode_bots
from orchestrator.bots.numbering import Numbering
from orchestrator.bots.sides import IDLE_PRIORITY
from orchestrator.bots.table import BotTable
from orchestrator.errors import InputError
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from orchestrator.validation.neighbours import neighbours_of
from tests.markets import rotating_markets, universe_of, window_of

RULES = {"rules": [{"long": "rsi_2 < 10", "short": "rsi_2 > 90"}]}
MARKETS = rotating_markets(0, 12, 400, 0.0)


def job_of(markets=MARKETS, max_open=4, **space):
    settings = {"bots": 300, "holdout": "0%", "max_open": max_open, "space": space}
    return SearchJob(SearchSettings.checked(settings), universe_of(*markets))


def rank_families(job):
    return {it.indicator: it.rules for it in job.space.families if "rank(" in it.indicator}


@pytest.mark.parametrize(
    ("priority", "rows"),
    [("-rsi_2", (1, 1)), ({"long": "-rsi_2", "short": "rsi_2"}, (1, 2)), ({"short": "1"}, (0, 1))],
)
def test_a_priority_is_written_as_it_was_read_and_takes_a_row_a_side(priority, rows):
    bot = Bot.checked(RULES | {"priority": priority})
    assert bot.written()["priority"] == priority
    assert BotTable.from_arrow(BotTable.of([bot]).to_arrow()).bot(0) == bot
    (record,) = encode_bots([bot], numbering := Numbering())
    assert (record["long_priority"], record["short_priority"]) == rows
    assert numbering.is_extended


def test_a_bot_without_one_is_written_without():
    assert "priority" not in Bot.checked(RULES | {"priority": "none"}).written()


@pytest.mark.parametrize(
    ("priority", "message"),
    [
        ("rsi_2 < 10", "a priority is a number, and has no comparison"),
        (["rsi_2"], 'is not a priority; write one like "-rsi_2"'),
        ({"long": "none"}, 'give a "long" priority'),
        ({"lng": "rsi_2"}, "did you mean 'long'"),
    ],
)
def test_mistakes_are_named(priority, message):
    with pytest.raises(InputError, match=message):
        Bot.checked(RULES | {"priority": priority})


def test_a_priority_in_words():
    opening = "When an account has too few places, take first"
    assert f"{opening} the market with the lowest rsi_2." in describe_bot(
        RULES | {"priority": "-rsi_2"}
    )
    assert describe_bot(RULES | {"priority": {"long": "close / close[5]"}})[2:5] == [
        f"{opening}:",
        "  the long with the highest (close / (close 5 bars ago))",
        "  the short with the highest turnover",
    ]


def test_a_neighbour_moves_a_period_in_the_priority_too():
    bot = Bot.checked({"rules": [{"long": "roc_10 > sma_1"}], "priority": "-roc_10"})
    nearby = dict(neighbours_of(bot, window_of(MARKETS[0]).only.series))
    assert nearby["roc_10 to roc_12"].written()["priority"] == "-roc_12"


def test_one_account_draws_priorities_ranks_and_an_equal_share():
    job = job_of()
    bots = [bot.written() for bot in job.bots(range(300))]
    assert {bot["size"] for bot in bots} == {"25%"}
    longs = {bot.get("priority", {}).get("long") for bot in bots}
    assert {None, "roc_60", "-roc_60", "rsi_2", "-rsi_2"} <= longs
    assert "roc_120" not in longs  # It would take over a quarter of the bars to warm up.
    lowest = [(f"rank(-roc_20) <= {n}", f"rank(roc_20) <= {n}") for n in (1, 3, 4, 6)]
    highest = [(short, long) for long, short in reversed(lowest)]
    assert list(rank_families(job)["rank(roc_20)"]) == lowest + highest
    exits = [bot["exit_rules"] for bot in bots if "exit_rules" in bot]
    assert 100 < len(exits) < 200
    assert [{"long": "rank(roc_20) > 4", "short": "rank(-roc_20) > 4"}] in exits


def test_each_can_be_turned_off_and_then_the_bots_are_those_of_separate_accounts():
    separate = job_of(max_open=None)
    assert not rank_families(separate) and not separate.space.needs.extended
    assert job_of(ranks=[], priority="none", size="100%").space == separate.space


def test_one_market_has_nothing_to_rank():
    job = job_of(MARKETS[:1], max_positions=4)
    assert not rank_families(job) and job.space.choices["priority"] == ["none"]
    with pytest.raises(InputError, match=r"space\.ranks: .*compares the markets of a basket"):
        job_of(MARKETS[:1], ranks=["default"])


def test_each_can_be_stated():
    job = job_of(ranks=["close / sma_20"], priority=["volume", "lowest"], exit_rules="none")
    assert [family.indicator for family in job.space.families] == ["rank(close / sma_20)"]
    assert job.space.choices["priority"] == [
        "volume",
        {"long": "-(close / sma_20)", "short": "close / sma_20"},
    ]
    assert job.space.choices["exit_rules"] == ["none"]
    assert not rank_families(job_of(indicators=["rsi_14"]))


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"ranks": ["rco_20"]}, r"space\.ranks: .*did you mean 'roc_20'"),
        ({"ranks": ["roc_500"]}, "'roc_500' has no value in the search window"),
        ({"priority": "strongest"}, r"space\.priority: .*unknown feature 'strongest'"),
    ],
)
def test_a_space_with_a_mistake_is_refused(space, message):
    with pytest.raises(InputError, match=message):
        job_of(**space)


def test_the_settings_that_a_run_stores_draw_the_same_bots():
    job = job_of()
    assert job.on(job.universe).space == job.space


def test_a_priority_on_separate_accounts_gets_a_notice():
    assert job_of(max_open=None, ranks=["roc_5"], priority="lowest").notices == [IDLE_PRIORITY]
    assert job_of(max_open=None, ranks=["roc_5"]).notices == []
