"""The settings that decide a bot's figures."""

from functools import cache
from typing import Annotated, Any, Self

from pydantic import model_validator

from orchestrator.config.model import AsText, Model, Parsed, number, one_of, optional, rate, whole
from orchestrator.data.asset_classes import AS_GIVEN
from orchestrator.data.bars import SPREAD_COLUMN, Bars
from orchestrator.data.funding import FUNDING_COLUMN, INTERVALS
from orchestrator.data.settings import AssetClass
from orchestrator.engine.instrument import CLASS_DEFAULTS, MARGINS, Instrument
from orchestrator.errors import InputError
from orchestrator.kernels.trading.baskets import COMBINATIONS
from orchestrator.kernels.trading.structures import Weights
from orchestrator.units import Amount, parse_spread

OBJECTIVES = (
    "sharpe_ratio",
    "sortino_ratio",
    "calmar_ratio",
    "total_return",
    "profit_factor",
    "return_over_drawdown",
    "worst_cycle_return",
    "weighted",
)
MAX_CYCLES = 1000
UNFORCED_CYCLES = 10  # the parts that are measured where `cycles` is unset
MAX_COUNT = 2**31 - 1

WeightName = Annotated[str, Parsed(one_of("metric", Weights._fields))]
Money = Annotated[float | None, Parsed(optional(number(0, 1e9)))]
Quantity = Annotated[float | None, Parsed(optional(number(1e-12, 1e12)))]
Swap = Annotated[Amount | None, Parsed(optional(rate(-1000, 1000))), AsText]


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
    funding_interval: Annotated[str | None, Parsed(optional(one_of("interval", [*INTERVALS])))] = (
        None
    )
    maintenance: Annotated[Amount | None, Parsed(optional(rate(0, 50))), AsText] = None

    @property
    def given(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in InstrumentSettings.model_fields}
        return {name: value for name, value in values.items() if value is not None}


@cache
def class_defaults(asset_class: str) -> InstrumentSettings:
    return InstrumentSettings.checked(CLASS_DEFAULTS[asset_class])


class BacktestSettings(InstrumentSettings):
    instruments: dict[str, InstrumentSettings] | None = None  # by symbol
    cost_factor: Annotated[float | None, Parsed(optional(number(0, 100)))] = None
    balance: Annotated[float, Parsed(number(1e-9, 1e15))] = 10_000.0
    ruin: Annotated[Amount, Parsed(rate(0, 100)), AsText] = Amount("%", 10)

    # Positions close at the end of each. Unset, they close only at the end of the window.
    cycles: Annotated[int | None, Parsed(optional(whole(1, MAX_CYCLES)))] = None
    bars_per_year: Annotated[float | None, Parsed(optional(number(1e-3, 1e12)))] = None

    objective: Annotated[str, Parsed(one_of("objective", OBJECTIVES))] = "sharpe_ratio"
    combine: Annotated[str, Parsed(one_of("choice", COMBINATIONS))] = (
        "mean"  # a basket's objectives
    )
    weights: dict[WeightName, Annotated[float, Parsed(number(-1e9, 1e9))]] | None = None
    min_trades: Annotated[int, Parsed(whole(0, MAX_COUNT))] = 30
    max_drawdown: Annotated[Amount | None, Parsed(optional(rate(0, 100))), AsText] = None
    max_liquidations: Annotated[int | None, Parsed(optional(whole(0, MAX_COUNT)))] = None
    min_profitable_cycles: Annotated[int, Parsed(whole(0, MAX_CYCLES))] = 0

    @model_validator(mode="before")
    @classmethod
    def _weights_imply_their_objective(cls, values: Any) -> Any:
        has_weights = isinstance(values, dict) and values.get("weights") is not None
        return {"objective": "weighted", **values} if has_weights else values

    @model_validator(mode="after")
    def _check_objective(self) -> Self:
        if self.objective == "weighted" and not any((self.weights or {}).values()):
            raise InputError('the objective "weighted" needs a [weights] table in the config file')
        return self

    def written(self) -> dict[str, Any]:
        # Said outright, since a replay takes a config that is silent for one cycle.
        return super().written() | {"cycles": self.cycles or "none"}

    def instrument(self, bars: Bars | None) -> Instrument:
        """The class's defaults, under the settings for all markets, under the symbol's own row."""
        own = (self.instruments or {}).get(bars.symbol) if bars else None
        given, extras = self.given | (own.given if own else {}), bars.extras if bars else {}
        if "asset_class" in given or bars is None:
            found = {"asset_class": given.get("asset_class", "crypto"), "reason": AS_GIVEN}
        else:
            found = {"asset_class": bars.asset_class, "reason": bars.asset_class_reason}
        values = class_defaults(found["asset_class"]).given | found
        if found["asset_class"] == "crypto" and ("funding" in given or FUNDING_COLUMN in extras):
            values["interest"] = Amount("%", 0)  # A perpetual's funding pays for its leverage.
        if "spread" not in given and SPREAD_COLUMN in extras:
            values["spread_column"] = 1.0
        values |= given
        resolved = Instrument(**{"maker_fee": values["fee"], **values})
        return resolved if self.cost_factor is None else resolved.with_costs_times(self.cost_factor)

    @property
    def cycle_count(self) -> int:
        return self.cycles or UNFORCED_CYCLES

    @property
    def objective_weights(self) -> Weights:
        if self.objective == "weighted" and self.weights:
            return Weights(**self.weights)
        return Weights(**{self.objective: 1.0})
