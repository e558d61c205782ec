"""One account against the plain simulator, on random baskets and bots."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.engine import joined_markets
from tests.engine.agreement import (
    TOLERANCE,
    assert_same_costs,
    assert_same_metrics,
    assert_same_trades,
)
from tests.engine.basket_scenarios import draw_basket


def assert_agrees(replay, simulation):
    for own, member in zip(replay.markets.values(), simulation.members, strict=True):
        assert_same_trades(trades := own.trades, member.trades)
        assert_same_costs(trades, member.trades)
        assert own.results[0].crowded_out.tolist() == member.crowded_out
    floor = TOLERANCE * max(simulation.start, *simulation.equity)
    np.testing.assert_allclose(replay.equity, simulation.equity, TOLERANCE, floor)
    assert_same_metrics(replay.metrics, simulation)
    assert simulation.most_open <= simulation.max_open


def check(scenario):
    simulations = scenario.simulations()
    for bot, replay, simulation in zip(scenario.bots, scenario.replays(), simulations, strict=True):
        try:
            assert_agrees(replay, simulation)
        except AssertionError as error:
            error.add_note(f"{bot}\n{scenario.account}")
            raise
    return simulations


@pytest.mark.parametrize("seed", range(40))
def test_it_agrees_with_the_reference(seed, monkeypatch):
    if seed % 2:  # so that positions, orders and open bars cross from tile to tile
        monkeypatch.setattr(joined_markets, "TILE_BARS", 16)
        monkeypatch.setattr(joined_markets, "TILE_STEPS", 8)
    check(draw_basket(seed))


@pytest.mark.slow
def test_it_agrees_on_many_more_which_reach_the_rare_events():
    events = Counter()
    for seed in range(40, 340):
        for simulation in check(draw_basket(seed)):
            events += simulation.events
    rare = ("lapsed with margin held", "waits for a closed market", "liquidated at its next close")
    assert all(events[name] >= 3 for name in rare), events


def known_by(replay, time, length):
    """What the bars that have closed by then show: the entries, and the signals without a place."""
    known = []
    for window, _, positions, _, crowded_out in replay.results:
        closed = np.searchsorted(window.time + length, time, "right")
        entries = positions[["entry_bar", "side", "entry_price", "quantity"]].tolist()
        known += [
            sorted(it for it in entries if it[0] < closed),
            [*crowded_out[crowded_out < closed]],
        ]
    return known


def cut_at(bars, time, length):
    """Of a bar that is still open only the open is known. A calendar tells when the next opens."""
    closed = np.searchsorted(bars.time + length, time, "right")
    bars = bars[: closed + 1]
    is_known = np.arange(len(bars)) < closed
    prices = {
        it: np.where(is_known, getattr(bars, it), bars.open) for it in ("high", "low", "close")
    }
    return replace(bars, **prices)


@pytest.mark.parametrize("seed", range(30))
def test_nothing_reads_the_future(seed):
    whole = draw_basket(seed, length=200)
    whole.account["cycles"] = "none"
    length, replays = np.timedelta64(whole.minutes, "m"), whole.replays()
    stamps = np.unique(np.concatenate([bars.time for bars in whole.all_bars]))
    for time in np.random.default_rng(seed).choice(stamps[len(stamps) * 2 // 3 :], 3):
        cut = replace(whole, all_bars=[cut_at(bars, time, length) for bars in whole.all_bars])
        for found, expected in zip(cut.replays(), replays, strict=True):
            assert known_by(found, time, length) == known_by(expected, time, length)
