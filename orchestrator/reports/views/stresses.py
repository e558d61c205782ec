"""What `orchestrator validate` found about each bot that it tested."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.figures import BOT_FIGURES
from orchestrator.reports.blocks import Block, Cell, Column, Table, Text
from orchestrator.reports.views.cells import HOLDING, gain, metric_columns, number, percent, words
from orchestrator.validation.validation_json import FinalistChecks, Range, Stresses, stretches_of


def stress_blocks(finalists: Sequence[FinalistChecks]) -> list[Block]:
    if not finalists:
        return []
    tested = [
        (str(finalist["bot_id"]) if window == "Search" else "", window, stresses)
        for finalist in finalists
        for window, stresses in (("Search", finalist["search"]), ("Holdout", finalist["holdout"]))
        if stresses is not None
    ]
    bots, windows, found = zip(*tested, strict=True)
    names = [words("Bot", bots), words("Window", windows)]
    return [_under_stress(names, found), _resamples(names, found), *_other_markets(finalists)]


def _under_stress(names: list[Column], found: Sequence[Stresses]) -> Table:
    tests = {
        "As found": [it["as_found"] for it in found],
        "Doubled costs": [it["doubled_costs"] for it in found],
        "A bar late": [it["late_entry"] for it in found],
        "Strict targets": [it["trade_through"] for it in found],
    }
    near = [it["neighbours"] for it in found]
    columns = [
        *(
            Column(heading, [_sharpe(it["sharpe_ratio"]) for it in figures], "Sharpe ratio")
            for heading, figures in tests.items()
        ),
        Column("Median", [_sharpe(it["median_sharpe"]) for it in near], "Neighbours"),
        Column("Worst", [_sharpe(it["worst_sharpe"]) for it in near], "Neighbours"),
        Column("Profitable", [percent(it["profitable_share"], 0) for it in near], "Neighbours"),
    ]
    caption = (
        "A robust bot keeps most of its Sharpe ratio along its row. Strict targets fill only when "
        "the price trades through them. A neighbour is the bot with one parameter moved."
    )
    return Table([*names, *columns], "Under stress", caption, names=2)


def _sharpe(ratio: float | None) -> Cell:
    return replace(number(ratio), tone="loss" if ratio is not None and ratio < 0 else "")


def _resamples(names: list[Column], found: Sequence[Stresses]) -> Table:
    as_found, resampled = [it["as_found"] for it in found], [it["bootstrap"] for it in found]
    returns = _ranges([it["total_return"] for it in resampled])
    drawdowns = _ranges([it["max_drawdown"] for it in resampled])
    columns = [
        Column("As found", [gain(it["total_return"]) for it in as_found], "Return"),
        *(Column(name, list(map(gain, values)), "Return") for name, values in returns.items()),
        Column("Losing", [percent(it["loss_share"], 0) for it in resampled], "Return"),
        Column("As found", [percent(it["max_drawdown"]) for it in as_found], "Drawdown"),
        *(Column(name, list(map(percent, it)), "Drawdown") for name, it in drawdowns.items()),
        Column("All", [f"{it['total_trades']:,}" for it in as_found], "Trades"),
        Column("Shared bar", [percent(it["contested_share"], 0) for it in found], "Trades"),
    ]
    caption = (
        "Ranges from resampling each bot's own results, so those of the search window are as "
        "flattering as the search. Shared bar is the share of trades whose stop and target lay in "
        "one bar; the backtest takes the stop."
    )
    return Table([*names, *columns], "Resampled", caption, names=2)


def _ranges(ranges: Sequence[Range]) -> dict[str, list[float]]:
    return {
        "5%": [it["low"] for it in ranges],
        "Median": [it["median"] for it in ranges],
        "95%": [it["high"] for it in ranges],
    }


def _other_markets(finalists: Sequence[FinalistChecks]) -> list[Block]:
    tried = [(row["bot_id"], market) for row in finalists for market in row["other_markets"]]
    if not tried:
        return []
    rows = [(bot, it["symbol"], *stretch) for bot, it in tried for stretch in stretches_of(it)]
    bots, symbols, dates, figures, held = zip(*rows, strict=True)
    columns = [
        *(words("Bot", bots), words("Market", symbols), words("Dates", dates)),
        *metric_columns(figures, group="The bot"),
        *metric_columns(held, BOT_FIGURES[:2], HOLDING),
    ]
    caption = (
        "The same rules, unchanged. Markets that move together, over the same dates, are no "
        "independent test."
    )
    errors = dict.fromkeys(f"{m['symbol']}: {m['error']}" for _, m in tried if m["error"])
    warnings = dict.fromkeys(f"{text}." for _, m in tried for text in m["warnings"])
    table = Table(columns, "On other markets", caption, names=3)
    return [table, *(Text(note, "note") for note in (*warnings, *errors))]
