"""The files that `replay` writes. Each writer takes the name of what was replayed."""

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.engine.replay import Replay
from orchestrator.errors import InputError
from orchestrator.reports.page import write_page
from orchestrator.reports.signals import write_signals
from orchestrator.reports.spreadsheets import write_csv
from orchestrator.reports.views.replay import replay_view

if TYPE_CHECKING:
    from orchestrator.tradelogs.replay import CombinationReplay

_LISTED_TRADES, _LISTED_MARKETS = 1000, 2000


def write_trades(path: Path, replay: "Replay | CombinationReplay", name: str) -> None:
    write_csv(path, replay.trades, replay.trade_table().column_names)


def write_bar_by_bar(path: Path, replay: Replay, name: str) -> None:
    if replay.is_basket:
        raise InputError("--signals is of one market; choose one with --symbol")
    write_signals(path, replay)


def write_replay_page(path: Path, replay: Replay, name: str) -> None:
    write_page(path, replay_view(replay, name, _LISTED_TRADES, _LISTED_MARKETS))
