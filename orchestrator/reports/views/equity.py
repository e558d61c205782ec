"""Equity and drawdown over time, for a bot, a portfolio or a walk-forward test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.data.bars import Floats
from orchestrator.engine.performance import continued, drawdowns, market_growth
from orchestrator.engine.replay import Replay
from orchestrator.reports.charts import TIME, WHEN, Axis, Chart, Layer, Tip, Unit
from orchestrator.reports.curves import milliseconds, thinned, thinning_note
from orchestrator.statistics.verdict_json import Curve

STORED_THINNED = "A long curve is thinned, keeping its highs and lows."
_POINTS = 6000
_LOGARITHMIC_FROM = 8  # the highest value over the lowest


class WindowCurves(NamedTuple):
    """One window. Its curves are multiples of their own start."""

    times: Times
    growth: Floats
    drawdown: Floats
    market: Floats
    held_out: bool

    @classmethod
    def replayed(cls, replay: Replay, held_out: bool) -> "WindowCurves":
        bars, growth = replay.window.bars, replay.equity / replay.settings.balance
        return cls(bars.time, growth, drawdowns(growth), market_growth(bars), held_out)

    @classmethod
    def stored(cls, curve: Curve, balance: float, held_out: bool = False) -> "WindowCurves":
        growth, market = np.array([curve["equity"], curve["buy_and_hold"]], float) / balance
        times = np.array(curve["time"], "datetime64[ms]")
        return cls(times, growth, np.array(curve["drawdown"], float), market, held_out)


def holdout_shade(times: Times, label: str = "Holdout") -> Layer:
    first, last = milliseconds(times[[0, -1]])
    return Layer("shade", "holdout", {"x": [first], "stop": [last]}, label)


def growth_charts(
    windows: Sequence[WindowCurves],
    name: str,
    balance: float,
    caption: str,
    link: str,
    points: int = _POINTS,
) -> list[Chart]:
    times = np.concatenate([window.times for window in windows])
    shades = [holdout_shade(window.times) for window in windows if window.held_out]
    own, market = (
        thinned(times, balance * np.concatenate(continued(curves)), points)
        for curves in ([it.growth for it in windows], [it.market for it in windows])
    )
    unit: Unit = "money" if balance >= 100 else "number"
    lines = [
        Layer("line", "grey", market, "Buy and hold, without costs", is_benchmark=True),
        Layer("line", "accent", own, name, [WHEN, Tip("Equity", "y", unit)]),
    ]
    values = np.concatenate([line.columns["y"] for line in lines])
    is_log = bool(0 < values.min() < values.max() / _LOGARITHMIC_FROM)
    caption += " The scale is logarithmic." * is_log + thinning_note(len(times), points)
    caption += " In a zoom, buy and hold starts level with it."
    equity = Chart("Equity", caption, TIME, Axis(log=is_log), [*lines, *shades], 280, link)

    drawdown = thinned(times, -np.concatenate([it.drawdown for it in windows]), points)
    caption = "How far equity stood under its highest value so far"
    caption += ", counted afresh in the holdout." if len(windows) > 1 else "."
    return [equity, drawdown_chart(drawdown, shades, caption, link)]


def drawdown_chart(
    drawdown: dict[str, Floats], shades: Sequence[Layer], caption: str, link: str
) -> Chart:
    layers = [
        Layer("area", "loss", drawdown | {"base": np.zeros(len(drawdown["x"]))}),
        Layer("line", "loss", drawdown, tips=[WHEN, Tip("Under the peak", "y", "percent")]),
        *(replace(shade, label="") for shade in shades),
    ]
    return Chart("Drawdown", caption, TIME, Axis(unit="percent"), layers, 130, link)
