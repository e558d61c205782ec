"""Fetching a stretch of time page by page, whichever way an exchange fills its pages."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from orchestrator.data.bars import Floats
from orchestrator.data.fetch.exchange import Row
from orchestrator.errors import RunError

Ask = Callable[[int, int], list[Row]]  # since, limit
Span = tuple[int, int]  # milliseconds since 1970, from and up to
JobState = Callable[[float, int], None]  # the share done, rows so far
_SMALLEST_CAP = 50


def milliseconds(time: Any) -> int:
    return int(time.astype("datetime64[ms]").astype(np.int64))


def as_time(counts: Any) -> Any:
    return np.asarray(counts, np.int64).astype("datetime64[ms]").astype("datetime64[us]")[()]


class Fetched(NamedTuple):
    rows: Floats  # one for each time, in order
    failure: BaseException | None  # that cut it short


def fetch_spans(ask: Ask, spans: list[Span], step: int, limit: int, progress: JobState) -> Fetched:
    def pages() -> Iterator[tuple[list[Row], float]]:
        total, done = sum(end - start for start, end in spans), 0
        for start, end in spans:
            for page, reached in _pages(ask, start, end, step, limit):
                yield page, (done + reached - start) / total
            done += end - start

    return join_pages(pages(), progress)


def join_pages(pages: Iterator[tuple[list[Row], float]], progress: JobState) -> Fetched:
    """Each page comes with the share that is done."""
    blocks, count, failure = [], 0, None
    try:
        for page, share in pages:
            blocks += [np.array(page, np.float64)] if page else []
            count += len(page)
            progress(share, count)
        progress(1.0, count)
    except (RunError, KeyboardInterrupt) as error:
        failure = error
    rows = np.concatenate(blocks) if blocks else np.empty((0, 2))
    return Fetched(rows[np.unique(rows[:, 0], return_index=True)[1]], failure)


def _pages(
    ask: Ask, start: int, end: int, step: int, limit: int
) -> Iterator[tuple[list[Row], int]]:
    """The rows from `start` to before `end`, about `step` apart, and how far each page got.

    An empty page is not the end: the market may have been halted, or not yet listed.
    """
    since = missing_from = start
    while since < end:
        page = _within(ask(since, limit), since, None)
        if not page and since == missing_from:
            # No later page would show up a mistake in the last one.
            page = _within(ask(since, limit), since, None)
        if not page:
            since += limit * step
            yield [], min(since, end)
            continue
        spacing = min([step, *(later[0] - earlier[0] for earlier, later in pairwise(page))])
        size = min(limit, max(len(page), _SMALLEST_CAP))
        earlier = _before(ask, missing_from, page[0][0], step, spacing, size)
        since = missing_from = page[-1][0] + 1
        yield _within(earlier + page, start, end), min(since, end)
        if since + spacing > end + 1:
            return


def _before(ask: Ask, start: int, first: int, step: int, spacing: int, size: int) -> list[Row]:
    """The rows that a page passed over.

    Some exchanges answer too wide a window with its newest rows, and some return an empty page by
    mistake. Either way, the gap ends where the next rows begin.
    """
    found: list[Row] = []
    while first - start >= spacing:
        since = max(start, first - size * step)
        page = _within(ask(since, -((since - first) // step)), start, first)
        if not page:
            break
        found[:0] = page
        first = page[0][0]
    return found


def _within(rows: list[Row], start: int, end: int | None) -> list[Row]:
    by_time = {row[0]: row for row in rows if row[0] is not None and row[0] >= start}
    return [by_time[time] for time in sorted(by_time) if end is None or time < end]
