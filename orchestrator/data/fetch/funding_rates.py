"""Adding a perpetual's funding rates to its bars."""

from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.data.fetch.exchange import Exchange, Row
from orchestrator.data.fetch.pages import Span, Tally, as_time, collect, milliseconds
from orchestrator.data.funding import FUNDING_COLUMN, FUNDING_PERIOD, instants_due, rates_by_bar
from orchestrator.data.read.column_names import counted
from orchestrator.data.timeframes import format_time

_FUNDING_PAGE = 100
_FUNDING_STEP = int(FUNDING_PERIOD / np.timedelta64(1, "ms"))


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
    # Some exchanges stamp a payment a few milliseconds late.
    paid_at: Times = as_time(np.rint(rows[:, 0] / 60_000) * 60_000)
    rates = rates_by_bar(bars.time, paid_at, rows[:, 1])
    if old is not None and FUNDING_COLUMN in old.extras:
        stored = bars.extras[FUNDING_COLUMN]
        # The old first bar may now answer for more instants than it did.
        renewed = np.isnan(stored) | (bars.time == old.time[0]) & (bars.time[0] < old.time[0])
        rates = np.where(renewed & ~np.isnan(rates), rates, stored)
    warnings = _unfunded(bars.time, rates, exchange.name)
    extras = {**bars.extras, FUNDING_COLUMN: rates}
    return replace(bars, extras=extras, warnings=(*bars.warnings, *warnings))


def _unfunded(time: Times, rates: Floats, exchange: str) -> list[str]:
    unknown = (instants_due(time) > 0) & np.isnan(rates)
    if not unknown.any():
        return []
    return [
        f"{exchange} gave no funding rate for {counted(int(unknown.sum()), 'bar')} on which it "
        f"falls due, the last at {format_time(time[unknown][-1])}; a backtest charges 0 there"
    ]
