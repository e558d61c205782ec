"""The flags that choose rows."""

from typing import Annotated, Any

from orchestrator.config.model import Model, Parsed, Text, number, optional, whole

MAX_CHOSEN = 1_000_000


def _parse_limit(written: Any) -> int:
    return MAX_CHOSEN + 1 if written == "all" else whole(1, MAX_CHOSEN)(written)


class Choice(Model):
    where: Text | None = None
    sort: Text | None = None
    distinct: Annotated[float | None, Parsed(optional(number(-1, 1)))] = None
    limit: Annotated[int | None, Parsed(optional(_parse_limit))] = None

    @property
    def is_made(self) -> bool:
        return any(value is not None for value in vars(self).values())
