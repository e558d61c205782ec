"""Returns by period, against a walk over each trade's prices."""

import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.engine.joined_markets import Layout
from orchestrator.engine.period_returns import PricePath, Trades, period_starts, return_unit
from orchestrator.engine.replayer import replay_bot
from orchestrator.engine.settings import BacktestSettings
from orchestrator.kernels.trading.structures import AT_OPEN, LIMIT_ORDER
from tests.markets import uneven_markets, universe_of

BOT = {
    "rules": [{"long": "rsi_7 > 55", "short": "rsi_7 < 45"}],
    "take_profit": "2atr",
    "stop_loss": "1atr",
    "max_bars": 12,
}
PULLBACK = {"order": "limit", "long": "close - 0.2 * atr_14", "short": "close + 0.2 * atr_14"}


def walked(replay):
    """Each period's gain, and what the drift gave, for a stake of 1 in every trade."""
    window = replay.window
    starts, gains, drift = window.time[period_starts(window)], np.zeros(64), 0.0
    for member, _, positions, *_ in replay.results:
        prices = [price for bar in zip(member.bars.open, member.bars.close) for price in bar]  # noqa: B905
        moves = np.append(0, np.diff(prices) / prices[:-1])
        for trade in positions:
            entry = 2 * trade["entry_bar"] + (replay.bot.entry is not None)
            for point in range(entry + 1, 2 * trade["exit_bar"] + 1 + (trade["phase"] != AT_OPEN)):
                period = np.sum(starts <= member.time[point // 2]) - 1
                gains[period] += trade["side"] * moves[point]
                drift += trade["side"] * moves.mean()
    return gains, drift


@pytest.mark.parametrize("fields", [{}, {"entry": PULLBACK}, {"max_positions": 3}])
def test_markets_of_any_span_add_up_in_the_periods_of_their_timeline(fields):
    settings = BacktestSettings.checked({"max_open": 4, "fee": "0.1%", "slippage": "0.05%"})
    window = universe_of(*uneven_markets(500)).searched(settings)
    replay = replay_bot(Bot.checked(BOT | fields), window, settings)
    starts, positions = Layout(window).starts, replay.positions.copy()
    for name in ("entry_bar", "exit_bar"):
        positions[name] += np.repeat(starts, [len(each.positions) for each in replay.results])
    unit, kinds = return_unit(window), np.array([0, LIMIT_ORDER * ("entry" in fields)])
    path = PricePath(window, window.members, starts, [0.0005] * len(starts), unit)
    idle, found = unit * path.returns(Trades(positions, np.array([0, len(positions)]), kinds))

    gains, drift = walked(replay)
    costs = sum(
        (it["fees"] + it["funding"] + it["cost_slippage"]) / (it["quantity"] * it["entry_price"])
        for it in replay.trades
    )
    assert len(positions) > 100 and not idle.any()
    assert found[:-2] == pytest.approx(gains, abs=0.005 * gains.std())
    assert found[-2:] == pytest.approx([drift, costs], rel=0.01, abs=30 * unit)
