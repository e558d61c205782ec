"""Grids over ranks and priorities, against replays of their bots."""

import tomllib

import pytest

from orchestrator.bots.definition import read_bot
from orchestrator.bots.sides import IDLE_PRIORITY
from orchestrator.config.loader import read_config
from orchestrator.engine.replayer import score_bots
from orchestrator.errors import InputError
from orchestrator.grids import job as job_module
from orchestrator.grids.job import GridJob
from orchestrator.grids.settings import GridSettings, grid_toml
from tests.cuda_tools import ROOT
from tests.grids.brute_force import swept
from tests.markets import rotating_markets, uneven_markets, universe_of


def job_of(priority, max_open=2):
    bot = {"rules": [{"long": "rank(roc_{n}) <= 3", "short": "rsi_2 > 80"}], "max_bars": 3}
    values = {"parameters": {"n": [2, 5, 9]}, "bot": bot | {"priority": priority}}
    settings = GridSettings.checked(values | {"max_open": max_open, "min_trades": 1})
    return GridJob(settings, universe_of(*uneven_markets(200)))


@pytest.mark.parametrize("most_levels", [1000, 3])
@pytest.mark.parametrize(
    ("priority", "of_the_last"),
    [
        ("-rsi_{n}", ["-rsi_9"]),
        (["none", "rank(roc_{n})", "volume"], [None, "rank(roc_9)", "volume"]),
        ({"long": ["rsi_{n}", "-rsi_{n}"]}, [{"long": "rsi_9"}, {"long": "-rsi_9"}]),
        (["roc_{n}", {"short": "-roc_{n}"}], ["roc_9", {"short": "-roc_9"}]),
    ],
)
def test_every_id_equals_its_bots_replay(priority, of_the_last, most_levels, monkeypatch):
    monkeypatch.setattr(job_module, "MOST_LEVEL_ROWS", most_levels)
    job = job_of(priority)
    bots = job.bots(range(job.total))
    assert [bot.written().get("priority") for bot in bots[-len(of_the_last) :]] == of_the_last
    expected = score_bots(bots, job.window(), job.settings)
    assert len({row["total_pnl"] for row in expected}) == job.total
    assert swept(job.bare_workload.prepare("cpu"), 0, job.total) == expected
    stored = GridSettings.checked(tomllib.loads(grid_toml(job.config())))
    assert GridJob(stored, job.universe).bots(range(job.total)) == bots


@pytest.mark.parametrize(
    ("priority", "message"),
    [
        ("rsi{n}", r"bot\.priority: .*did you mean 'rsi_2'"),
        (["none", {"long": "close > 1"}], r"bot\.priority: long: .*a priority is a number"),
    ],
)
def test_a_mistake_is_refused_before_the_work_starts(priority, message):
    with pytest.raises(InputError, match=message):
        job_of(priority)


@pytest.mark.parametrize("name", ["dip-portfolio", "momentum-rotation"])
def test_an_examples_bot_is_in_its_grid(name):
    settings = GridSettings.checked(read_config(ROOT / "configs" / f"{name}-grid.toml"))
    job = GridJob(settings, universe_of(*rotating_markets(0, 4, 100, 0.0)))
    assert read_bot(ROOT / "configs" / f"{name}.json") in job.bots(range(job.total))


def test_a_priority_on_separate_accounts_gets_a_notice():
    assert job_of("rsi_2", max_open=None).notices == [IDLE_PRIORITY]
    assert job_of("rsi_2").notices == job_of("none", max_open=None).notices == []
