"""Adding a perpetual's funding rates to its bars."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, pairwise

import numpy as np

from orchestrator.data.bars import Bars
from orchestrator.data.fetch.exchange import Exchange, Row
from orchestrator.data.fetch.pages import (
    Fetched,
    JobState,
    Span,
    as_time,
    fetch_spans,
    join_pages,
    milliseconds,
)
from orchestrator.data.funding import (
    FUNDING_COLUMN,
    USUAL_HOURS,
    payments,
    to_the_minute,
    unfunded,
    with_payments,
)
from orchestrator.data.timeframes import DAY

_FUNDING_STEP = USUAL_HOURS * 3_600_000
_MINUTE = 60_000


def with_funding(
    bars: Bars, old: Bars | None, exchange: Exchange, progress: JobState, may_ask: bool = True
) -> tuple[Bars, BaseException | None]:
    """Also gives the failure, if one cut the download short. The next one fills what is missing."""
    if not exchange.has_funding:
        warning = f"{exchange.name} offers no past funding rates; set them with --funding"
        return replace(bars, warnings=(*bars.warnings, warning)), None
    spans = _missing_spans(bars, old, exchange) if may_ask else []
    rows, failure = _download(bars.symbol, spans, exchange, progress)
    paid_at, rates = to_the_minute(as_time(rows[:, 0])), rows[:, 1]
    if old is not None and FUNDING_COLUMN in old.extras:
        # An old bar holds the mean of its rates, so they are kept or replaced together.
        stored_at, stored = payments(old)
        covered = np.isin(
            np.searchsorted(bars.time, paid_at), np.searchsorted(bars.time, stored_at)
        )
        covered &= paid_at > old.time[0]
        kept = (stored_at > old.time[0]) | ~np.isin(stored_at, paid_at)
        paid_at = np.concatenate([stored_at[kept], paid_at[~covered]])
        rates = np.concatenate([stored[kept], rates[~covered]])
    bars = with_payments(bars, paid_at, rates)
    return replace(bars, warnings=(*bars.warnings, *unfunded(bars))), failure


def _missing_spans(bars: Bars, old: Bars | None, exchange: Exchange) -> list[Span]:
    """Before the known payments, after them, and wherever a long stretch between has none."""
    first, last = milliseconds(bars.time[0]) - _FUNDING_STEP, milliseconds(bars.time[-1]) + _MINUTE
    has_rates = old is not None and FUNDING_COLUMN in old.extras
    known = list(map(milliseconds, payments(old)[0])) if old is not None and has_rates else []
    spans = [
        (start, end)
        for start, end in pairwise([first, *known, last])
        if end - start > (2 if start == first else 1) * _FUNDING_STEP
        or end == last
        or (start == first and (old is None or bars.time[0] < old.time[0]))
    ]
    if days := exchange.limits.funding_days_back:
        earliest = exchange.now() - (days - 1) * DAY * 1000
        spans = [(max(start, earliest), end) for start, end in spans if end > earliest]
    # An old first bar lacks the payments from before it opened.
    return [(start, min(end + _FUNDING_STEP, last)) for start, end in spans]


def _download(symbol: str, spans: list[Span], exchange: Exchange, progress: JobState) -> Fetched:
    size, key = exchange.limits.funding_page, exchange.limits.funding_page_key

    def ask(since: int, limit: int) -> list[Row]:
        until = min(since + limit * _FUNDING_STEP, exchange.now())
        return exchange.funding(symbol, since, {"until": max(until, since + 1)})

    def numbered_pages(key: str) -> Iterator[tuple[list[Row], float]]:
        start, reached = spans[0][0], exchange.now()
        for number in count(1):
            page = exchange.funding(symbol, None, {key: number})
            if not page or (number > 1 and page[0][0] >= reached):
                return
            reached = page[0][0]
            yield page, min(1.0, (exchange.now() - reached) / (exchange.now() - start))
            if reached <= start:
                return

    if key and spans:
        return join_pages(numbered_pages(key), progress)
    return fetch_spans(ask, spans, _FUNDING_STEP, size, progress)
