"""What it costs to trade one market, and on what terms."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from orchestrator.data.bars import SPREAD_COLUMN, Bars, Floats
from orchestrator.units import Amount

MARGINS = ("isolated", "cross")

_IN_EVERY_CLASS = {
    "commission": 0,
    "min_commission": 0,
    "multiplier": 1,
    "margin": "cross",
    "swap_long": "0%",
    "swap_short": "0%",
    "interest": "0%",
    "funding": "0%",
    "maintenance": "0.4%",
}
_BY_CLASS = {
    "crypto": {"fee": "0.06%", "slippage": "0.01%", "margin": "isolated", "interest": "10%"},
    "stocks": {"fee": "0.01%", "slippage": "0.05%", "swap_short": "0.5%", "interest": "6%"},
    "fx": {"fee": "0.003%", "slippage": "0.005%", "swap_long": "1%", "swap_short": "1%"},
    "futures": {"fee": "0.003%", "slippage": "0.01%"},
}
# As a config would write them.
CLASS_DEFAULTS = {name: _IN_EVERY_CLASS | own for name, own in _BY_CLASS.items()}

_CHARGED_RATES = ("fee", "maker_fee", "slippage", "spread", "swap_long", "swap_short", "interest")


@dataclass(frozen=True, kw_only=True)
class Instrument:
    """Every account setting of one market, resolved."""

    asset_class: str
    reason: str  # for the class
    fee: Amount
    maker_fee: Amount
    slippage: Amount
    spread: Amount | None = None  # a rate, or points
    spread_column: float = 0.0  # how many times the file's own spread is paid
    commission: float  # money for each contract, each way
    min_commission: float  # money for each fill
    multiplier: float  # units of the asset in a contract
    lot_size: float | None = None  # in contracts
    margin: str
    swap_long: Amount  # a year, like the next two
    swap_short: Amount
    interest: Amount
    funding: Amount  # each interval, unless the bars have their own rates
    funding_interval: str | None = None
    maintenance: Amount

    @property
    def spread_rate(self) -> float:
        """The part of the spread that is a share of the price."""
        return self.spread.value if self.spread and self.spread.unit == "%" else 0.0

    @property
    def fill_rate(self) -> float:
        """The share of its value that a fill pays."""
        return self.fee.value + self.spread_rate / 2

    def spread_points(self, bars: Bars) -> Floats:
        """The part that is in the price's own units, at each bar."""
        if self.spread_column:
            return self.spread_column * bars.extras[SPREAD_COLUMN]
        points = self.spread.value if self.spread and self.spread.unit == "points" else 0.0
        return np.full(len(bars), points)

    @property
    def charged(self) -> list[str]:
        """The names of the costs that are not 0, beside the fee."""
        amounts = {
            "slippage": self.slippage.number,
            "maker fee": self.maker_fee != self.fee,
            "spread": self.spread_column or (self.spread and self.spread.number),
            "commission": self.commission,
            "minimum commission": self.min_commission,
            "swaps": self.swap_long.number or self.swap_short.number,
            "margin interest": self.interest.number,
        }
        return [name for name, amount in amounts.items() if amount]

    def cost_of_a_fill(self, bars: Bars) -> float:
        """Of a usual market order, over its value. A minimum commission is left out."""
        money = self.spread_points(bars) / 2 + self.commission / self.multiplier
        return self.fill_rate + self.slippage.value + float(np.mean(money / bars.close))

    def written(self) -> dict[str, Any]:
        """For JSON, with rates as a config has them."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: str(it) if isinstance(it, Amount) else it for name, it in values.items()}

    def with_costs_times(self, factor: float) -> Self:
        """What is earned stays as it is, and so does funding, which may be paid either way."""
        rates = {name: getattr(self, name) for name in _CHARGED_RATES}
        scaled: dict[str, Any] = {
            name: replace(rate, number=factor * rate.number)
            for name, rate in rates.items()
            if rate is not None and rate.number > 0
        }
        return replace(
            self,
            **scaled,
            spread_column=factor * self.spread_column,
            commission=factor * self.commission,
            min_commission=factor * self.min_commission,
        )
