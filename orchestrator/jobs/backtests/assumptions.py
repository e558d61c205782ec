"""Putting a job's market and costs into words."""

from collections.abc import Iterable

from orchestrator.data.bars import Bars
from orchestrator.data.funding import FUNDING_COLUMN, USUAL_HOURS, schedule, unread_rates
from orchestrator.data.timeframes import describe_length, format_span
from orchestrator.engine.market import Market
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.jobs.observer import Observer


def describe_market(bars: Bars) -> str:
    name = f"{bars.symbol} (synthetic)" if bars.synthetic else bars.symbol
    dates = f"{bars.time_at(0):%Y-%m-%d} to {bars.time_at(-1):%Y-%m-%d}"
    return f"{name}, {len(bars):,} bars {describe_length(bars.time)}, {dates}"


def describe_costs(settings: BacktestSettings, bars: Bars) -> str:
    instrument = settings.instrument(bars)
    costs = [f"fee {instrument.fee} each way"]
    if instrument.maker_fee != instrument.fee:
        costs.append(f"{instrument.maker_fee} at targets")
    costs.append(f"slippage {instrument.slippage}")
    hours = schedule(bars, instrument.funding_interval)[0]
    each = "each hour" if hours == 1 else f"each {hours} hours"
    if FUNDING_COLUMN in bars.extras:
        costs.append("funding from the funding_rate column" + f" {each}" * (hours != USUAL_HOURS))
    elif instrument.funding.number:
        costs.append(f"funding {instrument.funding} {each}")
    else:
        costs.append("no funding")
    return ", ".join(costs)


def funded_bars(markets: Iterable[Market | Window]) -> Bars:
    """The market that speaks for a basket's costs: one with funding rates, if any has them."""
    return max((each.bars for each in markets), key=lambda bars: FUNDING_COLUMN in bars.extras)


def is_funded(settings: BacktestSettings, bars: Bars) -> bool:
    return bool(settings.instrument(bars).funding.number) or FUNDING_COLUMN in bars.extras


def warn_of_funding(
    observer: Observer, settings: BacktestSettings, bars: Bars, leverage: float
) -> None:
    for warning in unread_rates(bars, settings.instrument(bars).funding_interval):
        observer.warn(warning)
    if leverage > 1 and not is_funded(settings, bars):
        observer.note(
            f"Note: leverage of up to {leverage:g}x is used without funding; "
            "set --funding to pay for it."
        )


def other_timeframe(name: str, bars: Bars, found_on_seconds: float) -> str:
    return (
        f"{name} has bars of {format_span(bars.interval_seconds)}, and the bots were found on bars "
        f"of {format_span(found_on_seconds)}; --timeframe resamples it to longer ones"
    )
