"""Figures as a page prints them: those of `figures`, with typographic signs and colours."""

from collections.abc import Iterable, Mapping
from typing import Any

from orchestrator import figures
from orchestrator.data.bars import Bars
from orchestrator.jobs.backtests.assumptions import describe_market
from orchestrator.reports.blocks import Cell, Tone

FIGURES = figures.headings()
MISSING = "\N{EN DASH}"


def metric_cell(key: str, value: float | None) -> str | Cell:
    """A return has the colour of its sign."""
    metric = figures.metric(key)
    text = _typeset(metric.text(value))
    return Cell(text, _tone(value)) if metric.unit == "return" else text


def number(value: float | None, digits: int = 2) -> str:
    return _typeset(figures.figure(value, digits))


def percent(share: float | None, digits: int = 1, signed: bool = False) -> str:
    return _typeset(figures.percent(share, signed, digits))


def gain(share: float | None, digits: int = 1) -> Cell:
    """A return, with its sign and in the colour of its sign."""
    return Cell(percent(share, digits, signed=True), _tone(share))


def profit(amount: float) -> Cell:
    return Cell(number(amount), _tone(amount))


def score(value: float | None) -> str:
    """A fitness, whose size depends on the objective."""
    return _typeset(figures.score(value))


def figure_cells(
    metrics: Mapping[str, Any] | None, keys: Iterable[str] = figures.BOT_FIGURES
) -> list[str | Cell]:
    """The cells under `FIGURES`. Holding the market makes no trades."""
    if metrics is None:
        return [MISSING for _ in keys]
    return [
        metric_cell(key, metrics.get(key)) if key in metrics or key != "total_trades" else ""
        for key in keys
    ]


def describe_period(bars: Bars) -> str:
    """The market without its name, which stands in a page's title."""
    return describe_market(bars).removeprefix(bars.symbol).partition(", ")[2]


def _typeset(text: str) -> str:
    return MISSING if text == figures.MISSING else text.replace("-", "\N{MINUS SIGN}")


def _tone(value: float | None) -> Tone:
    return "" if not value else "gain" if value > 0 else "loss"
