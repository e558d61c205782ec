"""A replay for the terminal."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from orchestrator.bots.description import describe_bot
from orchestrator.engine.conclusions import explain_no_trade
from orchestrator.engine.replay import Replay
from orchestrator.figures import CURVE_FIGURES, figure, headings, metric, price
from orchestrator.jobs.backtests.assumptions import describe_costs, describe_market, funded_bars
from orchestrator.reports.terminal.draw import print_heading, print_paragraph, print_table
from orchestrator.reports.terminal.markets import print_curve, print_markets

_CURVE_POINTS = 80
_METRICS = (
    "final_balance", "profit_factor", "total_trades", "win_rate", "avg_win", "avg_loss",
    "max_consecutive_wins", "max_consecutive_losses", "profitable_cycles", "worst_cycle_return",
    "liquidations", "ruined",
)  # fmt: skip
_METRIC_ROWS = 4
_DIGITS = {"total_return": 2, "max_drawdown": 2, "worst_cycle_return": 2, "win_rate": 1}
_HEADERS = ("#", "Side", "Entered (UTC)", "Left (UTC)", "Entry", "Exit", "Profit", "Reason")


def print_replay(replay: Replay) -> None:
    bars = replay.window.bars
    print_heading(describe_market(bars))
    print_paragraph(
        f"Costs: {describe_costs(replay.settings, funded_bars(replay.window.members))}."
    )
    print()
    for line in describe_bot(replay.bot.written()):
        print_paragraph(line)
    print()
    if replay.is_basket:
        print_markets(replay.by_market)
        print_paragraph(
            f"{replay.account_text} --csv writes all trades; --symbol shows one market's."
        )
        places = np.linspace(0, len(replay.window) - 1, _CURVE_POINTS).astype(int)
        print_curve({"all": replay.equity[places].tolist()})
    elif trades := replay.trades:
        digits = len("2024-01-01 00:00:00" if bars.interval_seconds % 60 else "2024-01-01 00:00")
        rows = [_cells(number, trade, digits) for number, trade in enumerate(trades, 1)]
        print_table(_HEADERS, rows, left=(*_HEADERS[1:4], "Reason"))
    else:
        print_paragraph(f"The bot made no trade. {explain_no_trade(replay)}")
    print()
    _print_beside_holding(replay)
    print()
    _print_metrics(replay.account, replay.window.cycles)


def _cells(number: int, trade: dict[str, Any], time_digits: int) -> list[str]:
    times = [trade[name][:time_digits].replace("T", " ") for name in ("entry_time", "exit_time")]
    prices = [price(trade[name]) for name in ("entry_price", "exit_price")]
    return [str(number), trade["side"], *times, *prices, figure(trade["pnl"]), trade["reason"]]


def _print_beside_holding(replay: Replay) -> None:
    curves: dict[str, Mapping[str, Any]] = {
        "Bot": replay.account,
        "Buy & hold": replay.buy_and_hold,
    }
    rows = [
        [name, *(metric(key).text(figures[key], _DIGITS.get(key)) for key in CURVE_FIGURES)]
        for name, figures in curves.items()
    ]
    print_table(["", *headings(CURVE_FIGURES)], rows, left=[""])


def _print_metrics(metrics: dict[str, Any], cycles: int) -> None:
    texts = {key: metric(key).text(metrics[key], _DIGITS.get(key)) for key in _METRICS}
    texts["profitable_cycles"] += f" of {cycles:,}"
    cells = [f"{metric(key).title:<20}{text:>10}" for key, text in texts.items()]
    for row in range(_METRIC_ROWS):
        print_paragraph("    ".join(cells[row::_METRIC_ROWS]))
