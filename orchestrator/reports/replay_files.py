"""The files that `replay` writes. Each writer takes the name of what was replayed."""

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.engine.replay import Replay
from orchestrator.jobs.backtests.assumptions import describe_costs
from orchestrator.reports.blocks import Page, Section, Text
from orchestrator.reports.page import write_page
from orchestrator.reports.sections.bot import bot_view
from orchestrator.reports.sections.trades import price_layers, trades_table
from orchestrator.reports.signals import write_signals
from orchestrator.reports.spreadsheets import write_csv
from orchestrator.reports.typography import describe_period

if TYPE_CHECKING:
    from orchestrator.tradelogs.replay import CombinationReplay

_CAUTION = (
    "This is one backtest, with no verdict. If the bot was chosen or tuned on these bars, "
    "its figures are better than it can be expected to do."
)


def write_trades(path: Path, replay: "Replay | CombinationReplay", name: str) -> None:
    write_csv(path, replay.trades, replay.trade_table().column_names)


def write_bar_by_bar(path: Path, replay: Replay, name: str) -> None:
    write_signals(path, replay)


def write_replay_page(path: Path, replay: Replay, name: str) -> None:
    bars, held_out = replay.window.bars, replay.window.first > 0
    prices = price_layers(bars, 0 if held_out else len(bars))
    view = bot_view({"Holdout" if held_out else "Backtest": replay}, prices, "bot")
    notes = [Text(note, "note") for note in (_CAUTION, *(f"Data: {w}" for w in bars.warnings))]
    sections = [Section("Backtest", [*notes, view])]
    if len(replay.positions):
        sections.append(Section("Every trade", [trades_table(replay)]))
    subtitle = f"{describe_period(bars)}. Costs: {describe_costs(replay.settings, bars)}."
    write_page(path, Page(f"{name} on {bars.symbol}", subtitle, bars.synthetic, sections))
