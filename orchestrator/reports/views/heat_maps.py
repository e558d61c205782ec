"""A grid's fitness around its best combination."""

from orchestrator.bots.placeholders import describe_value
from orchestrator.figures import Metric, figure, percent, score
from orchestrator.reports.blocks import HeatMap, HeatMaps, Scale, Section, Text
from orchestrator.runs.results import FitnessMap, FitnessMaps

_BREAK_EVEN = {"profit_factor": 1.0}


def heat_map_section(document: FitnessMaps, ranked_by: Metric) -> Section:
    even = _BREAK_EVEN.get(document["score"], 0.0)
    known = [it for each in document["maps"] for row in each["z"] for it in row if it is not None]

    def write(value: float) -> str:
        if ranked_by.is_unbounded(value):
            return ranked_by.text(value)
        if ranked_by.is_share:
            return percent(value, digits=ranked_by.digits or 1)
        return figure(value) if ranked_by.unit == "number" else score(float(f"{value:.3g}"))

    bounded = [even, *(it for it in known if not ranked_by.is_unbounded(it))]
    scale = Scale(min(bounded), even, max(bounded), write)
    maps = [_heat_map(each, scale, max(known, default=None)) for each in document["maps"]]
    text = (
        f"The {ranked_by.name} in the search, around the best combination, which is outlined. An "
        "empty cell did not qualify. A broad patch of blue is more believable than one deep cell "
        "among pale ones."
    )
    return Section("Parameters", [Text(text), HeatMaps(maps)])


def _heat_map(stored: FitnessMap, scale: Scale, best: float | None) -> HeatMap:
    fixed = ", ".join(f"{name} {describe_value(value)}" for name, value in stored["fixed"].items())
    return HeatMap(
        stored["y_values"] or [""],
        stored["x_values"],
        stored["z"],
        scale,
        down=stored["y"] or "",
        across=stored["x"],
        caption=fixed and f"Held at the best: {fixed}.",
        best=best,
    )
