"""The Search page: one job's progress, charts and leaderboard, kept up to date."""

import time
from collections.abc import Callable
from typing import Any

from bokeh.events import ConnectionLost, DocumentReady
from bokeh.layouts import column, row
from bokeh.models.callbacks import CustomJS
from bokeh.models.widgets.inputs import Select
from bokeh.models.widgets.markups import Div

from orchestrator.cluster.dashboard import charts, text
from orchestrator.cluster.detail_view import DetailView
from orchestrator.cluster.job_state import JobState

REFRESH_MILLISECONDS = 1000
_LATEST = ""
SILENT_MILLISECONDS = 8 * REFRESH_MILLISECONDS
# A link that hangs never closes, so the page itself notices that no news comes. It then hides all
# that would no longer be true, and the menus, which only the server can answer.
_ON_NEWS = """
notice.visible = false
document.body.style.removeProperty("--unless-lost")
const time = new Date().toISOString().slice(11, 19)
window.whenLost = () => {
    document.body.style.setProperty("--unless-lost", "none")
    notice.text = `<p class="notice">No news since ${time} UTC: the command has ended, or cannot be
        reached. This is what it said last.</p>`
    notice.visible = true
}
clearTimeout(window.silence)
window.silence = setTimeout(window.whenLost, patience)
"""
_MENU_STYLE = ".bk-input-group { display: var(--unless-lost, inline-flex); }"


def fill_document(document: Any, job_states: Callable[[], dict[str, JobState]]) -> None:
    page = SearchPage(job_states)
    page.refresh()
    document.title = "Dask: Search"
    document.config.reconnect_session = document.config.notify_connection_status = False
    document.add_root(page.root)
    document.js_on_event(DocumentReady, page.on_news)
    document.js_on_event(ConnectionLost, CustomJS(code="window.whenLost?.()"))
    document.add_periodic_callback(page.refresh, REFRESH_MILLISECONDS)


class SearchPage:
    def __init__(self, job_states: Callable[[], dict[str, JobState]]) -> None:
        self._job_states = job_states
        self._choice: Any = _menu(title="Job", value=_LATEST, visible=False)
        self._summary, self._leaderboard = _text_block(text.NO_JOB), _text_block("")
        self._workers = _text_block("")
        self._best, self._histogram = charts.BestScore(), charts.Histogram()
        self._charts = _side_by_side(self._best.plot, self._histogram.plot)
        self._details = DetailPanel()
        notice = _text_block("")
        notice.update(visible=False, syncable=False)
        self.root: Any = column(
            notice,
            self._choice,
            self._summary,
            self._charts,
            self._leaderboard,
            self._details.root,
            self._workers,
            sizing_mode="stretch_width",
            styles={"padding": "8px min(20px, 2vw)", "box-sizing": "border-box"},
        )
        named: dict[str, Any] = {"notice": notice, "patience": SILENT_MILLISECONDS}
        self.on_news = CustomJS(args=named, code=_ON_NEWS)
        self.root.js_on_change("tags", self.on_news)

    def refresh(self) -> None:
        self.root.tags = [time.monotonic()]  # News, even if nothing else has changed.
        if not (job_states := self._job_states()):
            self._charts.visible = False
            return
        job_state = self._chosen(job_states)
        overall, job_state.shown_at = job_state.overall(), time.monotonic()
        self._summary.text, self._workers.text = text.summary(job_state), text.workers(job_state)
        self._leaderboard.text = text.leaderboard(
            job_state.plan, overall.top, job_state.expected_sharpes
        )
        self._charts.visible = not job_state.plan.is_validation
        self._best.show(job_state)
        self._histogram.plot.visible = bool(job_state.plan.histogram_edges)
        if job_state.plan.histogram_edges:
            self._histogram.show(job_state.plan, overall.totals.get("histogram", []))
        self._details.show(job_state.detail_view, overall.top)

    def _chosen(self, job_states: dict[str, JobState]) -> JobState:
        """The job that the viewer picked, and otherwise the newest."""
        numbered = enumerate(job_states.items(), 1)
        # The menu tells its entries apart by their labels.
        labels = [
            (job, f"{number}. {text.label(job_state)}") for number, (job, job_state) in numbered
        ]
        self._choice.options = [(_LATEST, "The latest"), *labels]
        self._choice.visible = len(job_states) > 1
        return job_states.get(self._choice.value) or [*job_states.values()][-1]


class DetailPanel:
    """The whole's curve and shares, and below them the part that the viewer has chosen."""

    def __init__(self) -> None:
        self._detail_view: DetailView | None = None
        self._heading, self._table = _text_block(""), _text_block("")
        self._whole, self._shares, self._own = charts.Growth(), charts.Shares(), charts.Growth()
        self._counts = charts.Counts(), charts.Counts()
        self._counts_row = _side_by_side(*(each.plot for each in self._counts))
        self._choice: Any = _menu()
        self._choice.on_change("value", lambda attr, old, new: self._show_part())
        self._shares.source.selected.on_change("indices", self._on_tap)
        self._table.min_width = 300
        self.root: Any = column(
            self._heading,
            _side_by_side(self._whole.plot, self._shares.plot),
            self._counts_row,
            self._choice,
            _side_by_side(self._own.plot, self._table),
            sizing_mode="stretch_width",
            visible=False,
        )

    def show(self, detail_view: DetailView | None, top: Any) -> None:
        self.root.visible = detail_view is not None
        if detail_view is None:
            return
        self._heading.text = text.detail_view_heading(detail_view, top)
        if detail_view is not self._detail_view:
            self._detail_view, names = detail_view, [part.name for part in detail_view.parts]
            self._whole.show(detail_view.curve)
            self._shares.show(detail_view)
            self._counts_row.visible = detail_view.counts is not None
            for chart, counts in zip(self._counts, detail_view.counts or (), strict=False):
                chart.show(counts)
            chosen = self._choice.value if self._choice.value in names else names[0]
            self._choice.update(title=detail_view.part_noun, options=sorted(names), value=chosen)
            self._show_part()

    def _on_tap(self, attr: str, old: list[int], new: list[int]) -> None:
        if new:
            self._choice.value = self._shares.source.data["name"][new[0]]
            self._shares.source.selected.indices = []  # So that the same bar can be tapped again.

    def _show_part(self) -> None:
        for part in self._detail_view.parts if self._detail_view else ():
            if part.name == self._choice.value:
                self._own.show(part.curve)
                self._table.text = text.part_table(part)


def _menu(**settings: Any) -> Any:
    return Select(max_width=320, stylesheets=[_MENU_STYLE], **settings)


def _side_by_side(*blocks: Any) -> Any:
    """Or one above the other, on a phone."""
    return row(*blocks, sizing_mode="stretch_width", styles={"flex-wrap": "wrap"})


def _text_block(html: str) -> Div:
    return Div(text=html, disable_math=True, sizing_mode="stretch_width", stylesheets=[text.STYLE])
