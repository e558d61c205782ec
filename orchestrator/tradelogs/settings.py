"""The settings of a trade-log grid."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from orchestrator.config.loader import load_settings, read_config
from orchestrator.config.model import (
    AsText,
    Parsed,
    Switch,
    Text,
    number,
    one_of,
    optional,
    rate,
    text,
    whole,
)
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.data.zones import parse_zone
from orchestrator.engine.settings import MAX_COUNT
from orchestrator.errors import InputError
from orchestrator.jobs.settings import BotJobSettings, JobSettings
from orchestrator.kernels.tradelogs.scoring import FIGURES
from orchestrator.tradelogs.headers import ROLES
from orchestrator.tradelogs.lists import Lists, parse_filters, parse_stages
from orchestrator.units import Amount


def _objective(written: object) -> str:
    if written not in FIGURES:
        raise InputError(
            f"{written!r} cannot rank a trade log; choose from what sums and counts give: "
            + ", ".join(FIGURES)
        )
    return str(written)


def hold_seconds(written: object) -> int:
    try:
        return parse_timeframe(str(written)).seconds
    except InputError:
        raise InputError(f'{written!r} is not a span; write it like "90s", "30m" or "2d"') from None


def _hold(written: object) -> str:
    hold_seconds(written)
    return str(written)


def _zone(written: object) -> str:
    try:
        parse_zone(text(written))
    except InputError as error:
        raise InputError(str(error).removeprefix("--timezone: ")) from None
    return text(written)


LeastRate = Annotated[Amount | None, Parsed(optional(rate(-1e9, 1e9))), AsText]
LeastNumber = Annotated[float | None, Parsed(optional(number(-1e9, 1e9)))]
Role = Annotated[str, Parsed(one_of("role", ROLES))]


class TradeGridSettings(JobSettings):
    trades: Text | None = None
    trades_timezone: Annotated[str | None, Parsed(optional(_zone))] = None
    trades_date_format: Text | None = None
    trade_columns: dict[Role, Text] | None = None
    max_hold: Annotated[str | None, Parsed(optional(_hold))] = None

    fill: Annotated[str, Parsed(one_of("fill", ("price", "level")))] = "price"
    fee: Annotated[Amount | None, Parsed(optional(rate(0, 10))), AsText] = None

    objective: Annotated[str, Parsed(_objective)] = "sum_return"
    min_trades: Annotated[int, Parsed(whole(0, MAX_COUNT))] = 30
    min_sum_return: LeastRate = None
    min_mean_return: LeastRate = None
    min_win_rate: Annotated[Amount | None, Parsed(optional(rate(0, 100))), AsText] = None
    min_profit_factor: LeastNumber = None
    min_t_statistic: LeastNumber = None
    top_per: Text | None = None
    seed: Annotated[int, Parsed(whole(0, 2**63 - 1))] = 0  # of the verdict's draws

    stages_first: Switch = False  # from the order of the file, which ids follow
    filters: Annotated[dict[str, Lists], Parsed(parse_filters)] = Field(default_factory=dict)
    stages: Annotated[list[Lists], Parsed(parse_stages)]

    @model_validator(mode="before")
    @classmethod
    def _note_order(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        tables = [key for key in values if key in ("filters", "stages")]
        return {"stages_first": tables == ["stages", "filters"], **values}

    @classmethod
    def read(
        cls, config: Path | None, overrides: Mapping[str, Any], values: Mapping[str, Any] | None
    ) -> Self:
        if values is None:
            values = read_config(config) if config else {}
        keys = cls.model_fields.keys() - {"timeframe", "known_at_close"}
        for key in overrides:
            if key not in keys:
                flag = "--" + key.replace("_", "-")
                raise InputError(f"{flag} does not apply to a trade log; leave it out")
        for_bots = {*BotJobSettings.model_fields, "bot", "parameters", "constraints"} - keys
        if refused := [key for key in values if key in for_bots]:
            raise InputError(
                f"{config or 'the grid'}: {refused[0]} applies to bots, not to a trade log, which "
                "has [filters] and [[stages]]; take it out"
            )
        return load_settings(cls, config, overrides, values)

    @property
    def limits(self) -> dict[str, float]:
        """The least that a ranked combination has of some figures."""
        given = {name: getattr(self, f"min_{name}") for name in FIGURES}
        return {
            name: least.value if isinstance(least, Amount) else least
            for name, least in given.items()
            if least is not None
        }

    @property
    def fees(self) -> float:
        """For the way in and the way out."""
        return 2 * self.fee.value if self.fee else 0.0

    @property
    def log_timezone(self) -> str | None:
        return self.trades_timezone or self.timezone
