"""Charts as plain data. `assets/charts.js` draws them with BokehJS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

# `sign` is the colour of gain or of loss, by each row's value.
Colour = Literal["accent", "holdout", "grey", "ink", "gain", "loss", "sign"]
Unit = Literal["number", "count", "percent", "return", "price", "money", "time", "text"]
Mark = Literal[
    "line",  # x, y
    "area",  # x, y, base
    "points",  # x, y
    "columns",  # x, y, width
    "bars",  # x, y: columns that lie on their side
    "trades",  # x, y at the entry; exit_x, exit_y, side, profit; trade, which counts them
    "levels",  # y, from x to exit_x
    "vertical",  # a line across the chart at each x
    "horizontal",  # likewise at each y
    "shade",  # the background from x to stop
]


@dataclass(frozen=True)
class Axis:
    title: str = ""
    unit: Unit = "number"
    names: Sequence[str] = ()  # for the positions 0, 1, 2 ...
    log: bool = False
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Tip:
    """A line of a tooltip."""

    label: str
    column: str
    unit: Unit = "number"
    names: Sequence[str] = ()  # for the values 0, 1, 2 ...


@dataclass(frozen=True)
class Layer:
    mark: Mark
    colour: Colour
    columns: Mapping[str, Any]  # numbers or texts, all of one length
    label: str = ""  # in the legend
    tips: Sequence[Tip] = ()
    dashed: bool = False
    is_benchmark: bool = False  # In a zoom, it starts level with the next layer.


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    height: int = 260
    link: str = ""  # charts over time with the same link zoom together
    keys: Sequence[tuple[str, Colour, str]] = ()  # more of the legend

    @property
    def legend(self) -> list[tuple[str, Colour, str]]:
        """The symbol, colour and label of each entry."""
        own = [
            ("dashed" if layer.dashed else layer.mark, layer.colour, layer.label)
            for layer in self.layers
            if layer.label
        ]
        return [*own, *self.keys]


TIME = Axis(unit="time")
WHEN = Tip("UTC", "x", "time")
