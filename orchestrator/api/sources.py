"""A `SOURCE`, and the bots that it stands for: a bot file, `RUN:ID` or `RUN`."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from orchestrator.api.run import Run, open_run
from orchestrator.bots.definition import Bot, read_bot
from orchestrator.errors import InputError, located
from orchestrator.files import PathText, user_path
from orchestrator.units import parse_count

# In Python also a run, a run with an id, or a bot file's content.
Source = PathText | Run | tuple[Run | PathText, int] | Mapping[str, Any]


@dataclass(frozen=True)
class SourcedBot:
    bot: Bot
    run: Run | None = None
    bot_id: int | None = None
    file: Path | None = None

    @property
    def name(self) -> str:
        """As a `SOURCE` would name it."""
        if self.run is not None:
            return f"{self.run.folder.path}:{self.bot_id}"
        return "the bot" if self.file is None else str(self.file)


def one_bot(source: Source, command: str) -> SourcedBot:
    """A run stands for its best bot. `command` is named if the run has no bots."""
    found = open_source(source, command)
    if isinstance(found, SourcedBot):
        return found
    if not (top := found.folder.result["top"]):
        raise InputError(f"no bot qualified in {found.folder.path}; name one as RUN:ID")
    return SourcedBot(Bot.checked(top[0]["bot"]), found, top[0]["bot_id"])


def open_source(source: Source, command: str) -> Run | SourcedBot:
    """The finished run of bots, or the one bot, that it names."""
    if isinstance(source, Mapping):
        return SourcedBot(Bot.checked(dict(source)))
    if isinstance(source, tuple) and len(source) == 2:
        return _bot_of(_run_of(source[0], command), source[1], command)
    if isinstance(source, Run):
        return _run_of(source, command)
    if not isinstance(source, str | PathLike):
        raise InputError(f"a source is a bot file, RUN:ID or RUN, not {type(source).__name__}")
    # A name that exists wins, since a colon can be part of one.
    if (path := user_path(source)).is_dir():
        return _run_of(path, command)
    if path.exists():
        return SourcedBot(read_bot(path), file=path)
    folder, _, bot_id = fspath(source).rpartition(":")
    if folder and user_path(folder).is_dir():
        return _bot_of(_run_of(folder, command), bot_id, command)
    raise InputError(
        f"{source} does not exist; a source is a bot file, RUN:ID or RUN, "
        "and `orchestrator runs` lists the runs"
    )


def _run_of(source: Run | PathText, command: str) -> Run:
    run = source if isinstance(source, Run) else open_run(source)
    run.require_bots(command)
    return run


def _bot_of(run: Run, written: object, command: str) -> SourcedBot:
    with located(f"{run.folder.path}:{written}"):
        bot_id = parse_count(written)
        if not 0 <= bot_id < (total := run.folder.manifest["total"]):
            raise InputError(f"this run's ids go from 0 to {total - 1:,}")
        return SourcedBot(run.bot_job(command).bots([bot_id])[0], run, bot_id)
