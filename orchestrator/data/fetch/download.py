"""Downloading a market's bars into a new file, or onto both ends of an old one."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from orchestrator.data.bars import MAX_BARS, PRICE_COLUMNS, Bars, Floats
from orchestrator.data.fetch import store
from orchestrator.data.fetch.exchange import Exchange
from orchestrator.data.fetch.funding_rates import with_funding
from orchestrator.data.fetch.pages import Span, as_time, fetch_spans, milliseconds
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
    with closing(Exchange(request.exchange, request.api_url, note)) as exchange:
        return _fetch(exchange, request, progress, note)


def fetch_basket(
    request: Request, symbols: Sequence[str], progress: Progress, note: Callable[[str], None]
) -> list[Download]:
    """A file for each symbol, in the folder `out`. One that fails does not stop the others."""
    folder, timeframe = user_path(request.out or "."), parse_timeframe(request.timeframe)
    if folder.suffix in (".parquet", ".feather", ".csv") or folder.is_file():
        raise InputError(f"with several symbols, --out names a folder, and {folder} is none")
    downloads, failures = [], []
    with closing(Exchange(request.exchange, request.api_url, note)) as exchange:
        _check(exchange, replace(request, out=None))
        names = dict.fromkeys(exchange.market(symbol)["symbol"] for symbol in symbols)
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            own = replace(request, symbol=name, out=folder / _file_name(exchange, name, timeframe))
            try:
                downloads.append(_fetch(exchange, own, partial(_of_symbol, progress, name), note))
            except (InputError, RunError) as error:
                failures.append(f"{name}: {error}")
    if failures:
        raise RunError(
            f"fetched {len(downloads):,} of {len(names):,} symbols. {' '.join(failures)}"
        )
    return downloads


def _of_symbol(progress: Progress, symbol: str, what: str, share: float, rows: int) -> None:
    progress(f"{what} of {symbol}", share, rows)


def _check(exchange: Exchange, request: Request) -> Timeframe:
    """Bad flags need no connection."""
    timeframe = parse_timeframe(request.timeframe)
    exchange.timeframe_name(timeframe)
    _wanted_span(request, timeframe, exchange.now(), None)
    if request.out is not None:
        check_destination(user_path(request.out))
    return timeframe


def _fetch(
    exchange: Exchange, request: Request, progress: Progress, note: Callable[[str], None]
) -> Download:
    """What has arrived is saved, whatever goes wrong after."""
    timeframe = _check(exchange, request)
    market = exchange.market(request.symbol)
    symbol, now = market["symbol"], exchange.now()
    path = user_path(request.out or _file_name(exchange, symbol, timeframe))
    check_destination(path)
    if stored := store.load(path, exchange.name, timeframe):
        store.check_market(stored, path, symbol)
    old = None if stored is None else stored.bars
    wanted = _wanted_span(request, timeframe, now, old)
    step = timeframe.seconds * 1000 - (2 * DAY * 1000 if timeframe.months else 0)
    size = exchange.page_size(market, timeframe)
    spans = _allowed(_missing_spans(wanted, old, size * step), exchange, step)
    ask = partial(exchange.candles, symbol, exchange.timeframe_name(timeframe))
    rows, failure = fetch_spans(ask, spans, step, size, partial(progress, "Bars"))
    if failure and old is not None:
        rows = _joining(rows, milliseconds(old.time[0]), timeframe)
    fetched = _finished_bars(rows, timeframe, now, symbol, exchange.name)
    if fetched is None and (old is None or spans):
        since, until = (format_time(as_time(moment)) for moment in wanted)
        raise failure or RunError(f"{exchange.name} has no {symbol} bars from {since} to {until}")
    if fetched is not None and exchange.limits.counts_contracts and market["linear"]:
        fetched = _in_coins(fetched, market["contractSize"], old)
    apart = None
    if stored is not None and fetched is not None:
        store.check_agreement(stored, path, fetched)
        if _leaves_a_gap(stored.bars, fetched):
            apart = path.with_stem(f"{path.stem}-from-{fetched.time_at(0):%Y%m%d-%H%M}")
            stored = old = None
    bars = _merged(old, fetched, symbol)
    if market["swap"]:
        job_state = partial(progress, "Funding")
        bars, later_failure = with_funding(bars, old, exchange, job_state, may_ask=failure is None)
        failure = failure or later_failure
    added = len(bars) - len(old or ())
    if old is None or bars.checksum() != old.checksum():
        store.save(bars, apart or path, stored, exchange.name, timeframe)
    if apart:
        raise RunError(
            f"{exchange.name} no longer has the bars that follow those of {path}, so that file is "
            f"unchanged rather than given a gap; the {added:,} newer bars are in {apart}"
        )
    if failure:
        note(f"{path} keeps the {added:,} new bars that came; the same command carries on.")
        raise failure
    warnings = (*bars.warnings, *_shortfalls(bars, wanted, timeframe), *find_anomalies(bars))
    return Download(path, replace(bars, warnings=warnings), added)


def _file_name(exchange: Exchange, symbol: str, timeframe: Timeframe) -> str:
    return re.sub(r"[^\w.-]", "_", f"{exchange.name}-{symbol}-{timeframe}.parquet")


def _allowed(spans: list[Span], exchange: Exchange, step: int) -> list[Span]:
    if (bars := exchange.limits.bars_back) is None:
        return spans
    earliest = exchange.now() - (bars - _OVERLAP) * step
    return [(max(start, earliest), end) for start, end in spans if end > earliest]


def _in_coins(fetched: Bars, contract_size: float, old: Bars | None) -> Bars:
    """A file that counts contracts goes on doing so."""
    assert fetched.volume is not None
    if old is not None and old.volume is not None:
        _, ours, theirs = np.intersect1d(old.time, fetched.time, return_indices=True)
        if np.any((old.volume[ours] == fetched.volume[theirs]) & (old.volume[ours] > 0)):
            return fetched
    return replace(fetched, volume=fetched.volume * contract_size)


def _leaves_a_gap(old: Bars, fetched: Bars) -> bool:
    """The last old bars were asked for again, so an exchange that still has them sent them."""
    return bool(fetched.time[0] > old.time[-1])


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


def _missing_spans(wanted: Span, old: Bars | None, page: int) -> list[Span]:
    """Each joins on to the bars before it in the list, so that stopping anywhere leaves no gap."""
    if old is None:
        return [wanted]
    head, tail = old.time[:_OVERLAP], old.time[-_OVERLAP:]
    spans = []
    if wanted[1] > milliseconds(tail[-1]):
        spans.append((milliseconds(tail[0]), wanted[1]))
    if wanted[0] < milliseconds(head[0]):
        ends = range(milliseconds(head[-1]) + 1, wanted[0], -page)
        spans += [(max(wanted[0], end - page), end) for end in ends]
    return spans


def _joining(rows: Floats, first: int, timeframe: Timeframe) -> Floats:
    """Without those that an unfinished page left apart, before the old bars."""
    earlier = np.append(rows[rows[:, 0] < first, 0], first)
    gaps = np.flatnonzero(np.diff(earlier) > 1500 * timeframe.seconds)
    return rows[gaps[-1] + 1 :] if len(gaps) else rows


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


def _merged(old: Bars | None, fetched: Bars | None, symbol: str) -> Bars:
    """Old bars stay, but for the last: whatever wrote it may have caught it unfinished."""
    if old is None or fetched is None:
        only = old or fetched
        assert only is not None
        return replace(only, symbol=symbol, warnings=() if old else only.warnings)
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
