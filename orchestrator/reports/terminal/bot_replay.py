"""A replay for the terminal."""

from typing import Any

import numpy as np

from orchestrator.bots.description import describe_bot
from orchestrator.engine.basket_replay import AnyReplay, BasketReplay
from orchestrator.jobs.backtests.assumptions import describe_costs, describe_market, funded_bars
from orchestrator.reports.signals import explain_no_trade
from orchestrator.reports.terminal.markets import print_curve, print_markets
from orchestrator.reports.terminal.tables import print_heading, print_paragraph, print_table
from orchestrator.units import figure, percent

_CURVE_POINTS = 80
_HEADERS = ("#", "Side", "Entered (UTC)", "Left (UTC)", "Entry", "Exit", "Profit", "Reason")


def print_replay(replay: AnyReplay) -> None:
    bars = replay.window.bars
    print_heading(describe_market(bars))
    print_paragraph(f"Costs: {describe_costs(replay.settings, funded_bars(replay.window))}.")
    print()
    for line in describe_bot(replay.bot.written()):
        print_paragraph(line)
    print()
    if isinstance(replay, BasketReplay):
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
    accounts = replay.accounts if isinstance(replay, BasketReplay) else 1
    _print_metrics(replay.metrics, replay.window.cycles * accounts)


def _cells(number: int, trade: dict[str, Any], time_digits: int) -> list[str]:
    times = [trade[name][:time_digits].replace("T", " ") for name in ("entry_time", "exit_time")]
    prices = [f"{trade[name]:#.7g}".rstrip(".") for name in ("entry_price", "exit_price")]
    return [str(number), trade["side"], *times, *prices, figure(trade["pnl"]), trade["reason"]]


def _print_metrics(metrics: dict[str, Any], cycles: int) -> None:
    figures = {
        "Return": percent(metrics["total_return"], signed=True, digits=2),
        "Final balance": figure(metrics["final_balance"]),
        "Sharpe ratio": figure(metrics["sharpe_ratio"]),
        "Deepest drawdown": percent(metrics["max_drawdown"], digits=2),
        "Profit factor": figure(metrics["profit_factor"]),
        "Trades": f"{metrics['total_trades']:,}",
        "Win rate": percent(metrics["win_rate"]),
        "Average win": figure(metrics["avg_win"]),
        "Average loss": figure(metrics["avg_loss"]),
        "Longest win run": f"{metrics['max_consecutive_wins']:,}",
        "Longest loss run": f"{metrics['max_consecutive_losses']:,}",
        "Profitable cycles": f"{metrics['profitable_cycles']} of {cycles}",
        "Worst cycle": percent(metrics["worst_cycle_return"], signed=True, digits=2),
        "Liquidations": f"{metrics['liquidations']:,}",
        "Ruined": "yes" if metrics["ruined"] else "no",
    }
    cells = [f"{name:<18}{value:>11}" for name, value in figures.items()]
    for row in range(5):
        print_paragraph("     ".join(cells[row::5]))
