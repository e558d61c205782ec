"""A stored portfolio as a `SOURCE`: its members, each with its weight and its run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from orchestrator.api.sources import Source, SourcedBot
from orchestrator.api.stored_run import StoredRun
from orchestrator.bots.definition import Bot
from orchestrator.config.loader import read_json
from orchestrator.errors import InputError
from orchestrator.files import user_path
from orchestrator.portfolio.portfolio_json import PORTFOLIO, Member, Portfolio
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import MANIFEST
from orchestrator.runs.migrations import upgrade_portfolio


@dataclass(frozen=True)
class WeightedBot:
    sourced: SourcedBot
    weight: float = 1.0
    settings: Mapping[str, Any] = field(default_factory=dict)  # the portfolio's, over the run's
    needs_data: bool = False  # It did not trade its run's bars.
    symbols: Sequence[str] = ()  # its own, if the members trade different markets


def open_portfolio(source: Source) -> list[WeightedBot] | None:
    """The members that have a weight. None if the source is no portfolio's file or folder."""
    if not isinstance(source, str | PathLike):
        return None
    path = user_path(source)
    if path.is_dir() and not (path / MANIFEST).exists():
        path /= PORTFOLIO
    stored = read_json(path) if path.is_file() else None
    if not isinstance(stored, dict) or "members" not in stored:
        return None
    try:
        return _members(upgrade_portfolio(stored), path)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}); run `portfolio` again") from None


def _members(portfolio: Portfolio, path: Path) -> list[WeightedBot]:
    members, settings = portfolio["members"], portfolio["settings"]
    folders = [_run_folder(member, path) for member in members]
    runs = {it: StoredRun(RunFolder.open(it)) for it in filter(None, folders)}
    needs_data = portfolio["needs_data"]
    symbols = {
        folder: sorted(entry["symbol"] for entry in run.folder.manifest["markets"])
        for folder, run in runs.items()
    }
    differ = not needs_data and len(set(map(tuple, symbols.values()))) > 1
    weights = portfolio["mixes"][portfolio["weighting"]]["weights"]
    return [
        WeightedBot(
            SourcedBot(
                Bot.checked(member["bot"]),
                runs[folder] if folder else None,
                member["bot_id"],
                Path(member["source"]) if member["bot_id"] is None else None,
            ),
            weight,
            settings,
            needs_data,
            symbols[folder] if folder and differ else (),
        )
        for member, folder, weight in zip(members, folders, weights, strict=True)
        if weight > 0
    ]


def _run_folder(member: Member, path: Path) -> Path | None:
    """Of the run whose costs and timeframe the member traded with."""
    if (path.parent / MANIFEST).exists():
        return path.parent
    if member["run"] is None:
        return None
    if not ((folder := Path(member["run"])) / MANIFEST).exists():
        raise InputError(
            f"{path}: {member['source']} takes its costs from the run {folder}, which is not "
            "there; put it back, or run `portfolio` again"
        )
    return folder
