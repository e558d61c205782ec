"""The settings of whole jobs. A config file's keys are the flags' names, with underscores."""

import math
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from orchestrator.cluster.options import DEFAULT_DASHBOARD, DEVICES, ClusterOptions
from orchestrator.config.model import (
    AsText,
    Model,
    Parsed,
    Switch,
    Text,
    one_of,
    optional,
    rate,
    whole,
)
from orchestrator.data.read.baskets import is_subset
from orchestrator.data.settings import BasketSettings, MarketSettings
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.split import SplitUniverse
from orchestrator.engine.universe import Universe
from orchestrator.errors import InputError
from orchestrator.files import user_path
from orchestrator.runs.look_record import OFF, LookRecord
from orchestrator.units import Amount

MAX_IDS = 10**12
MAX_TOP = 10_000
KEEP_CHOICES = ("auto", "none", "profitable", "all")

Share = Annotated[Amount, Parsed(rate(0, 100)), AsText]


class MachineSettings(Model):
    """None of these changes a result."""

    device: Annotated[str, Parsed(one_of("device", DEVICES))] = "auto"
    workers: Annotated[int | None, Parsed(optional(whole(1, 100_000)))] = None
    batch_size: Annotated[int | None, Parsed(optional(whole(1, MAX_IDS)))] = None
    scheduler: Text | None = None
    dashboard: Text = DEFAULT_DASHBOARD
    tls: Text | None = None
    insecure: Switch = False

    def cluster_options(self, client: Any = None) -> ClusterOptions:
        values = {name: getattr(self, name) for name in MachineSettings.model_fields}
        options = ClusterOptions(**values, client=client)
        options.check()
        return options


class RunSettings(MachineSettings):
    """What every kind of job has."""

    out: Annotated[Text, AfterValidator(lambda out: str(user_path(out)))] | None = None
    top: Annotated[int, Parsed(whole(1, MAX_TOP))] = 10
    keep: Annotated[str, Parsed(one_of("choice", KEEP_CHOICES))] = "auto"


def _whole_path(looks: str) -> str:
    """A run may be resumed from another folder."""
    return looks if looks == OFF else str(user_path(looks).absolute())


class LookSettings(Model):
    looks: Annotated[Text, AfterValidator(_whole_path)] | None = None

    @property
    def record(self) -> LookRecord | None:
        return LookRecord.chosen(self.looks)


class JobSettings(MarketSettings, RunSettings, LookSettings):
    holdout: Annotated[Amount, Parsed(rate(0, 95)), AsText] = Amount("%", 20)

    def held_out(self, count: int) -> int:
        """How many of `count` bars or trades are the holdout. Exact: 29% of 100 is 29."""
        return math.floor(count * Fraction(repr(self.holdout.number)) / 100)


class BotJobSettings(BasketSettings, JobSettings, BacktestSettings):
    seed: Annotated[int, Parsed(whole(0, 2**63 - 1))] = 0

    def check_instruments(self, universe: Universe) -> None:
        symbols = [market.bars.symbol for market in universe.all_markets]
        self.check_symbols(symbols, is_subset(self.symbols))

    def split(self, universe: Universe) -> SplitUniverse:
        whole, held_out = universe.with_holdout(self.held_out)
        return SplitUniverse(whole, self, held_out)


class RankingSettings(BotJobSettings):
    """Of a job that ranks many bots. A replay of one may have fewer cycles than it asks for."""

    @model_validator(mode="after")
    def _check_cycles(self) -> Self:
        if self.min_profitable_cycles > self.cycle_count:
            raise InputError(
                f"min_profitable_cycles is {self.min_profitable_cycles}, "
                f"but there are only {self.cycle_count} cycles"
            )
        return self
