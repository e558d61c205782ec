"""A job's best id in detail, for the dashboard: its curve, and each of its parts.

Only the client knows what an id stands for, so it draws the detail view and the scheduler keeps it.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from numpy.typing import NDArray

_REST = 4  # times as long as a drawing took, since it takes a core from the workers


class Trace(NamedTuple):
    title: str
    times: NDArray[Any]  # datetime64
    values: NDArray[Any]  # returns, or counts


class TableColumn(NamedTuple):
    heading: str
    values: NDArray[Any]
    text: Callable[[Any], str] = str  # The scheduler imports it, so its module must be light.


class Component(NamedTuple):
    name: str
    share: float  # of the whole's return
    curve: Trace
    caption: str  # of the table
    table: list[TableColumn]


class DetailView(NamedTuple):
    id: int
    curve: Trace
    remark: str  # on how the leaderboard's figures relate to the curve
    part_noun: str
    shares_title: str
    parts: list[Component]  # the largest share first
    counts: tuple[Trace, Trace] | None = None  # over the curve's time, each from its time on


Draw = Callable[[int], DetailView]


class DetailViews:
    """Draws one at a time, on a thread of its own, so that batches go on being handed out."""

    def __init__(
        self, draw: Draw, show: Callable[[DetailView], None], warn: Callable[[str], None]
    ) -> None:
        self._draw, self._show, self._warn = draw, show, warn
        self._thread = ThreadPoolExecutor(1, "detail view")
        self._drawing: Future[DetailView] | None = None
        self._drawn: int | None = None
        self._rested_at = 0.0
        self._has_failed = False

    def tend(self, wanted: int | None) -> None:
        """Call often, with the id that the page lacks."""
        if self._drawing is not None:
            if self._drawing.done():
                self._deliver()
        elif time.monotonic() >= self._rested_at:
            self._begin(wanted)

    def finish(self, wanted: int | None) -> None:
        """The page may outlast the client, so it gets the last one whether watched or not."""
        self._deliver()
        self._begin(wanted)
        self._deliver()

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _begin(self, wanted: int | None) -> None:
        if wanted is not None and wanted != self._drawn and not self._has_failed:
            self._drawn, self._drawing = wanted, self._thread.submit(self._timed, wanted)

    def _timed(self, wanted: int) -> DetailView:
        started, detail_view = time.monotonic(), self._draw(wanted)
        self._rested_at = time.monotonic() + _REST * (time.monotonic() - started)
        return detail_view

    def _deliver(self) -> None:
        drawing, self._drawing = self._drawing, None
        if drawing is None:
            return
        if error := drawing.exception():  # It may cost the charts, but never the job.
            self._has_failed = True
            self._warn(f"The dashboard cannot show the best so far in detail: {error}")
        else:
            self._show(drawing.result())
