"""The costs that a result assumes, in words and for JSON."""

from collections.abc import Sequence
from typing import NotRequired, Required, TypedDict, cast

from orchestrator.data.bars import Bars
from orchestrator.data.funding import FUNDING_COLUMN, USUAL_HOURS, schedule
from orchestrator.engine.account_settings import AccountSettings
from orchestrator.engine.instrument import Instrument
from orchestrator.text import counted
from orchestrator.units import format_number

_MOST_GROUPS = 3  # of markets with the same costs, that the text spells out


class WrittenInstrument(TypedDict, total=False):
    """`Instrument.written`. A trade log has only the fee."""

    asset_class: Required[str]
    reason: Required[str | None]
    fee: str | None
    maker_fee: str | None
    slippage: str | None
    spread: str | None
    spread_column: float | None
    commission: float | None
    min_commission: float | None
    multiplier: float | None
    lot_size: float | None
    margin: str | None
    swap_long: str | None
    swap_short: str | None
    interest: str | None
    funding: str | None
    funding_interval: str | None
    maintenance: str | None


class Costs(WrittenInstrument):
    """What a basket's markets don't share is None, and their class is then "mixed"."""

    text: str
    markets: NotRequired[dict[str, WrittenInstrument]]  # if their costs differ


def describe_costs(settings: AccountSettings, markets: Sequence[Bars]) -> Costs:
    instruments = {bars.symbol: settings.instrument(bars) for bars in markets}
    groups: dict[tuple[str, str], list[str]] = {}
    for bars in markets:
        own = instruments[bars.symbol]
        groups.setdefault((own.asset_class, _in_words(own, bars)), []).append(bars.symbol)
    texts = []
    for (asset_class, words), symbols in groups.items():
        reasons = dict.fromkeys(instruments[symbol].reason for symbol in symbols)
        whose = f"{_named(symbols)} as " * (len(groups) > 1)
        texts.append(f"{whose}{asset_class} ({', or '.join(reasons)}), {words}")
    if others := sum(map(len, [*groups.values()][_MOST_GROUPS:])):
        texts[_MOST_GROUPS:] = [f"and {counted(others, 'more market')}, whose costs --json lists"]
    written = {symbol: each.written() for symbol, each in instruments.items()}
    first, *rest = written.values()
    shared = {k: v if all(it[k] == v for it in rest) else None for k, v in first.items()}
    shared |= {"asset_class": shared["asset_class"] or "mixed", "text": "; ".join(texts)}
    return cast(Costs, shared | ({"markets": written} if len(groups) > 1 else {}))


def _named(symbols: list[str]) -> str:
    if len(symbols) <= 2:
        return " and ".join(symbols)
    return f"{symbols[0]} and {len(symbols) - 1:,} more"


def _in_words(instrument: Instrument, bars: Bars) -> str:
    margin = f"{instrument.margin} margin"
    return ", ".join([*_costs_of_fills(instrument), *_costs_of_holding(instrument, bars), margin])


def _costs_of_fills(it: Instrument) -> list[str]:
    parts = [f"fee {it.fee} each way"]
    if it.maker_fee != it.fee:
        parts.append(f"{it.maker_fee} at targets")
    parts.append(f"slippage {it.slippage}")
    if it.spread_column:
        times = f"{format_number(it.spread_column)} times " * (it.spread_column != 1)
        parts.append(f"{times}the file's spread")
    elif it.spread and it.spread.number:
        parts.append(f"spread {it.spread}")
    unit = "a contract" if it.multiplier != 1 or it.asset_class == "futures" else "a unit"
    if it.commission:
        parts.append(f"commission {format_number(it.commission)} {unit}")
    if it.min_commission:
        parts.append(f"commission at least {format_number(it.min_commission)} a fill")
    if it.multiplier != 1:
        parts.append(f"contracts of {format_number(it.multiplier)}")
    if it.lot_size:
        parts.append(f"lots of {format_number(it.lot_size)}")
    return parts


def _costs_of_holding(it: Instrument, bars: Bars) -> list[str]:
    if it.swap_long == it.swap_short:
        yearly = {"swap": it.swap_long}
    else:
        shorts = "borrowing fee" if it.asset_class == "stocks" else "short swap"
        yearly = {"long swap": it.swap_long, shorts: it.swap_short}
    yearly["margin interest"] = it.interest
    parts = [f"{name} {rate} a year" for name, rate in yearly.items() if rate.number]
    if FUNDING_COLUMN in bars.extras or it.funding.number:
        hours = schedule(bars, it.funding_interval)[0]
        each = " each hour" if hours == 1 else f" each {hours} hours"
        if FUNDING_COLUMN in bars.extras:
            parts.append("funding from the funding_rate column" + each * (hours != USUAL_HOURS))
        else:
            parts.append(f"funding {it.funding}{each}")
    return parts
