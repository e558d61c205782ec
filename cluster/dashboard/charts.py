"""The page's charts. Each draws itself once, and then only replaces its data."""

from typing import Any

from bokeh.events import MouseMove, Tap
from bokeh.models import (
    BasicTickFormatter,
    ColumnDataSource,
    Node,
    NumeralTickFormatter,
    PlainText,
    TapTool,
)
from bokeh.models.annotations import Label, Title
from bokeh.models.callbacks import CustomJS
from bokeh.plotting import figure

from orchestrator.cluster.detail_view import DetailView, Trace
from orchestrator.cluster.job_state import JobState
from orchestrator.cluster.workload import Plan
from orchestrator.figures import Metric, format_duration, metric

BLUE, RED, GREY = "#2f6fb3", "#b5443a", "#98a1ac"
MOST_LABELS = 16  # More would touch on a phone.
# Bokeh's tooltips need a pointer that hovers, which a finger is not.
_SHOW_NEAREST = """
label.pointedAt = cb_obj.x ?? label.pointedAt
const distances = Array.from(source.data[across], (x) => Math.abs(x - label.pointedAt))
label.text = source.data.tip[distances.indexOf(Math.min(...distances))] ?? ""
"""


class LiveChart:
    """The first column runs across. Pointing or tapping shows the nearest row's `tip`."""

    def __init__(self, *columns: str, **settings: Any) -> None:
        self.source = ColumnDataSource({column: [] for column in (*columns, "tip")})
        self.plot: Any = figure(
            height=250,
            min_width=300,
            min_border_right=24,  # for half of the last label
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
        self._add_tips(columns[0])

    def _add_tips(self, across: str) -> None:
        place: dict[str, Any] = {"x": Node.frame.left, "y": Node.frame.top, "anchor": "top_left"}
        look: dict[str, Any] = {"text_font_size": "12px", "background_fill_color": "white"}
        label = Label(text="", x_offset=8, text_color="#222", syncable=False, **place, **look)
        self.plot.add_layout(label)
        named: dict[str, Any] = {"source": self.source, "label": label, "across": across}
        show = CustomJS(args=named, code=_SHOW_NEAREST)
        for event in (MouseMove, Tap):
            self.plot.js_on_event(event, show)
        self.source.js_on_change("data", show)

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
            tip=[f"{format_duration(seconds)}: {metric.text(score)}" for seconds, score in points],
        )


class Histogram(LiveChart):
    def __init__(self) -> None:
        super().__init__("middle", "left", "right", "count")
        self.plot.quad("left", "right", "count", 0, source=self.source, color=BLUE, line_width=0)
        self._count_upwards("0.[0]a")

    def show(self, plan: Plan, counts: list[int]) -> None:
        filled = [place for place, count in enumerate(counts) if count]
        bins = range(filled[0], filled[-1] + 1) if filled else range(0)
        self._measure_in(self.plot.xaxis, metric := plan.score_metric)
        edges, names = plan.histogram_edges, metric.bin_names(plan.histogram_edges)
        has_outliers = counts and (counts[0] or counts[-1])
        self.plot.xaxis.axis_label = "the end bars hold all beyond them" if has_outliers else ""
        self._replace(
            f"{plan.unit.capitalize()} by {metric.name}",
            tip=[f"{names[n]}: {counts[n]:,}" for n in bins],
            middle=[(edges[n] + edges[n + 1]) / 2 for n in bins],
            left=[edges[n] for n in bins],
            right=[edges[n + 1] for n in bins],
            count=[float(counts[n]) for n in bins],
        )


class Growth(LiveChart):
    def __init__(self) -> None:
        super().__init__("time", "gain", x_axis_type="datetime", frame_align=False)
        self.plot.xaxis.ticker.desired_num_ticks = 4  # More would touch on a phone.
        self.plot.line("time", "gain", source=self.source, width=1.5, color=BLUE)
        self._measure_in(self.plot.yaxis, metric("total_return"))

    def show(self, curve: Trace) -> None:
        milliseconds = curve.times.astype("datetime64[ms]").astype(float)
        tips = _tips(curve, metric("total_return"))
        self._replace(curve.title, time=milliseconds.tolist(), gain=curve.values.tolist(), tip=tips)


class Counts(LiveChart):
    def __init__(self) -> None:
        super().__init__("time", "number", x_axis_type="datetime", frame_align=False)
        self.plot.height = 160
        self.plot.xaxis.ticker.desired_num_ticks = 4
        self.plot.yaxis.ticker.min_interval = 1
        # Without data, Bokeh's loop over these steps never ends, and the browser freezes.
        self._area = self.plot.varea_step(
            "time", 0, "number", step_mode="after", source=self.source, color=BLUE, visible=False
        )
        self._count_upwards("0,0")

    def show(self, counts: Trace) -> None:
        milliseconds = counts.times.astype("datetime64[ms]").astype(float)
        self._replace(
            counts.title,
            time=milliseconds.tolist(),
            number=counts.values.tolist(),
            tip=_tips(counts, Metric("count")),
        )
        self._area.visible = True


class Shares(LiveChart):
    """A tap selects a bar in `source`."""

    def __init__(self) -> None:
        super().__init__("place", "name", "share", "colour")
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
            tip=[f"{p.name}: {metric('total_return').text(p.share, 2)}" for p in detail_view.parts],
            colour=[BLUE if share > 0 else RED if share < 0 else GREY for share in shares],
        )


def _tips(trace: Trace, shown: Metric) -> list[str]:
    times = (str(time).replace("T", " ") for time in trace.times.astype("datetime64[m]"))
    return [f"{time}: {shown.text(value)}" for time, value in zip(times, trace.values, strict=True)]


def _ticks_for(metric: Metric) -> Any:
    if metric.is_share:
        return NumeralTickFormatter(format="0,0.[000]%")
    return BasicTickFormatter(use_scientific=False)
