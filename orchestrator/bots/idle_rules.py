"""A bot without each of its rules, filters and exit rules in turn."""

from collections.abc import Iterator
from typing import TypedDict

from orchestrator.bots.definition import Bot


class LeftOut(TypedDict):
    field: str  # rules, filters or exit_rules
    index: int  # in that list, from 0
    min_votes: int  # of the bot without it


def without_each(bot: Bot) -> Iterator[tuple[LeftOut, Bot]]:
    """A rule that always holds is a vote given away, so each is also left out with its vote."""
    for field in ("rules", "filters", "exit_rules"):
        listed = getattr(bot, field)
        for index in range(len(listed)):
            rest, votes = (*listed[:index], *listed[index + 1 :]), [bot.min_votes]
            if field == "rules":
                votes = [n for n in (bot.min_votes, bot.min_votes - 1) if 1 <= n <= len(rest)]
            for needed in votes:
                shorter = bot.model_copy(update={field: rest, "min_votes": needed})
                yield LeftOut(field=field, index=index, min_votes=needed), shorter
