"""`replay` for a run over a trade log."""

from datetime import datetime
from typing import Any

from orchestrator.cli.tables import print_heading, print_paragraph, print_table
from orchestrator.cli.trade_grid_results import best_row
from orchestrator.data.timeframes import format_span
from orchestrator.errors import InputError
from orchestrator.files import user_path
from orchestrator.reports.progress_display import watching
from orchestrator.reports.spreadsheets import write_csv
from orchestrator.runs.folder import RunFolder
from orchestrator.terminal import print_json
from orchestrator.tradelogs.description import describe_combination
from orchestrator.tradelogs.job import TradeGridJob
from orchestrator.tradelogs.replay import TRADE, CombinationReplay
from orchestrator.units import figure, parse_count, percent

_HEADERS = ("Row", "Ticker", "Side", "Entered (UTC)", "Held", "Entry", "Exit", "Return", "Reason")


def replay_combination(
    run: RunFolder, bot: str | None, window: str, as_json: bool, other_flags: dict[str, Any]
) -> None:
    if refused := [name for name in other_flags if name != "csv"]:
        raise InputError(
            f"--{refused[0].replace('_', '-')} does not apply to a run over a trade log, which "
            "replays with its own settings; it takes --bot, --window, --csv and --json"
        )
    bot_id = _best(run) if bot is None else parse_count(bot)
    with watching() as display:
        replay = TradeGridJob.load(run).replay(bot_id, window)
        if path := other_flags.get("csv"):
            write_csv(user_path(path), replay.trades, TRADE.names)
            display.note(f"Wrote {path}.")
    if as_json:
        print_json(replay.to_json())
    else:
        _print_replay(replay)


def _best(run: RunFolder) -> int:
    if not (top := run.result["top"]):
        raise InputError(f"no combination of {run.path} qualified; choose one with --bot ID")
    return int(best_row(top)["bot_id"])


def _print_replay(replay: CombinationReplay) -> None:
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
        *(f"{trade[name]:#.7g}".rstrip(".") for name in ("entry_price", "exit_price")),
        percent(trade["return"], signed=True, digits=3),
        trade["reason"] + (f" {trade['stage']}" if is_ladder else ""),
    ]
