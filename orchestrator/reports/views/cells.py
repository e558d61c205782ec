"""Figures as the cells and columns of tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator import figures
from orchestrator.data.timeframes import format_times
from orchestrator.reports.blocks import Cell, Column, Tone

Metrics = Mapping[str, Any]

HOLDING = "Buy & hold"


def words(heading: str, cells: Iterable[object], footer: str = "", spare: int = 0) -> Column:
    return Column(heading, list(map(str, cells)), footer=footer, is_words=True, spare=spare)


def metric_columns(
    rows: Sequence[Metrics | None],
    keys: Iterable[str] = figures.BOT_FIGURES,
    group: str = "",
    footer: Metrics | None = None,
    spare: int = 0,
) -> list[Column]:
    return [
        Column(
            figures.metric(key).heading,
            [metric_cell(row, key) for row in rows],
            group,
            footer=metric_cell(footer, key) if footer else "",
            is_low_better=key == "max_drawdown",
            spare=spare,
        )
        for key in keys
    ]


def metric_rows(windows: Mapping[str, Metrics], keys: Sequence[str]) -> list[Column]:
    """A row for each figure, and a column for each window."""
    return [
        words("", (figures.metric(key).title for key in keys)),
        *(Column(name, [metric_cell(it, key) for key in keys]) for name, it in windows.items()),
    ]


def metric_cell(metrics: Metrics | None, key: str) -> str | Cell:
    """Blank where the figure does not apply, as the trades of buy-and-hold."""
    if metrics is None:
        return Cell(figures.MISSING)
    if not figures.has_figure(metrics, key):
        return ""
    return value_cell(figures.metric(key), figures.figure_in(metrics, key))


def value_cell(metric: figures.Metric, value: float | None) -> Cell:
    """A return has the colour of its sign."""
    return Cell(metric.text(value), _tone(value) if metric.unit == "return" else "")


def number(value: float | None) -> Cell:
    return Cell(figures.figure(value))


def percent(share: float | None, digits: int = 1) -> Cell:
    return Cell(figures.percent(share, digits=digits))


def gain(share: float | None, digits: int = 1) -> Cell:
    """A return, with its sign and in the colour of its sign."""
    return Cell(figures.percent(share, True, digits), _tone(share))


def profit(amount: float) -> Cell:
    return Cell(figures.figure(amount), _tone(amount))


def price(value: float | None) -> Cell:
    return Cell(figures.MISSING if value is None else figures.price(value))


def quantity(units: float | None) -> Cell:
    """With enough digits to order it by."""
    if units is None:
        return Cell(figures.MISSING)
    return Cell(f"{units:z,.0f}" if abs(units) >= 1e6 else f"{units:z,.7g}")


def time_texts(written: Iterable[str]) -> list[str]:
    """Of times as JSON has them: ISO 8601, in UTC."""
    return format_times(np.array([it.removesuffix("+00:00") for it in written], "datetime64[us]"))


def _tone(value: float | None) -> Tone:
    return "" if not value else "gain" if value > 0 else "loss"
