"""A `SOURCE`, and the bots that it stands for: a bot file, `RUN:ID` or `RUN`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.api.arguments import Config, split_config, split_source
from orchestrator.api.stored_run import StoredRun
from orchestrator.bots.definition import Bot, read_bot
from orchestrator.config.loader import load_settings, rooted_at
from orchestrator.databank.settings import Choice
from orchestrator.engine.account_settings import AccountSettings
from orchestrator.engine.universe import Universe, read_universe
from orchestrator.errors import InputError, located
from orchestrator.files import PathText, user_path
from orchestrator.jobs.backtests.assumptions import other_timeframe
from orchestrator.jobs.observer import Observer
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.leaderboard import featured_row
from orchestrator.runs.migrations import knows_asset_classes
from orchestrator.searches.settings import SearchSettings
from orchestrator.units import parse_count

# In Python also a run, a run with an id, or a bot file's content.
Source = PathText | StoredRun | tuple[StoredRun | PathText, int] | Mapping[str, Any]
Settings = TypeVar("Settings", bound=BotJobSettings)

_OF_ITS_OWN_SEARCH = (
    "top",
    "keep",
    "min_trades",
    "max_drawdown",
    "max_liquidations",
    "min_profitable_cycles",
)
_OF_ITS_OWN_BARS = ("data", "start", "warm_up", "holdout_symbols")


@dataclass(frozen=True)
class SourcedBot:
    bot: Bot
    run: StoredRun | None = None
    bot_id: int | None = None
    file: Path | None = None

    @property
    def id(self) -> int:
        assert self.bot_id is not None
        return self.bot_id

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
    if not found.folder.bot_result["top"]:
        raise InputError(f"no bot qualified in {found.folder.path}; name one as RUN:ID")
    best = featured_row(found.folder.bot_result)
    return SourcedBot(Bot.checked(best["bot"]), found, best["bot_id"])


def open_sources(sources: Any, command: str, choice: Choice) -> list[StoredRun | SourcedBot]:
    is_one = not isinstance(sources, list | tuple) or (
        len(sources) == 2 and isinstance(sources[1], int)
    )
    opened = [open_source(each, command) for each in ([sources] if is_one else sources)]
    if not opened:
        raise InputError(f"{command} needs a source: a bot file, RUN:ID or RUN")
    if choice.is_made and not any(isinstance(each, StoredRun) for each in opened):
        raise InputError(
            "--where, --sort, --distinct and --limit choose among a run's rows; name a RUN"
        )
    return opened


def runs_of(sources: Sequence[StoredRun | SourcedBot]) -> list[StoredRun]:
    runs = (each if isinstance(each, StoredRun) else each.run for each in sources)
    return list({run.path: run for run in runs if run is not None}.values())


def market_for(
    sources: Sequence[StoredRun | SourcedBot],
    model: type[Settings],
    data: Any,
    config: Config,
    flags: Mapping[str, Any],
    observer: Observer,
    *,
    is_continued: bool = False,
) -> tuple[Settings, Universe]:
    """The first run's settings, under the config's, under the flags. Other bars are read afresh.

    They are other markets, unless the run `is_continued` on them.
    """
    path, written = split_config(config)
    named, table = split_source("data", data)
    runs, inherited = runs_of(sources), dict[str, Any]()
    is_new = data is not None or "data" in written
    if runs:
        own = runs[0].bot_job("this command")
        dropped = {*_OF_ITS_OWN_SEARCH, *(_OF_ITS_OWN_BARS if is_new else ())}
        found = rooted_at(runs[0].folder.path, own.config()) | {"looks": own.settings.looks}
        found |= account_of_run(runs[0], {*flags, *written}, is_continued)
        if is_new and not is_continued and not knows_asset_classes(runs[0].folder.manifest):
            dropped.add("asset_class")
        inherited = {k: v for k, v in found.items() if k in model.model_fields.keys() - dropped}
        if is_new and own.settings.adjust is not None:  # Its config needs none for its own bars.
            inherited["adjust"] = own.settings.adjust
        if (flags.get("objective") or written.get("objective")) not in (None, "weighted"):
            inherited.pop("weights", None)
        if "max_open" in {*flags, *written}:
            inherited.pop("combine", None)
    values = {key: value for key, value in written.items() if key not in about_making_bots()}
    checked = load_settings(model, path, {**flags, **named}, inherited | values)
    market = read_universe(checked, table)
    if "instruments" in {*flags, *written}:
        checked.check_instruments(market)
    lengths = {run.bot_job("this command").universe.bars.interval_seconds for run in runs}
    for seconds in lengths - {market.bars.interval_seconds}:
        observer.warn(other_timeframe(market.bars.symbol, market.bars, seconds))
    return checked, market


def account_of_run(run: StoredRun, newer: Collection[str], is_continued: bool) -> dict[str, Any]:
    """As a config. `newer` are the keys that will be laid over it."""
    job = run.bot_job("this command")
    markets = [market.bars for market in job.universe.all_markets]
    passed = job.settings.passed_on(markets, newer, is_continued)
    own = {k: v for k, v in passed.written().items() if k in AccountSettings.model_fields}
    return {"instruments": None} | own


def about_making_bots() -> set[str]:
    """The keys of a job's config that a job on written-out bots has no use for."""
    keys = {*SearchSettings.model_fields, "bot", "parameters", "constraints"}
    return keys - {*BotJobSettings.model_fields}


def open_source(source: Source, command: str) -> StoredRun | SourcedBot:
    """The finished run of bots, or the one bot, that it names."""
    if isinstance(source, Mapping):
        return SourcedBot(Bot.checked(dict(source)))
    if isinstance(source, tuple) and len(source) == 2:
        return _bot_of(_run_of(source[0], command), source[1], command)
    if isinstance(source, StoredRun):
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


def _run_of(source: StoredRun | PathText, command: str) -> StoredRun:
    run = source if isinstance(source, StoredRun) else StoredRun(RunFolder.open(user_path(source)))
    run.require_bots(command)
    return run


def _bot_of(run: StoredRun, written: object, command: str) -> SourcedBot:
    with located(f"{run.folder.path}:{written}"):
        bot_id = parse_count(written)
        if not 0 <= bot_id < (total := run.folder.manifest["total"]):
            raise InputError(f"this run's ids go from 0 to {total - 1:,}")
        return SourcedBot(run.bot_job(command).bots([bot_id])[0], run, bot_id)
