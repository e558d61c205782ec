"""The settings of `validate`. The keys are the flags' names."""

from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, field_validator

from orchestrator.config.model import AsText, Parsed, Switch, Text, one_of, optional, rate, whole
from orchestrator.data.bars import MAX_BARS
from orchestrator.data.settings import MarketSettings
from orchestrator.errors import InputError
from orchestrator.jobs.settings import MAX_IDS, LookSettings
from orchestrator.units import Amount, parse_count

PARTS = ("walk-forward", "permutation", "overfitting")
_MOST_BOTS = 20


def _parse_bots(written: object) -> int:
    return MAX_IDS if written == "all" else whole(1, MAX_IDS)(written)


def _parse_parts(written: object) -> tuple[str, ...]:
    entries = written if isinstance(written, list | tuple) else [written]
    names = [name.strip() for entry in entries for name in str(entry).split(",")]
    return tuple(one_of("part", PARTS)(name.replace("_", "-")) for name in names)


_OneOrMany = BeforeValidator(lambda files: files if isinstance(files, list | tuple) else [files])


def _parse_ids(written: object) -> tuple[int, ...]:
    entries = written if isinstance(written, list | tuple) else [written]
    ids = dict.fromkeys(parse_count(each) for entry in entries for each in str(entry).split(","))
    if len(ids) > _MOST_BOTS:
        raise InputError(f"at most {_MOST_BOTS} bots can be validated at once; `retest` takes more")
    return tuple(ids)


class ValidationSettings(MarketSettings, LookSettings):
    """What it has of `MarketSettings` says how the files of `also` are read."""

    bot: Annotated[tuple[int, ...], Parsed(_parse_ids), PlainSerializer(list)] = ()
    also: Annotated[tuple[Text, ...], _OneOrMany] = ()
    skip: Annotated[tuple[str, ...], Parsed(_parse_parts), PlainSerializer(list)] = ()
    bots: Annotated[int | None, Parsed(optional(_parse_bots))] = None
    seed: Annotated[int, Parsed(whole(0, 2**63 - 1))] = 0
    folds: Annotated[int, Parsed(whole(1, 1000))] = 5
    train: Annotated[Amount, Parsed(rate(1, 99)), AsText] = Amount("%", 50)
    gap: Annotated[int | None, Parsed(optional(whole(0, MAX_BARS)))] = None
    anchored: Switch = False
    permutations: Annotated[int | None, Parsed(optional(whole(1, 100_000)))] = None

    @field_validator("data")
    @classmethod
    def _refuse_data(cls, written: str | None) -> None:
        if written is not None:
            raise InputError("a run is validated on its own bars; name other markets with `also`")
