import json
from collections import Counter

import numpy as np
import pytest

from orchestrator.api.device_jobs import EVERY_FIELD
from orchestrator.bots.description import describe_bot
from orchestrator.bots.encoding import encode_bots
from orchestrator.bots.space import SearchSpace
from orchestrator.bots.space_settings import SpaceSettings
from orchestrator.data.demo import synthetic_market
from orchestrator.features.series import Series
from orchestrator.kernels.device import CPU
from orchestrator.searches.breeder import SpaceSource
from orchestrator.searches.settings import EvolutionSettings
from tests.markets import map_prices, with_columns

BARS = synthetic_market(0, 2000)


def space_of(written, bars=BARS):
    return SearchSpace.resolve(SpaceSettings.checked(written), Series(bars))[0]


def draw(space, first=0, count=1500):
    breeder = SpaceSource(space, 0, EvolutionSettings()).prepare(CPU)
    genomes = breeder.genomes(np.arange(first, first + count), None)
    return list(map(space.bot, genomes)), breeder.make(None, first, count, None)


@pytest.mark.parametrize("first", [0, 10**12 - 1500])
def test_the_kernel_makes_exactly_the_bot_that_is_printed(first):
    space = SearchSpace.from_json(json.loads(json.dumps(space_of(EVERY_FIELD).to_json())))
    bots, records = draw(space, first)
    written = encode_bots([bot.replace() for bot in bots], space.conditions)
    for name in records.dtype.names:
        np.testing.assert_array_equal(records[name], written[name], name)
    assert len({bot.model_dump_json() for bot in bots}) == len(bots)


def test_default_bots_are_readable_and_varied():
    bots, _ = draw(space_of({}))
    assert {len(bot.rules) for bot in bots} == {bot.min_votes for bot in bots} == {*range(1, 9)}
    assert {bot.stop_loss.unit for bot in bots} == {"%", "atr"}
    assert {(bot.max_positions, bot.trailing, bot.sizing) for bot in bots} == {
        (1, False, ("fixed_percent",))
    }
    assert {(bot.leverage, str(bot.size)) for bot in bots} == {(1, "100%")}
    assert all(len(set(bot.rules)) == len(bot.rules) for bot in bots)


def test_each_field_can_be_bounded():
    bounds = {
        "indicators": ["rsi_9", "score"],
        "rules": {"min": 1, "max": 3},
        "min_votes": 2,
        "sides": "short",
        "take_profit": {"min": "1%", "max": "3%"},
        "stop_loss": ["none", {"from": "1atr", "to": "2atr", "step": "0.1atr"}],
        "leverage": {"min": 2, "max": 4},
        "sizing": ["kelly", "martingale", "progressive"],
        "sizing_rules": 2,
    }
    bots, _ = draw(space_of(bounds, with_columns(BARS, score=np.sin(np.arange(2000)))))
    assert {(len(bot.rules), bot.min_votes) for bot in bots} == {(2, 2), (3, 2)}
    assert {rule.long for bot in bots for rule in bot.rules} == {None}
    assert {c.left for bot in bots for c in bot.conditions} == {"rsi_9", "score"}
    targets = [bot.take_profit.number for bot in bots]
    assert (min(targets), max(targets)) == (1, 3)
    stops = Counter(str(bot.stop_loss) for bot in bots)
    assert len(stops) == 12 and "1.3atr" in stops and 650 < stops["None"] < 850
    assert {bot.leverage for bot in bots} == {2, 3, 4}
    assert len({bot.sizing for bot in bots if len(bot.sizing) == 2}) == 3


def test_default_distances_follow_the_markets_volatility():
    def widest(bars):
        return float(space_of({}, bars).choices["stop_loss"][-1].removesuffix("%"))

    calm = map_prices(BARS, lambda prices: prices**0.02)
    assert widest(calm) == pytest.approx(widest(BARS) / 50, rel=0.1)


def test_a_bot_in_plain_words():
    rules = [{"long": "`a < b` > 1", "short": "x crosses_below y"}, {"long": "rsi_14 <= 30"}]
    bot = draw(space_of({}), count=1)[0][0].replace(
        rules=rules, min_votes=1, take_profit="2%", stop_loss="1.5atr", trailing=True, max_bars=5
    )
    assert describe_bot(bot.replace(leverage=3, size="10%", warm_up_bars=0).written()) == [
        "Buy when any of these holds:",
        "  `a < b` is above 1",
        "  rsi_14 is at or below 30",
        "But not when x crosses below y.",
        "Sell short when x crosses below y.",
        "But not when any of these holds:",
        "  `a < b` is above 1",
        "  rsi_14 is at or below 30",
        "Leave at a target of 2%, at a trailing stop of 1.5 ATR or after 5 bars.",
        "Put up 10% of the balance at 3x leverage, one position at a time.",
    ]
