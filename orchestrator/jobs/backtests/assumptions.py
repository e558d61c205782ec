"""Putting a job's market into words."""

from orchestrator.data.bars import Bars
from orchestrator.data.funding import unread_rates
from orchestrator.data.timeframes import describe_length, format_span
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.universe import Universe
from orchestrator.jobs.observer import Observer
from orchestrator.text import listed


def describe_market(bars: Bars) -> str:
    name = f"{bars.symbol} (synthetic)" if bars.synthetic else bars.symbol
    return f"{name}, {len(bars):,} bars {describe_length(bars.time)}, {bars.period}"


def warn_of_account(observer: Observer, settings: BacktestSettings, universe: Universe) -> None:
    _note_large_lots(observer, settings, universe)
    for bars in (market.bars for market in universe.all_markets):
        for warning in unread_rates(bars, settings.instrument(bars).funding_interval):
            observer.warn(f"{bars.symbol}: " * universe.is_basket + warning)


def _note_large_lots(observer: Observer, settings: BacktestSettings, universe: Universe) -> None:
    large = []
    for bars in (market.bars for market in universe.all_markets):
        instrument = settings.instrument(bars)
        if (instrument.lot_size or 0) * instrument.multiplier * bars.close[-1] > settings.balance:
            large.append(bars.symbol)
    if large:
        observer.note(
            f"Note: one lot of {listed(large, 4)} is now worth more than the balance, so "
            "only leverage or a larger --balance can buy it."
        )


def other_timeframe(name: str, bars: Bars, found_on_seconds: float) -> str:
    return (
        f"{name} has bars of {format_span(bars.interval_seconds)}, and the bots were found on bars "
        f"of {format_span(found_on_seconds)}; --timeframe resamples it to longer ones"
    )
