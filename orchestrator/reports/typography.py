"""Figures as a page prints them: the terminal's digits, with typographic signs."""

from collections.abc import Mapping
from typing import Any

from orchestrator import units
from orchestrator.data.bars import Bars
from orchestrator.jobs.backtests.assumptions import describe_market
from orchestrator.reports.blocks import Cell, Tone

_OBJECTIVES = {
    "sharpe_ratio": "Sharpe ratio",
    "total_return": "return",
    "sum_return": "sum of returns",
    "t_statistic": "t-statistic",
    "weighted": "weighted score",
}
FIGURES = ("Sharpe", "Return", "Drawdown", "Trades")
MISSING = "\N{EN DASH}"


def number(value: float | None, digits: int = 2) -> str:
    return _typeset(units.figure(value, digits))


def percent(share: float | None, digits: int = 1, signed: bool = False) -> str:
    return _typeset(units.percent(share, signed, digits))


def gain(share: float | None, digits: int = 1) -> Cell:
    """A return, with its sign and in the colour of its sign."""
    return Cell(percent(share, digits, signed=True), _tone(share))


def profit(amount: float) -> Cell:
    return Cell(number(amount), _tone(amount))


def price(value: float) -> str:
    return f"{value:#,.7g}".rstrip(".")


def score(value: float | None) -> str:
    """A fitness, whose size depends on the objective."""
    return MISSING if value is None else _typeset(f"{value:.4g}")


def figure_cells(metrics: Mapping[str, Any] | None) -> list[str | Cell]:
    """The cells under `FIGURES`. Holding the market makes no trades."""
    if metrics is None:
        return [MISSING] * len(FIGURES)
    return [
        number(metrics.get("sharpe_ratio")),
        gain(metrics["total_return"]),
        percent(metrics.get("max_drawdown")),
        f"{metrics['total_trades']:,}" if "total_trades" in metrics else "",
    ]


def describe_period(bars: Bars) -> str:
    """The market without its name, which stands in a page's title."""
    return describe_market(bars).removeprefix(bars.symbol).partition(", ")[2]


def objective_name(objective: str) -> str:
    return _OBJECTIVES.get(objective, objective.replace("_", " "))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def _typeset(text: str) -> str:
    return MISSING if text == "-" else text.replace("-", "\N{MINUS SIGN}")


def _tone(value: float | None) -> Tone:
    return "" if not value else "gain" if value > 0 else "loss"
