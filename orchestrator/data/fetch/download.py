"""Downloading a market's bars into a new file, or onto both ends of an old one."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from orchestrator.data.bars import MAX_BARS, PRICE_COLUMNS, Bars, Floats
from orchestrator.data.fetch import store
from orchestrator.data.fetch.exchange import Exchange
from orchestrator.data.fetch.funding_rates import with_funding
from orchestrator.data.fetch.pages import Span, as_time, collect, milliseconds
from orchestrator.data.read.anomalies import find_anomalies
from orchestrator.data.read.extraction import Rows
from orchestrator.data.read.period import parse_period
from orchestrator.data.read.repairs import clean
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import DAY, Timeframe, format_time, parse_timeframe
from orchestrator.data.writer import check_destination
from orchestrator.errors import InputError, RunError
from orchestrator.files import user_path

DEFAULT_DAYS = 365
_OVERLAP = 3  # old bars fetched again, to see that they are the same market's

Progress = Callable[[str, float, int], None]  # what, the share done, rows so far


@dataclass(frozen=True)
class Request:
    symbol: str
    exchange: str
    timeframe: str
    days: float | None = None
    start: str | None = None
    end: str | None = None
    out: str | Path | None = None
    api_url: str | None = None


@dataclass(frozen=True)
class Download:
    path: Path
    bars: Bars  # all that the file now holds
    added: int


def fetch_bars(
    request: Request,
    progress: Progress = lambda what, share, rows: None,
    note: Callable[[str], None] = lambda message: None,
) -> Download:
    """The file changes only once everything has arrived."""
    timeframe = parse_timeframe(request.timeframe)
    with closing(Exchange(request.exchange, request.api_url, note)) as exchange:
        timeframe_name = exchange.timeframe_name(timeframe)
        _wanted_span(request, timeframe, exchange.now(), None)  # bad flags need no connection
        if request.out is not None:
            check_destination(user_path(request.out))
        market = exchange.market(request.symbol)
        path = _destination(request, exchange.name, market["symbol"], timeframe)
        stored = store.load(path, exchange.name, timeframe)
        if stored is not None:
            store.check_market(stored, path, market["symbol"])
        old = None if stored is None else stored.bars
        now = exchange.now()
        wanted = _wanted_span(request, timeframe, now, old)
        spans = _missing_spans(wanted, old)
        ask = partial(exchange.candles, market["symbol"], timeframe_name)
        step = timeframe.seconds * 1000 - (2 * DAY * 1000 if timeframe.months else 0)
        rows = collect(ask, spans, step, exchange.page_size(market), partial(progress, "Bars"))
        fetched = _finished_bars(rows, timeframe, now, market["symbol"], exchange.name)
        if fetched is None:
            if old is not None and not spans:
                return Download(path, old, 0)
            since, until = (format_time(as_time(moment)) for moment in (spans[0][0], spans[-1][1]))
            raise RunError(
                f"{exchange.name} has no {market['symbol']} bars from {since} to {until}"
            )
        if stored is not None:
            store.check_agreement(stored, path, fetched)
        bars = _merged(old, fetched)
        if market["swap"]:
            bars = with_funding(bars, old, exchange, spans, partial(progress, "Funding"))
    if old is None or bars.checksum() != old.checksum():
        store.save(bars, path, stored, exchange.name, timeframe)
    warnings = (*bars.warnings, *_shortfalls(bars, wanted, timeframe), *find_anomalies(bars))
    return Download(path, replace(bars, warnings=warnings), len(bars) - len(old or ()))


def _destination(request: Request, exchange: str, symbol: str, timeframe: Timeframe) -> Path:
    name = re.sub(r"[^\w.-]", "_", f"{exchange}-{symbol}-{timeframe}.parquet")
    path = user_path(request.out or name)
    check_destination(path)
    return path


def _wanted_span(request: Request, timeframe: Timeframe, now: int, old: Bars | None) -> Span:
    period = parse_period(ReadOptions(request.start, request.end))
    end = now if period.last is None else min(now, milliseconds(period.last) + 1)
    if request.days is not None and (period.first is not None or not 0 < request.days < 36_500):
        raise InputError("--days must be above 0 and below 36,500, and cannot go with --start")
    if period.first is not None:
        start = milliseconds(period.first)
    elif old is not None and request.days is None:
        start = milliseconds(old.time[0])
    else:
        start = end - round((request.days or DEFAULT_DAYS) * DAY * 1000)
    if period.first is not None and start >= now:
        raise InputError(f"--start {request.start} lies in the future")
    start = max(start, 0)
    if (end - start) / 1000 / timeframe.seconds > MAX_BARS:
        raise InputError(f"that is more than {MAX_BARS:,} bars, the limit; ask for fewer --days")
    return start, end


def _missing_spans(wanted: Span, old: Bars | None) -> list[Span]:
    """Each joins on to the old bars, so that the file never gains a hole."""
    if old is None:
        return [wanted]
    head, tail = old.time[:_OVERLAP], old.time[-_OVERLAP:]
    spans = []
    if wanted[0] < milliseconds(head[0]):
        spans.append((wanted[0], milliseconds(head[-1]) + 1))
    if wanted[1] > milliseconds(tail[-1]):
        spans.append((milliseconds(tail[0]), wanted[1]))
    return spans


def _finished_bars(
    rows: Floats, timeframe: Timeframe, now: int, symbol: str, exchange: str
) -> Bars | None:
    rows = rows[timeframe.end_of(as_time(rows[:, 0])) <= as_time(now)]
    if not len(rows):
        return None
    columns = {name: rows[:, at].copy() for at, name in enumerate((*PRICE_COLUMNS, "volume"), 1)}
    # Some exchanges send zeros for a bar without trades, and the user cannot mend those.
    for name in PRICE_COLUMNS:
        columns[name][columns[name] <= 0] = np.nan
    numbers = np.arange(len(rows))
    origin = (f"the bars from {exchange}",)
    return clean(Rows(as_time(rows[:, 0]), columns, origin, numbers * 0, numbers + 1), symbol)


def _merged(old: Bars | None, fetched: Bars) -> Bars:
    """Old bars stay, but for the last: whatever wrote it may have caught it unfinished."""
    if old is None:
        return fetched
    time = np.union1d(old.time, fetched.time)
    old_rows, new_rows = np.searchsorted(time, old.time), np.searchsorted(time, fetched.time)
    fresh = ~np.isin(fetched.time, old.time[:-1])
    columns = {}
    for name, values in old.columns.items():
        columns[name] = np.full(len(time), np.nan)
        columns[name][old_rows] = values
        if name in fetched.columns:
            columns[name][new_rows[fresh]] = fetched.columns[name][fresh]
    open_, high, low, close = (columns.pop(name) for name in PRICE_COLUMNS)
    volume = columns.pop("volume", None)
    return Bars(fetched.symbol, time, open_, high, low, close, volume, columns, fetched.warnings)


def _shortfalls(bars: Bars, wanted: Span, timeframe: Timeframe) -> list[str]:
    step = (timeframe.seconds + DAY * timeframe.months) * 1000
    warnings = []
    if milliseconds(bars.time[0]) - wanted[0] >= step:
        warnings.append(f"the exchange has no bars before {format_time(bars.time[0])}")
    if wanted[1] - milliseconds(bars.time[-1]) > 2 * step:
        warnings.append(f"the exchange has no bars after {format_time(bars.time[-1])}")
    return warnings
