"""A job's best id in detail, and its leaders' forecasts, for the dashboard.

Only the client knows what an id stands for, so it draws them and the scheduler keeps them.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from numpy.typing import NDArray

from orchestrator.cluster.top_k import from_bytes
from orchestrator.cluster.workload import Partial

_REST = 4  # times as long as a drawing took, since it takes a core from the workers


class Trace(NamedTuple):
    title: str
    times: NDArray[Any]  # datetime64
    values: NDArray[Any]  # returns, or counts


class Component(NamedTuple):
    name: str
    share: float  # of the whole's return
    curve: Trace
    caption: str  # of the table
    table: dict[str, list[str]]  # each column's cells, by its heading


class DetailView(NamedTuple):
    id: int
    curve: Trace
    remark: str  # on how the leaderboard's figures relate to the curve
    part_noun: str
    shares_title: str
    parts: list[Component]  # the largest share first
    counts: tuple[Trace, Trace] | None = None  # over the curve's time, each from its time on


Draw = Callable[[int], DetailView]
# From the leaders and the plan's `forecast_totals`, each one's expected Sharpe ratio by id.
Foresee = Callable[[Partial], dict[int, float]]


class Drawing(NamedTuple):
    detail_view: DetailView | None  # unless the best is the same as before
    expected_sharpes: dict[int, float]


class Drawings:
    """Draws one at a time, on a thread of its own, so that batches go on being handed out."""

    def __init__(
        self,
        draw: Draw | None,
        foresee: Foresee | None,
        show: Callable[[Drawing], None],
        warn: Callable[[str], None],
    ) -> None:
        self._draw, self._foresee, self._show, self._warn = draw, foresee, show, warn
        self._thread = ThreadPoolExecutor(1, "detail view")
        self._drawing: Future[Drawing] | None = None
        self._drawn: bytes | None = None
        self._best: int | None = None
        self._rested_at = 0.0
        self._has_failed = False

    def tend(self, leaders: bytes | None) -> None:
        """Call often, with the Partial of the leaders if the page wants them."""
        if self._drawing is not None:
            if self._drawing.done():
                self._deliver()
        elif time.monotonic() >= self._rested_at:
            self._begin(leaders)

    def finish(self, leaders: bytes | None) -> None:
        """The page may outlast the client, so it gets the last one whether watched or not."""
        self._deliver()
        self._begin(leaders)
        self._deliver()

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _begin(self, leaders: bytes | None) -> None:
        if leaders is not None and leaders != self._drawn and not self._has_failed:
            self._drawn = leaders
            self._drawing = self._thread.submit(self._timed, from_bytes(leaders))

    def _timed(self, leaders: Partial) -> Drawing:
        started, best = time.monotonic(), int(leaders.top["id"][0])
        expected_sharpes = self._foresee(leaders) if self._foresee else {}
        detail_view = self._draw(best) if self._draw and best != self._best else None
        self._best = best
        self._rested_at = time.monotonic() + _REST * (time.monotonic() - started)
        return Drawing(detail_view, expected_sharpes)

    def _deliver(self) -> None:
        drawing, self._drawing = self._drawing, None
        if drawing is None:
            return
        if error := drawing.exception():  # It may cost the charts, but never the job.
            self._has_failed = True
            self._warn(f"The dashboard cannot show the best so far in detail: {error}")
        else:
            self._show(drawing.result())
