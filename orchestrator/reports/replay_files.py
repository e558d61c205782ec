"""The files that `replay` writes. Each writer takes the name of what was replayed."""

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.engine.replay import Replay
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.assumptions import describe_costs, funded_bars
from orchestrator.reports.blocks import Block, Page, Section, Text
from orchestrator.reports.page import write_page
from orchestrator.reports.signals import write_signals
from orchestrator.reports.spreadsheets import write_csv
from orchestrator.reports.views.cells import describe_period
from orchestrator.reports.views.markets import basket_view, trades_by_market
from orchestrator.reports.views.replay import bot_view
from orchestrator.reports.views.trades import price_layers, trades_table

if TYPE_CHECKING:
    from orchestrator.tradelogs.replay import CombinationReplay

_CAUTION = (
    "This is one backtest, with no verdict. If the bot was chosen or tuned on these bars, "
    "its figures are better than it can be expected to do."
)


def write_trades(path: Path, replay: "Replay | CombinationReplay", name: str) -> None:
    write_csv(path, replay.trades, replay.trade_table().column_names)


def write_bar_by_bar(path: Path, replay: Replay, name: str) -> None:
    if replay.is_basket:
        raise InputError(
            "--signals is of one market with its own account; choose one with --symbol"
        )
    write_signals(path, replay)


def write_replay_page(path: Path, replay: Replay, name: str) -> None:
    bars = replay.window.bars
    # Bars before --start, with --warm-up, are no search window.
    held_out = replay.window.first > 0 and not getattr(replay.settings, "warm_up", False)
    title = "Holdout" if held_out else "Backtest"
    blocks: list[Block] = [
        Text(n, "note") for n in (_CAUTION, *(f"Data: {w}" for w in bars.warnings))
    ]
    if replay.is_basket:
        blocks += basket_view({title: replay}, {"markets": replay.by_market}, "bot")
        trades = trades_by_market({title: replay}, None)
    else:
        blocks.append(
            bot_view({title: replay}, price_layers(bars, 0 if held_out else len(bars)), "bot")
        )
        trades = [trades_table(replay, link="bot")]
    sections = [Section("Backtest", blocks)]
    if len(replay.positions):
        sections.append(Section("Every trade", trades))
    costs = describe_costs(replay.settings, funded_bars(replay.window.members))
    subtitle = f"{describe_period(bars)}. Costs: {costs}."
    write_page(path, Page(f"{name} on {bars.symbol}", subtitle, bars.synthetic, sections))
