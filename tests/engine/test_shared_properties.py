"""One account against the plain simulator, on random baskets and bots."""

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
