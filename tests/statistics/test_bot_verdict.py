"""What the verdict takes from a bot's positions."""

import numpy as np
import pytest

from orchestrator.statistics.bot_verdict import market_parts, net_exposure
from tests.engine.scenarios import replay_one
from tests.markets import written_market

# Each bar opens at the close before it, and the price doubles twice on its way.
RISING = written_market(
    [100, (100, 200, 100, 200), (200, 400, 200, 400), (400, 400, 300, 300)], go=[1, 0, 0, 0]
)


@pytest.mark.parametrize(
    ("size", "shares"), [("100%", [0, 1, 1, 1]), ("50%", [0, 1 / 2, 2 / 3, 4 / 5])]
)
def test_a_position_is_measured_against_the_equity_that_it_has_made(size, shares):
    replay = replay_one(RISING, size=size)
    assert net_exposure(*replay.weighted_markets()) == pytest.approx(shares)
    risks, passive = market_parts(replay)
    assert risks == pytest.approx(replay.returns)
    assert passive == pytest.approx(np.mean(shares) * np.array([0, 1, 1, -0.25]))
