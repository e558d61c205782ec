"""A grid's fitness around its best combination."""

from typing import Any

import numpy as np

from orchestrator.bots.placeholders import describe_value
from orchestrator.data.bars import Floats
from orchestrator.figures import metric
from orchestrator.reports.blocks import Columns, Section, Text
from orchestrator.reports.charts import Axis, Chart, Layer, Tip, Unit
from orchestrator.reports.sections.population import score_axis
from orchestrator.reports.typography import percent, score

_BREAK_EVEN = {"profit_factor": 1.0}
_MOST_LABELLED_COLUMNS = 8
_MOST_LABELLED_ROWS = 16


def heat_map_section(document: dict[str, Any]) -> Section:
    objective = document["score"]
    even = _BREAK_EVEN.get(objective, 0.0)
    grids = [np.array(heat_map["z"], float) for heat_map in document["maps"]]
    # One scale for all maps, set by the best cell: one dire corner would wash out the rest.
    sizes = np.nan_to_num(np.concatenate([grid.ravel() for grid in grids]) - even)
    reach = sizes.max() if sizes.max() > 0 else -sizes.min() or 1.0
    unit = score_axis(objective).unit
    charts = [
        _chart(heat_map, grid, np.clip((grid - even) / reach, -1, 1), unit)
        for heat_map, grid in zip(document["maps"], grids, strict=True)
    ]
    text = (
        f"The {metric(objective).name} in the search, around the best combination. Blue is "
        f"above {even:g} and red is under it, the deeper the further; an empty cell did not "
        "qualify. A broad patch of blue is more believable than one deep cell among pale ones."
    )
    return Section("Parameters", [Text(text), Columns([[chart] for chart in charts])])


def _chart(heat_map: dict[str, Any], scores: Floats, shades: Floats, unit: Unit) -> Chart:
    rows, columns = np.indices(scores.shape)
    x = Axis(heat_map["x"], names=heat_map["x_values"])
    y = Axis(heat_map["y"] or "", names=heat_map["y_values"] or [""])
    cells: dict[str, Any] = {
        "x": columns.ravel(),
        "y": rows.ravel(),
        "score": scores.ravel(),
        "shade": shades.ravel(),
    }
    if len(x.names) <= _MOST_LABELLED_COLUMNS and len(y.names) <= _MOST_LABELLED_ROWS:
        cells["label"] = ["" if np.isnan(value) else _label(value, unit) for value in scores.flat]
    tips = [Tip(axis.title, name, names=axis.names) for name, axis in {"x": x, "y": y}.items()]
    tips = [*(tip for tip in tips if tip.label), Tip("Fitness", "score", unit)]
    known = scores[~np.isnan(scores)]
    caption = (
        f"From {_label(known.min(), unit)} to {_label(known.max(), unit)}." if len(known) else ""
    )
    if fixed := [f"{name} {describe_value(value)}" for name, value in heat_map["fixed"].items()]:
        caption += f" Held at the best: {', '.join(fixed)}."
    height = 280 if heat_map["y"] else 90
    return Chart("", caption, x, y, [Layer("cells", "accent", cells, tips=tips)], height)


def _label(value: float, unit: Unit) -> str:
    return score(float(f"{value:.3g}")) if unit == "number" else percent(value)
