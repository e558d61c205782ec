"""Adding a perpetual's funding rates to its bars."""

from dataclasses import replace

import numpy as np

from orchestrator.data.bars import Bars
from orchestrator.data.fetch.exchange import Exchange, Row
from orchestrator.data.fetch.pages import Span, Tally, as_time, collect, milliseconds
from orchestrator.data.funding import (
    FUNDING_COLUMN,
    USUAL_HOURS,
    payments,
    to_the_minute,
    unfunded,
    with_payments,
)

_FUNDING_PAGE = 100
_FUNDING_STEP = USUAL_HOURS * 3_600_000


def with_funding(
    bars: Bars,
    old: Bars | None,
    exchange: Exchange,
    spans: list[Span],
    progress: Tally,
) -> Bars:
    if not exchange.has_funding:
        warning = f"{exchange.name} offers no past funding rates; set them with --funding"
        return replace(bars, warnings=(*bars.warnings, warning))
    first, last = milliseconds(bars.time[0]), milliseconds(bars.time[-1]) + 60_000
    if old is None or FUNDING_COLUMN not in old.extras:
        spans = [(first, last)]
    spans = [(max(start, first) - _FUNDING_STEP, min(end, last)) for start, end in spans]

    def ask(since: int, limit: int) -> list[Row]:
        until = min(since + limit * _FUNDING_STEP, exchange.now())
        return exchange.funding(bars.symbol, since, max(until, since + 1), _FUNDING_PAGE)

    rows = collect(ask, spans, _FUNDING_STEP, _FUNDING_PAGE, progress)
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
    return replace(bars, warnings=(*bars.warnings, *unfunded(bars)))
