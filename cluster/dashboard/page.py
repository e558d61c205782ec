"""The Search page: one job's progress, charts and leaderboard, kept up to date."""

from collections.abc import Callable
from typing import Any

from bokeh.events import ConnectionLost
from bokeh.layouts import column, row
from bokeh.models.callbacks import CustomJS
from bokeh.models.widgets.inputs import Select
from bokeh.models.widgets.markups import Div

from orchestrator.cluster.dashboard import charts, text
from orchestrator.cluster.tally import Tally

REFRESH_MILLISECONDS = 1000
_LATEST = ""
# Nothing more comes from the server, so the page itself must stop saying that the job runs.
_WHEN_LOST = """
const hasEnded = /^<div class="(finished|stopped)"/.test(summary.text)
const when = new Date().toISOString().slice(11, 16)
const said = `disconnected at ${when} UTC: the command has ended, or cannot be reached`
const mark = (text) => text.replace(/^<div[^>]*>/, '<div class="lost">')
if (summary.text.includes("<small>disconnected") || summary.text.includes("; disconnected")) return
if (hasEnded) summary.text = summary.text.replace("</small>", "; disconnected</small>")
else summary.text = mark(summary.text).replace(/<small>.*?<\\/small>/, `<small>${said}</small>`)
workers.text = mark(workers.text)
"""


def fill_document(document: Any, tallies: Callable[[], dict[str, Tally]]) -> None:
    page = SearchPage(tallies)
    page.refresh()
    document.title = "Dask: Search"
    document.config.reconnect_session = document.config.notify_connection_status = False
    document.add_root(page.root)
    document.js_on_event(ConnectionLost, page.when_lost)
    document.add_periodic_callback(page.refresh, REFRESH_MILLISECONDS)


class SearchPage:
    def __init__(self, tallies: Callable[[], dict[str, Tally]]) -> None:
        self._tallies = tallies
        self._choice: Any = Select(title="Job", value=_LATEST, visible=False, max_width=350)
        self._summary, self._leaderboard = _text_block(text.NO_JOB), _text_block("")
        self._workers = _text_block("")
        self._best, self._histogram = charts.BestScore(), charts.Histogram()
        self._parts = charts.Parts()
        self._parts.plot.visible = False
        self._charts = row(
            self._best.plot,
            self._histogram.plot,
            sizing_mode="stretch_width",
            styles={"flex-wrap": "wrap"},
        )
        self.root = column(
            self._choice,
            self._summary,
            self._charts,
            self._parts.plot,
            self._leaderboard,
            self._workers,
            sizing_mode="stretch_width",
            styles={"padding": "8px min(20px, 2vw)", "box-sizing": "border-box"},
        )
        blocks: dict[str, Any] = {"summary": self._summary, "workers": self._workers}
        self.when_lost = CustomJS(args=blocks, code=_WHEN_LOST)

    def refresh(self) -> None:
        if not (tallies := self._tallies()):
            self._charts.visible = False
            return
        tally = self._chosen(tallies)
        overall = tally.overall()
        self._summary.text, self._workers.text = text.summary(tally), text.workers(tally)
        self._leaderboard.text = text.leaderboard(tally.plan, overall.top)
        self._charts.visible = not tally.plan.is_validation
        self._best.show(tally)
        self._histogram.plot.visible = bool(tally.plan.histogram_edges)
        self._histogram.show(tally.plan, overall.totals.get("histogram", []))
        self._parts.show(tally.plan, overall.top)

    def _chosen(self, tallies: dict[str, Tally]) -> Tally:
        """The job that the viewer picked, and otherwise the newest."""
        numbered = enumerate(tallies.items(), 1)
        # The menu tells its entries apart by their labels.
        labels = [(job, f"{number}. {text.label(tally)}") for number, (job, tally) in numbered]
        self._choice.options = [(_LATEST, "The latest"), *labels]
        self._choice.visible = len(tallies) > 1
        return tallies.get(self._choice.value) or [*tallies.values()][-1]


def _text_block(html: str) -> Div:
    return Div(text=html, disable_math=True, sizing_mode="stretch_width", stylesheets=[text.STYLE])
