"""The account's settings: for all markets, for each symbol, and what they come to on one market."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from orchestrator.config.model import AsText, Model, Parsed, number, one_of, optional, rate
from orchestrator.data.asset_classes import AS_GIVEN
from orchestrator.data.bars import SPREAD_COLUMN, Bars
from orchestrator.data.funding import FUNDING_COLUMN, INTERVALS
from orchestrator.data.settings import AssetClass
from orchestrator.engine.instrument import CLASS_DEFAULTS, MARGINS, Instrument
from orchestrator.engine.instrument_table import read_instruments
from orchestrator.errors import located, unknown_name
from orchestrator.text import name_key
from orchestrator.units import Amount, parse_spread

Money = Annotated[float | None, Parsed(optional(number(0, 1e9)))]
Quantity = Annotated[float | None, Parsed(optional(number(1e-12, 1e12)))]
Swap = Annotated[Amount | None, Parsed(optional(rate(-1000, 1000))), AsText]
Interval = Annotated[str | None, Parsed(optional(one_of("interval", [*INTERVALS])))]

_symbol_key = cache(name_key)  # BTC/USDT is BTC_USDT too.


class InstrumentSettings(Model):
    """What may differ from market to market. None leaves it to the asset class."""

    asset_class: AssetClass | None = None
    fee: Annotated[Amount | None, Parsed(optional(rate(0, 10))), AsText] = None
    maker_fee: Annotated[Amount | None, Parsed(optional(rate(-1, 10))), AsText] = None
    slippage: Annotated[Amount | None, Parsed(optional(rate(0, 10))), AsText] = None
    spread: Annotated[Amount | None, Parsed(optional(parse_spread)), AsText] = None
    commission: Money = None
    min_commission: Money = None
    multiplier: Quantity = None
    lot_size: Quantity = None
    margin: Annotated[str | None, Parsed(optional(one_of("margin", MARGINS)))] = None
    swap_long: Swap = None
    swap_short: Swap = None
    interest: Annotated[Amount | None, Parsed(optional(rate(0, 1000))), AsText] = None
    funding: Annotated[Amount | None, Parsed(optional(rate(-10, 10))), AsText] = None
    funding_interval: Interval = None
    maintenance: Annotated[Amount | None, Parsed(optional(rate(0, 50))), AsText] = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name in _NAMES if (value := getattr(self, name)) is not None}


_NAMES = tuple(InstrumentSettings.model_fields)


@cache
def defaults_of(asset_class: str) -> InstrumentSettings:
    return InstrumentSettings.checked(CLASS_DEFAULTS[asset_class])


def _as_rows(given: Any) -> Any:
    """A file or a data frame becomes the rows that a config would have, so a run stores those."""
    rows = given.values() if isinstance(given, Mapping) else [given]
    if given is None or all(isinstance(row, Mapping | InstrumentSettings) for row in rows):
        return given
    checked = {}
    for symbol, (place, row) in read_instruments(given, _NAMES).items():
        with located(place):
            checked[symbol] = InstrumentSettings.checked(row)
    return checked


class InstrumentTable(Model):
    instruments: Annotated[dict[str, InstrumentSettings] | None, BeforeValidator(_as_rows)] = None

    @property
    def asset_classes(self) -> dict[str, str]:
        """For the reader, by symbol."""
        rows = (self.instruments or {}).items()
        return {symbol: row.asset_class for symbol, row in rows if row.asset_class}

    def row_of(self, symbol: str) -> InstrumentSettings | None:
        rows = self.instruments or {}
        if symbol in rows:
            return rows[symbol]
        key = _symbol_key(symbol)
        return next((row for name, row in rows.items() if _symbol_key(name) == key), None)

    def check_symbols(self, symbols: Sequence[str], are_chosen: bool) -> None:
        """One market, or a chosen few, may have their rows in a longer table. If one of them has
        none, another row may be its own, misspelt."""
        known = set(map(_symbol_key, symbols))
        rows = (self.instruments or {}).items()
        unknown = [name for name, row in rows if row.given and _symbol_key(name) not in known]
        may_be_longer = (are_chosen or len(symbols) == 1) and all(map(self.row_of, symbols))
        if unknown and not may_be_longer:
            with located("--instruments"):
                raise unknown_name("symbol", unknown[0], symbols)


class AccountSettings(InstrumentTable, InstrumentSettings):
    balance: Annotated[float, Parsed(number(1e-9, 1e15))] = 10_000.0
    ruin: Annotated[Amount, Parsed(rate(0, 100)), AsText] = Amount("%", 10)
    cost_factor: Annotated[float | None, Parsed(optional(number(0, 100)))] = None
    # What a stored run took from each class, which a later release's defaults must not change.
    class_defaults: dict[AssetClass, InstrumentSettings] | None = None

    def instrument(self, bars: Bars | None) -> Instrument:
        """The class's defaults, under the settings for all markets, under the symbol's own row."""
        given, extras = (self.given, {}) if bars is None else (self._given_for(bars), bars.extras)
        if "asset_class" in given or bars is None:
            asset_class, reason = given.get("asset_class", "crypto"), AS_GIVEN
        else:
            asset_class, reason = bars.asset_class, bars.asset_class_reason
        values = self._defaults(asset_class)
        values.update(asset_class=asset_class, reason=reason)
        if asset_class == "crypto" and ("funding" in given or FUNDING_COLUMN in extras):
            values["interest"] = Amount("%", 0)  # A perpetual's funding pays for its leverage.
        values |= given
        if "spread" not in values and SPREAD_COLUMN in extras:
            values["spread_column"] = 1.0
        resolved = Instrument(**{"maker_fee": values["fee"], **values})
        return resolved if self.cost_factor is None else resolved.with_costs_times(self.cost_factor)

    def pinned(self, markets: Sequence[Bars]) -> Self:
        """With these markets' rows alone, and the defaults of their classes written out."""
        classes = sorted(set(map(self._class_of, markets)))
        rows = {bars.symbol: row for bars in markets if (row := self.row_of(bars.symbol))}
        defaults = {it: InstrumentSettings.model_construct(**self._defaults(it)) for it in classes}
        return self.model_copy(update={"instruments": rows or None, "class_defaults": defaults})

    def passed_on(self, markets: Sequence[Bars], newer: Collection[str], are_same: bool) -> Self:
        """From a job on these markets to another, whose `newer` keys also win over the rows.

        If its markets `are_same`, they keep their classes whatever their files now show, and a
        lone one its row, whatever it is now called.
        """
        rows: dict[str, dict[str, Any]] = {}
        for bars in markets:
            row = self.row_of(bars.symbol) or InstrumentSettings()
            own = {"asset_class": self._class_of(bars)} if are_same else {}
            rows[bars.symbol] = {k: v for k, v in (own | row.given).items() if k not in newer}
        if are_same and len(markets) == 1:
            return self.model_copy(update={**rows[markets[0].symbol], "instruments": None})
        kept = {it: InstrumentSettings.model_construct(**row) for it, row in rows.items() if row}
        return self.model_copy(update={"instruments": kept or None})

    def _class_of(self, bars: Bars) -> str:
        return str(self._given_for(bars).get("asset_class", bars.asset_class))

    def _given_for(self, bars: Bars) -> dict[str, Any]:
        row = self.row_of(bars.symbol)
        return self.given | (row.given if row else {})

    def _defaults(self, asset_class: str) -> dict[str, Any]:
        stored = (self.class_defaults or {}).get(asset_class)
        return defaults_of(asset_class).given | (stored.given if stored else {})
