"""The settings of `submit`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from orchestrator.bots.generators import NEWEST_GENERATOR
from orchestrator.bots.space_settings import SpaceSettings
from orchestrator.config.model import Model, Parsed, whole
from orchestrator.errors import InputError
from orchestrator.jobs.settings import MAX_IDS, RankingSettings, Share
from orchestrator.units import Amount


class EvolutionSettings(Model):
    parents: Annotated[int, Parsed(whole(2, 1024))] = 256
    tournament: Annotated[int, Parsed(whole(1, 64))] = 2
    crossover: Share = Amount("%", 60)
    mutation: Share = Amount("%", 10)
    immigrants: Share = Amount("%", 10)
    most_alike: Annotated[int, Parsed(whole(1, 1024))] = 8  # parents with one set of indicators


class SearchSettings(RankingSettings):
    bots: Annotated[int, Parsed(whole(1, MAX_IDS))] = 1_000_000
    generator: Annotated[int, Parsed(whole(1, NEWEST_GENERATOR))] = NEWEST_GENERATOR
    generations: Annotated[int, Parsed(whole(1, 100_000))] = 1
    space: SpaceSettings = Field(default_factory=SpaceSettings)
    evolution: EvolutionSettings = Field(default_factory=EvolutionSettings)

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if self.bots * self.generations > MAX_IDS:
            raise InputError(f"--bots times --generations must be at most {MAX_IDS:,}")
        return self
