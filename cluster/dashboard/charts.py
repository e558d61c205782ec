"""The page's charts. Each draws itself once, and then only replaces its data."""

import math
from itertools import pairwise
from typing import Any

from bokeh.models import BasicTickFormatter, ColumnDataSource, FactorRange, NumeralTickFormatter
from bokeh.plotting import figure

from orchestrator.cluster.tally import Tally
from orchestrator.cluster.workload import PARTS, Plan
from orchestrator.figures import Metric

BLUE, PALE = "#2f6fb3", "#b5cde8"
MOST_LABELS = 16


class LiveChart:
    def __init__(self, *columns: str, **settings: Any) -> None:
        self.source = ColumnDataSource({column: [] for column in columns})
        self.plot: Any = figure(
            height=250,
            min_width=300,
            sizing_mode="stretch_width",
            toolbar_location=None,
            tools="",
            **settings,
        )
        self._metric: Metric | None = None
        self.plot.xgrid.visible = False
        self.plot.axis.axis_label_text_font_style = "normal"
        self.plot.axis.minor_tick_line_color = None

    def _replace(self, title: str, **columns: list[Any]) -> None:
        self.plot.title.text = title
        if columns != self.source.data:
            self.source.data = dict(columns)

    def _measure_in(self, axis: Any, metric: Metric) -> None:
        if metric != self._metric:
            self._metric, axis.formatter = metric, _ticks_for(metric)

    def _count_upwards(self, number_format: str) -> None:
        self.plot.y_range.start = 0
        self.plot.yaxis.formatter = NumeralTickFormatter(format=number_format)


class BestScore(LiveChart):
    def __init__(self) -> None:
        super().__init__("seconds", "score", x_axis_label="seconds")
        self.plot.step("seconds", "score", source=self.source, mode="after", width=2, color=BLUE)
        self.plot.x_range.start = 0
        self.plot.xaxis.formatter = BasicTickFormatter(use_scientific=False)

    def show(self, tally: Tally) -> None:
        points = [point for point in tally.history if math.isfinite(point[1])]
        points += [(tally.seconds, score) for _, score in points[-1:]]
        self._measure_in(self.plot.yaxis, metric := tally.plan.metric(tally.plan.score_name))
        self._replace(
            f"Best {metric.name} over time",
            seconds=[seconds for seconds, _ in points],
            score=[score for _, score in points],
        )


class Histogram(LiveChart):
    def __init__(self) -> None:
        super().__init__("left", "right", "count", "span", tooltips="@span: @count{0,0}")
        self.plot.quad("left", "right", "count", 0, source=self.source, color=BLUE, line_width=0)
        self._count_upwards("0.[0]a")

    def show(self, plan: Plan, counts: list[int]) -> None:
        bins = list(zip(pairwise(plan.histogram_edges), counts, strict=False))
        filled = [place for place, (_, count) in enumerate(bins) if count]
        bins = bins[filled[0] : filled[-1] + 1] if filled else []
        self._measure_in(self.plot.xaxis, metric := plan.metric(plan.score_name))
        self._replace(
            f"{plan.unit.capitalize()} by {metric.name}",
            span=[" to ".join(map(metric.text, edges)) for edges, _ in bins],
            left=[edges[0] for edges, _ in bins],
            right=[edges[1] for edges, _ in bins],
            count=[float(count) for _, count in bins],
        )


class Parts(LiveChart):
    """Those of the best row, from the highest to the lowest."""

    def __init__(self) -> None:
        tooltips = "@name: @share{+0.0%}"
        super().__init__("name", "share", "colour", x_range=FactorRange(), tooltips=tooltips)
        self.plot.vbar("name", 0.8, "share", source=self.source, color="colour")
        self.plot.yaxis.formatter = NumeralTickFormatter(format="0.[0]%")
        self.plot.xaxis.major_label_orientation = 1.0

    def show(self, plan: Plan, top: Any) -> None:
        self.plot.visible = bool(plan.parts and len(top) and not plan.is_validation)
        if self.plot.visible:
            pairs = sorted(zip(top[PARTS][0].tolist(), plan.parts, strict=True), reverse=True)
            shares, names = map(list, zip(*pairs, strict=True))
            self.plot.x_range.factors = names
            self.plot.xaxis.visible = len(names) <= 4 * MOST_LABELS
            gains = f"{sum(share > 0 for share in shares):,} of {len(shares):,} gained"
            colours = [BLUE if share > 0 else PALE for share in shares]
            self._replace(f"{plan.parts_title}: {gains}", name=names, share=shares, colour=colours)


def _ticks_for(metric: Metric) -> Any:
    if metric.is_share:
        return NumeralTickFormatter(format="0,0.[000]%")
    return BasicTickFormatter(use_scientific=False)
