"""The Search page: one job's progress, charts and leaderboard, kept up to date."""

import time
from collections.abc import Callable
from typing import Any

from bokeh.events import ConnectionLost
from bokeh.layouts import column, row
from bokeh.models.callbacks import CustomJS
from bokeh.models.widgets.inputs import Select
from bokeh.models.widgets.markups import Div

from orchestrator.cluster.dashboard import charts, text
from orchestrator.cluster.detail_view import CloseUp
from orchestrator.cluster.job_state import Tally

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
        self._charts = _side_by_side(self._best.plot, self._histogram.plot)
        self._close_up = CloseUpView()
        self.root = column(
            self._choice,
            self._summary,
            self._charts,
            self._leaderboard,
            self._close_up.root,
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
        overall, tally.shown_at = tally.overall(), time.monotonic()
        self._summary.text, self._workers.text = text.summary(tally), text.workers(tally)
        self._leaderboard.text = text.leaderboard(tally.plan, overall.top)
        self._charts.visible = not tally.plan.is_validation
        self._best.show(tally)
        self._histogram.plot.visible = bool(tally.plan.histogram_edges)
        self._histogram.show(tally.plan, overall.totals.get("histogram", []))
        self._close_up.show(tally.close_up, overall.top)

    def _chosen(self, tallies: dict[str, Tally]) -> Tally:
        """The job that the viewer picked, and otherwise the newest."""
        numbered = enumerate(tallies.items(), 1)
        # The menu tells its entries apart by their labels.
        labels = [(job, f"{number}. {text.label(tally)}") for number, (job, tally) in numbered]
        self._choice.options = [(_LATEST, "The latest"), *labels]
        self._choice.visible = len(tallies) > 1
        return tallies.get(self._choice.value) or [*tallies.values()][-1]


class CloseUpView:
    """The whole's curve and shares, and below them the part that the viewer has chosen."""

    def __init__(self) -> None:
        self._close_up: CloseUp | None = None
        self._heading, self._table = _text_block(""), _text_block("")
        self._whole, self._shares, self._own = charts.Growth(), charts.Shares(), charts.Growth()
        self._choice: Any = Select(max_width=350)
        self._choice.on_change("value", lambda attr, old, new: self._show_part())
        self._shares.source.selected.on_change("indices", self._on_tap)
        self._table.min_width = 300
        self.root: Any = column(
            self._heading,
            _side_by_side(self._whole.plot, self._shares.plot),
            self._choice,
            _side_by_side(self._own.plot, self._table),
            sizing_mode="stretch_width",
            visible=False,
        )

    def show(self, close_up: CloseUp | None, top: Any) -> None:
        self.root.visible = close_up is not None
        if close_up is None:
            return
        self._heading.text = text.close_up_heading(close_up, top)
        if close_up is not self._close_up:
            self._close_up, names = close_up, [part.name for part in close_up.parts]
            self._whole.show(close_up.curve)
            self._shares.show(close_up)
            chosen = self._choice.value if self._choice.value in names else names[0]
            self._choice.update(title=close_up.part_noun, options=sorted(names), value=chosen)
            self._show_part()

    def _on_tap(self, attr: str, old: list[int], new: list[int]) -> None:
        if new:
            self._choice.value = self._shares.source.data["name"][new[0]]
            self._shares.source.selected.indices = []  # So that the same bar can be tapped again.

    def _show_part(self) -> None:
        for part in self._close_up.parts if self._close_up else ():
            if part.name == self._choice.value:
                self._own.show(part.curve)
                self._table.text = text.part_table(part)


def _side_by_side(*blocks: Any) -> Any:
    """Or one above the other, on a phone."""
    return row(*blocks, sizing_mode="stretch_width", styles={"flex-wrap": "wrap"})


def _text_block(html: str) -> Div:
    return Div(text=html, disable_math=True, sizing_mode="stretch_width", stylesheets=[text.STYLE])
