"""The settings that decide a bot's figures."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from orchestrator.config.model import AsText, Parsed, number, one_of, optional, rate, whole
from orchestrator.engine.account_settings import AccountSettings
from orchestrator.errors import InputError
from orchestrator.kernels.trading.baskets import COMBINATIONS, MAX_MARKETS
from orchestrator.kernels.trading.structures import MAX_POSITIONS, Weights
from orchestrator.units import Amount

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


class BacktestSettings(AccountSettings):
    # Positions close at the end of each. Unset, they close only at the end of the window.
    cycles: Annotated[int | None, Parsed(optional(whole(1, MAX_CYCLES)))] = None
    bars_per_year: Annotated[float | None, Parsed(optional(number(1e-3, 1e12)))] = None
    # All markets share one account, with so many positions at most. Unset, each has its own.
    max_open: Annotated[int | None, Parsed(optional(whole(1, MAX_MARKETS * MAX_POSITIONS)))] = None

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
        if self.max_open and self.combine != "mean":
            raise InputError(
                "--combine is for an account a market, and with --max-open a bot is ranked by its "
                "one account; leave one of them out"
            )
        return self

    def written(self) -> dict[str, Any]:
        # Said outright, since a replay takes a config that is silent for one cycle.
        return super().written() | {"cycles": self.cycles or "none"}

    @property
    def cycle_count(self) -> int:
        return self.cycles or UNFORCED_CYCLES

    @property
    def objective_weights(self) -> Weights:
        if self.objective == "weighted" and self.weights:
            return Weights(**self.weights)
        return Weights(**{self.objective: 1.0})
