"""A basket's curve has one step for each bar's length, whatever its markets' clocks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.data.read.reader import read_bars
from orchestrator.engine.market import Market
from orchestrator.engine.replayer import replay_bot, replay_each
from orchestrator.engine.timeline import step_starts, steps_of
from orchestrator.engine.universe import Universe
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.portfolio.candidates import SharedDates
from tests.markets import related_markets

DATES = pd.bdate_range("2023-01-02", periods=300)
ZONES = ("Pacific/Auckland", "Asia/Tokyo", "Europe/London", "America/New_York")
BOT = Bot.checked({"rules": [{"long": "close > sma_10"}], "max_bars": 4, "size": "25%"})


def stamps(dates, zone="UTC", at="0h"):
    return (dates + pd.Timedelta(at)).tz_localize(zone).tz_convert(None).to_numpy("datetime64[us]")


def read_at(time):
    table = replace(related_markets(0, 1, len(time))[0], time=time).to_arrow()
    return read_bars(table)


def steps(*markets):
    starts = step_starts(list(map(read_at, markets)), np.unique(np.concatenate(markets)))
    return [steps_of(starts, own).tolist() for own in markets]


def in_zones(zones):
    pairs = zip(related_markets(0, len(zones), len(DATES)), zones, strict=True)
    moved = (replace(bars, time=stamps(DATES, zone)) for bars, zone in pairs)
    return [Market(replace(bars, day=read_at(bars.time).day)) for bars in moved]


@pytest.mark.parametrize("dates", [DATES, pd.date_range("2023-01-01", periods=300)])
def test_daily_bars_are_matched_by_their_own_dates(dates):
    assert steps(*(stamps(dates, zone) for zone in ZONES)) == [list(range(300))] * len(ZONES)


def test_a_holiday_of_the_earliest_market_shifts_no_other():
    tokyo, new_york = np.delete(stamps(DATES, ZONES[1]), 7), stamps(DATES, ZONES[3])
    assert steps(tokyo, new_york) == [[*range(7), *range(8, 300)], list(range(300))]


@pytest.mark.parametrize("at", ["9h30min", "16h"])
def test_a_bar_stamped_within_its_session_keeps_its_date(at):
    every_day = pd.date_range(DATES[0], DATES[-1])
    stock, _ = steps(stamps(DATES, "America/New_York", at), stamps(every_day))
    assert every_day[stock].equals(DATES)


@pytest.mark.parametrize("length", ["W-MON", "MS"])
def test_weeks_and_months_are_matched_too(length):
    dates = pd.date_range("2020-01-01", periods=40, freq=length)
    assert steps(stamps(dates, ZONES[1]), stamps(dates, ZONES[3])) == [list(range(40))] * 2


@pytest.mark.parametrize("offset", ["1h", "-1h", "2h", "-3s"])
def test_intraday_bars_share_a_step_with_those_that_they_overlap_most(offset):
    hours = pd.date_range("2023-01-02", periods=50, freq="4h")
    assert steps(stamps(hours), stamps(hours, at=offset)) == [list(range(50))] * 2


def test_no_market_has_two_bars_in_a_step():
    gaps = np.random.default_rng(0).integers(1, 600, (3, 200)).astype("timedelta64[s]")
    for own in steps(*(np.datetime64("2023-01-02", "us") + gaps.cumsum(axis=1))):
        assert (np.diff(own) > 0).all()


@pytest.mark.parametrize("name", ["search", "holdout"])
def test_different_midnights_give_the_figures_of_plain_dates(name):
    settings = BotJobSettings.checked({"bars_per_year": 260, "min_trades": 0})
    apart, plain = (
        settings.split(Universe.of(*in_zones(zones))).window(name) for zones in (ZONES, ["UTC"] * 4)
    )
    assert len(apart) == len(plain) == {"search": 240, "holdout": 60}[name]
    for replay in (
        lambda window: next(replay_each([BOT], window, settings)),
        lambda window: replay_bot(BOT, window, settings.replace(max_open=4)),
    ):
        ours, expected = replay(apart), replay(plain)
        assert ours.buy_and_hold == expected.buy_and_hold
        assert ours.account["sharpe_ratio"] == pytest.approx(
            expected.account["sharpe_ratio"], rel=0.01
        )


def test_the_holdout_starts_at_its_timestamp_even_within_a_step():
    """Stored runs' bots were searched on these very bars."""
    settings, markets = BotJobSettings.checked({"holdout": "20.2%"}), in_zones(ZONES)
    windows = settings.split(Universe.of(*markets))
    start = np.unique([market.bars.time for market in markets])[-242]
    before = [int(np.sum(market.bars.time < start)) for market in markets]
    assert sorted(before) == [239, 239, 240, 240]
    assert [len(each) for each in windows.search.members] == before
    assert [len(each) for each in windows.holdout.members] == [300 - count for count in before]
    assert settings.split(windows.whole).whole is windows.whole


def test_a_shuffle_moves_the_bars_of_one_date_together():
    apart, plain = (Universe.of(*in_zones(zones)).shuffled([1]) for zones in (ZONES, ["UTC"] * 4))
    assert apart.bars.close.tolist() == plain.bars.close.tolist()


def test_a_portfolio_across_midnights_has_one_step_a_day():
    settings = BotJobSettings.checked({"holdout": "0%"})
    search, _ = SharedDates.of([settings.split(Universe.of(market)) for market in in_zones(ZONES)])
    assert search.bars_a_year == pytest.approx(261, abs=2)
