"""The Search page: one job's progress, charts and leaderboard, kept up to date."""

from collections.abc import Callable
from typing import Any

from bokeh.layouts import column, row
from bokeh.models.widgets.inputs import Select
from bokeh.models.widgets.markups import Div

from orchestrator.cluster.dashboard import charts, text
from orchestrator.cluster.tally import Tally

REFRESH_MILLISECONDS = 1000


def fill_document(document: Any, tallies: Callable[[], dict[str, Tally]]) -> None:
    page = SearchPage(tallies)
    page.refresh()
    document.title = "Dask: Search"
    document.add_root(page.root)
    document.add_periodic_callback(page.refresh, REFRESH_MILLISECONDS)


class SearchPage:
    def __init__(self, tallies: Callable[[], dict[str, Tally]]) -> None:
        self._tallies = tallies
        self._choice: Any = Select(title="Job", visible=False)
        self._summary, self._leaderboard = _text_block(text.NO_JOB), _text_block("")
        self._best, self._histogram = charts.BestScore(), charts.Histogram()
        self._throughput, self._memory = charts.Throughput(), charts.Memory()
        self._parts = charts.Parts()
        self._parts.plot.visible = False
        plots = [c.plot for c in (self._best, self._histogram, self._throughput, self._memory)]
        self._charts = row(*plots, sizing_mode="stretch_width", spacing=12)
        self.root = column(
            self._choice,
            self._summary,
            self._charts,
            self._parts.plot,
            self._leaderboard,
            sizing_mode="stretch_width",
            styles={"padding": "8px 20px", "box-sizing": "border-box"},
        )

    def refresh(self) -> None:
        tallies = self._tallies()
        self._charts.visible = bool(tallies)
        if not tallies:
            return
        tally = self._chosen(tallies)
        overall = tally.overall()
        self._summary.text = text.summary(tally)
        self._leaderboard.text = text.leaderboard(tally.plan, overall.top)
        self._best.show(tally)
        self._histogram.plot.visible = bool(tally.plan.histogram_edges)
        self._histogram.show(tally.plan, overall.totals.get("histogram", []))
        self._parts.show(tally.plan, overall.top)
        self._throughput.show(tally)
        self._memory.show(tally)

    def _chosen(self, tallies: dict[str, Tally]) -> Tally:
        """The job that the viewer picked while it runs, and otherwise the oldest."""
        self._choice.options = [(job, t.plan.title or t.plan.name) for job, t in tallies.items()]
        self._choice.visible = len(tallies) > 1
        if self._choice.value not in tallies:
            self._choice.value = next(iter(tallies))
        return tallies[self._choice.value]


def _text_block(html: str) -> Div:
    return Div(text=html, disable_math=True, sizing_mode="stretch_width", stylesheets=[text.STYLE])
