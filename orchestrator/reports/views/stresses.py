"""What `orchestrator validate` found about each finalist."""

from collections.abc import Sequence
from typing import Final

from orchestrator.reports.blocks import Block, Cell, Table, Text
from orchestrator.reports.views.cells import FIGURES, figure_cells, gain, number, percent
from orchestrator.validation.validation_json import FinalistChecks, Stresses, stretches_of

_TERMS: Final = ("as_found", "doubled_costs", "late_entry", "trade_through")
Tested = Sequence[tuple[str, str, Stresses]]  # the bot's id, the window, and the findings


def stress_blocks(finalists: Sequence[FinalistChecks]) -> list[Block]:
    if not finalists:
        return []
    tested = [
        (str(finalist["bot_id"]) if window == "Search" else "", window, stresses)
        for finalist in finalists
        for window, stresses in (("Search", finalist["search"]), ("Holdout", finalist["holdout"]))
        if stresses is not None
    ]
    heading = Text("Finalists under stress", "heading")
    return [heading, _harder_terms(tested), _resamples(tested), *_other_markets(finalists)]


def _harder_terms(tested: Tested) -> Table:
    rows: list[list[str | Cell]] = []
    for bot, window, stresses in tested:
        near = stresses["neighbours"]
        ratios = [stresses[name]["sharpe_ratio"] for name in _TERMS]
        cells = map(_sharpe, [*ratios, near["median_sharpe"], near["worst_sharpe"]])
        rows.append([bot, window, *cells, percent(near["profitable_share"], 0)])
    terms_headers = ["As found", "Doubled costs", "A bar late", "Strict targets"]
    return Table(
        ["Bot", "Window", *terms_headers, "Median", "Worst", "Profitable"],
        rows,
        caption="A sturdy bot keeps most of its Sharpe ratio along its row. Strict targets fill "
        "only when the price trades through them. A neighbour is the bot with one parameter moved.",
        words=2,
        groups={2: "Sharpe ratio", 6: "Neighbours"},
    )


def _sharpe(ratio: float | None) -> Cell:
    return Cell(number(ratio), "loss" if ratio is not None and ratio < 0 else "")


def _resamples(tested: Tested) -> Table:
    rows: list[list[str | Cell]] = []
    for bot, window, stresses in tested:
        resampled = stresses["bootstrap"]
        returns, falls = resampled["total_return"], resampled["max_drawdown"]
        rows.append(
            [
                bot,
                window,
                *map(gain, (returns["low"], returns["median"], returns["high"])),
                percent(resampled["loss_share"], 0),
                *map(percent, (falls["low"], falls["median"], falls["high"])),
                percent(stresses["contested_share"], 0),
            ]
        )
    ranges = ["5%", "Median", "95%"]
    return Table(
        ["Bot", "Window", *ranges, "Losing", *ranges, "Shared bar"],
        rows,
        caption="Ranges from resampling each bot's own results, so those of the search window "
        "are as flattering as the search. Shared bar is the share of trades whose stop and target "
        "lay in one bar; the backtest takes the stop.",
        words=2,
        groups={2: "Resampled return", 6: "Resampled drawdown", 9: "Trades"},
    )


def _other_markets(finalists: Sequence[FinalistChecks]) -> list[Block]:
    tried = [(row["bot_id"], market) for row in finalists for market in row["other_markets"]]
    if not tried:
        return []
    rows: list[list[str | Cell]] = [
        [str(bot_id), market["symbol"], dates, *figure_cells(figures), *figure_cells(held)[:2]]
        for bot_id, market in tried
        for dates, figures, held in stretches_of(market)
    ]
    table = Table(
        ["Bot", "Market", "Dates", *FIGURES, *FIGURES[:2]],
        rows,
        "On other markets",
        "The same rules, unchanged. Markets that move together, over the same dates, are no "
        "independent test.",
        words=3,
        groups={3: "The bot", 3 + len(FIGURES): "Buy and hold"},
    )
    errors = dict.fromkeys(f"{m['symbol']}: {m['error']}" for _, m in tried if m["error"])
    warnings = dict.fromkeys(f"{text}." for _, m in tried for text in m.get("warnings", ()))
    return [table, *(Text(note, "note") for note in (*warnings, *errors))]
