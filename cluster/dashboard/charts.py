"""The page's charts. Each draws itself once, and then only replaces its data."""

from itertools import pairwise
from typing import Any

from bokeh.models import (
    BasicTickFormatter,
    ColumnDataSource,
    NumeralTickFormatter,
    PlainText,
    TapTool,
)
from bokeh.models.annotations import Title
from bokeh.plotting import figure

from orchestrator.cluster.detail_view import DetailView, Trace
from orchestrator.cluster.job_state import JobState
from orchestrator.cluster.workload import Plan
from orchestrator.figures import Metric, metric

BLUE, RED = "#2f6fb3", "#b5443a"
MOST_LABELS = 24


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
        self._title: Any = PlainText(text="")  # A plain string may be read as TeX.
        self.plot.title = Title(text=self._title)
        self.plot.xgrid.visible = False
        self.plot.axis.axis_label_text_font_style = "normal"
        self.plot.axis.minor_tick_line_color = None

    def _replace(self, title: str, **columns: list[Any]) -> None:
        self._title.text = title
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

    def show(self, job_state: JobState) -> None:
        metric = job_state.plan.score_metric
        points = [it for it in job_state.history if metric.bounded(it[1]) is not None]
        points += [(job_state.seconds, score) for _, score in points[-1:]]
        self._measure_in(self.plot.yaxis, metric)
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
        self._measure_in(self.plot.xaxis, metric := plan.score_metric)
        self._replace(
            f"{plan.unit.capitalize()} by {metric.name}",
            span=[" to ".join(map(metric.text, edges)) for edges, _ in bins],
            left=[edges[0] for edges, _ in bins],
            right=[edges[1] for edges, _ in bins],
            count=[float(count) for _, count in bins],
        )


class Growth(LiveChart):
    def __init__(self) -> None:
        super().__init__("time", "gain", x_axis_type="datetime", frame_align=False)
        self.plot.xaxis.ticker.desired_num_ticks = 4  # More would touch on a phone.
        self.plot.line("time", "gain", source=self.source, width=1.5, color=BLUE)
        self._measure_in(self.plot.yaxis, metric("total_return"))

    def show(self, curve: Trace) -> None:
        milliseconds = curve.times.astype("datetime64[ms]").astype(float)
        self._replace(curve.title, time=milliseconds.tolist(), gain=curve.values.tolist())


class Counts(LiveChart):
    def __init__(self) -> None:
        super().__init__("time", "number", x_axis_type="datetime", frame_align=False)
        self.plot.height = 160
        self.plot.xaxis.ticker.desired_num_ticks = 4
        self.plot.yaxis.ticker.min_interval = 1
        self.plot.varea_step("time", 0, "number", step_mode="after", source=self.source, color=BLUE)
        self._count_upwards("0,0")

    def show(self, counts: Trace) -> None:
        milliseconds = counts.times.astype("datetime64[ms]").astype(float)
        self._replace(counts.title, time=milliseconds.tolist(), number=counts.values.tolist())


class Shares(LiveChart):
    """A tap selects a bar in `source`."""

    def __init__(self) -> None:
        columns = "place", "name", "share", "text", "colour"
        super().__init__(*columns, tooltips="@name: @text")
        bars = self.plot.vbar("place", 0.8, "share", source=self.source, color="colour")
        bars.nonselection_glyph = None
        self.plot.add_tools(TapTool(mode="replace"))
        self._measure_in(self.plot.yaxis, metric("total_return"))
        self.plot.xaxis.major_label_orientation = 1.0

    def show(self, detail_view: DetailView) -> None:
        names, shares = [p.name for p in detail_view.parts], [p.share for p in detail_view.parts]
        places, axis = list(range(len(names))), self.plot.xaxis[0]
        axis.ticker = places[:: -(-len(places) // MOST_LABELS)]
        axis.major_label_overrides = {n: PlainText(text=names[n][:12]) for n in axis.ticker.ticks}
        self._replace(
            detail_view.shares_title,
            place=places,
            name=names,
            share=shares,
            text=[metric("total_return").text(share, 2) for share in shares],
            colour=[BLUE if share > 0 else RED for share in shares],
        )


def _ticks_for(metric: Metric) -> Any:
    if metric.is_share:
        return NumeralTickFormatter(format="0,0.[000]%")
    return BasicTickFormatter(use_scientific=False)
