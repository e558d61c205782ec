"""What a backtest's fills may have been spared, and a finalist must be able to pay."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from orchestrator.data.bars import Floats
from orchestrator.engine.replay import Replay
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.kernels.trading.structures import AT_CLOSE, LIQUIDATION, STOP, TARGET
from orchestrator.statistics.spreads import revealed_spread
from orchestrator.statistics.ticks import costly_ticks
from orchestrator.statistics.verdict_json import STRESSES, Stress

StressCosts = Mapping[Stress, Floats]  # what each takes from the returns of each period


class Friction(NamedTuple):
    """What one market's prices show, as shares of them; 0 unless it is more than the costs."""

    ticks: Floats  # for each row
    spread: float
    unpaid_spread: float  # the part of it that neither the backtest nor a tick pays

    @classmethod
    def of(cls, ticks: Floats, spread: float, fill_cost: float, paid_spread: float = 0.0) -> Self:
        unpaid = spread - paid_spread - float(ticks.mean())
        return (
            cls(ticks, spread, unpaid)
            if spread > 2 * fill_cost and unpaid > 0
            else cls(ticks, 0, 0)
        )


def friction_in(window: Window, settings: BacktestSettings) -> Friction:
    bars, whole, instrument = window.bars, window.series.bars, settings.instrument(window.bars)
    cost = instrument.cost_of_a_fill(bars)
    return Friction.of(
        costly_ticks(np.column_stack([bars.open, bars.high, bars.low, bars.close]), cost),
        revealed_spread(whole.high, whole.low, whole.close, slice(window.first, None)),
        cost,
        instrument.spread_rate + float(np.mean(instrument.spread_points(bars) / bars.close)),
    )


def stress_costs(replay: Replay, frictions: Sequence[Friction]) -> StressCosts:
    """`frictions` are by market."""
    window = replay.window
    costs = {stress: np.zeros(len(window)) for stress in STRESSES}
    for member, market, friction in zip(
        window.members, replay.weighted_markets(), frictions, strict=True
    ):
        positions, count = market.replay.positions, len(member)
        entered, left = (
            np.bincount(positions[bar], positions["quantity"], count) * member.bars.close
            for bar in ("entry_bar", "exit_bar")
        )
        money: StressCosts = {
            "tick": entered * friction.ticks,
            "spread": (entered + left) * friction.unpaid_spread / 2,
            "fills": _gained_at_levels(market.replay),
        }
        for stress, own in money.items():
            if own.any():
                costs[stress][window.steps(member)] += market.weight * market.over_equity(own)
    return costs


def _gained_at_levels(replay: Replay) -> Floats:
    """The money by which each bar's orders at a level did better than at its close.

    That a level was reached is known by the close, so a fill there gains nothing from how prices
    moved within the bar. An order that the open triggered counts too, as that print may be a stray.
    """
    positions, bars, order = replay.positions, replay.window.bars, replay.bot.entry
    side, reason = positions["side"], positions["reason"]
    units = side * positions["quantity"]
    slippage = side * replay.settings.instrument(bars).slippage.value
    at_level = np.isin(reason, (STOP, TARGET, LIQUIDATION)) & (positions["phase"] != AT_CLOSE)
    at_close = bars.close[positions["exit_bar"]] * (1 - slippage * (reason == STOP))
    gains = units * (positions["exit_price"] - at_close) * at_level
    money = np.bincount(positions["exit_bar"], gains, len(bars))
    if order is not None:
        at_close = bars.close[positions["entry_bar"]] * (1 + slippage * (order.order == "stop"))
        gains = units * (at_close - positions["entry_price"])
        money = money + np.bincount(positions["entry_bar"], gains, len(bars))
    return np.asarray(money, float)
