"""A trade log's combination, trade by trade, for the terminal."""

from datetime import datetime
from typing import Any

from orchestrator.data.timeframes import format_span
from orchestrator.figures import figure, percent, price
from orchestrator.reports.terminal.draw import print_heading, print_paragraph, print_table
from orchestrator.tradelogs.description import describe_combination
from orchestrator.tradelogs.replay import CombinationReplay

_HEADERS = ("Row", "Ticker", "Side", "Entered (UTC)", "Held", "Entry", "Exit", "Return", "Reason")


def print_replay(replay: CombinationReplay) -> None:
    print_heading(f"Combination {replay.bot_id}, in the {replay.window}")
    for line in describe_combination(replay.parameters):
        print_paragraph(line, indent="  ")
    print()
    if replay.trades:
        is_ladder = len(replay.parameters["stages"]) > 1
        rows = [_cells(trade, is_ladder) for trade in replay.trades]
        print_table(_HEADERS, rows, left=(*_HEADERS[1:4], "Reason"))
        print()
    metrics = replay.metrics
    print_paragraph(
        f"Took {len(replay.trades):,} of {len(replay.trades) + replay.skipped:,} trades: "
        f"{metrics['targets']:,} left at the target, {metrics['stops']:,} at a stop and "
        f"{metrics['neither']:,} at their last price."
    )
    print_paragraph(
        f"Sum of returns {percent(metrics['sum_return'], signed=True, digits=2)}, "
        f"mean {percent(metrics['mean_return'], signed=True, digits=3)}, "
        f"win rate {percent(metrics['win_rate'])}, "
        f"profit factor {figure(metrics['profit_factor'])}, "
        f"t-statistic {figure(metrics['t_statistic'])}."
    )


def _cells(trade: dict[str, Any], is_ladder: bool) -> list[str]:
    entered, left = (datetime.fromisoformat(trade[name]) for name in ("entry_time", "exit_time"))
    return [
        str(trade["row"]),
        trade["ticker"],
        trade["side"],
        f"{entered:%Y-%m-%d %H:%M:%S}",
        " ".join(format_span(max(0, round((left - entered).total_seconds()))).split()[:2]),
        *(price(trade[name]) for name in ("entry_price", "exit_price")),
        percent(trade["return"], signed=True, digits=3),
        trade["reason"] + (f" {trade['stage']}" if is_ladder else ""),
    ]
