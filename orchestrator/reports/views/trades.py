"""A bot's trades: on the price chart, by the reason for leaving, by cost, and one by one."""

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from orchestrator.bots.sides import Levels, sides_of
from orchestrator.data.bars import Bars
from orchestrator.data.timeframes import format_times
from orchestrator.engine.costs import COSTS
from orchestrator.engine.replay import Replay
from orchestrator.kernels.trading.structures import REASONS
from orchestrator.reports.blocks import Column, Table
from orchestrator.reports.charts import TIME, Axis, Chart, Colour, Layer, Tip
from orchestrator.reports.curves import milliseconds, thinning_note
from orchestrator.reports.views.cells import number, percent, price, profit, quantity, words
from orchestrator.reports.views.equity import holdout_shade
from orchestrator.statistics.curves import thin

_PRICE_POINTS = 12_000
_TRADE_TIPS = (
    Tip("Side", "side", names=("short", "long")),
    Tip("Entered", "x", "time"),
    Tip("at", "y", "price"),
    Tip("Left", "exit_x", "time"),
    Tip("at", "exit_y", "price"),
    Tip("Reason", "reason", names=REASONS),
    Tip("Profit", "profit", "money"),
)
_KEYS: Final = (
    ("long", "ink", "Long"),
    ("short", "ink", "Short"),
    ("line", "gain", "Won"),
    ("line", "loss", "Lost"),
)
_COSTS = {kind: kind.capitalize() for kind in COSTS} | {"fee": "Fees", "swap": "Swaps"}
_EXITS = {"signal": "Opposite signal", "timeout": "Time limit", "rule": "Exit rule"}
_LEVELS: tuple[tuple[str, str, Colour], ...] = (
    ("stop_loss", "Stop", "loss"),
    ("take_profit", "Target", "gain"),
)


def price_layers(bars: Bars, holdout_from: int) -> list[Layer]:
    """The band from low to high, the close, and the shade of the holdout if there is one."""
    kept = thin(bars.high, _PRICE_POINTS, bars.low)
    times = milliseconds(bars.time[kept])
    layers = [
        Layer("area", "grey", {"x": times, "y": bars.high[kept], "base": bars.low[kept]}),
        Layer("line", "grey", {"x": times, "y": bars.close[kept]}, "Close, within low and high"),
    ]
    return layers + ([holdout_shade(bars.time[holdout_from:])] if holdout_from < len(bars) else [])


def trades_chart(
    replays: Sequence[Replay], prices: Sequence[Layer], most: int, listed: int, link: str
) -> Chart:
    """The first `listed` trades of each replay are in a list, and so are never left out."""
    pieces = [_trade_columns(replay) for replay in replays]
    trades = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    count = len(trades["x"])
    trades["trade"] = np.arange(count)
    caption = (
        "Each mark is an entry, and its line runs to the exit. Point at a mark, or tap it, for the "
        "trade. Drag across any of these three charts, or pinch, to zoom in."
    )
    if count > most:
        is_listed = np.concatenate([np.arange(len(piece["x"])) < listed for piece in pieces])
        others = np.flatnonzero(~is_listed)
        room = min(len(others), max(0, most - 2 - int(is_listed.sum())))
        spread = others[np.linspace(0, len(others) - 1, room).astype(int)]
        extremes = [trades["profit"].argmin(), trades["profit"].argmax()]
        kept = np.unique([*np.flatnonzero(is_listed), *spread, *extremes])
        trades = {name: values[kept] for name, values in trades.items()}
        caption += (
            f" {len(kept):,} of the {count:,} trades are drawn: an even sample, "
            "with the best, the worst and all that are listed."
        )
    if note := thinning_note(sum(len(replay.window) for replay in replays), _PRICE_POINTS):
        caption += note.replace("Thinned", "Prices are thinned")
    layers, tips = list(prices), list(_TRADE_TIPS)
    for name, label, colour in _LEVELS:
        if name in trades:
            columns = {"x": trades["x"], "exit_x": trades["exit_x"], "y": trades[name]}
            layers.append(Layer("levels", colour, columns, f"{label}, as first set", dashed=True))
            tips.append(Tip(label, name, "price"))
    layers.append(Layer("trades", "sign", trades, tips=tips))
    return Chart("Trades", caption, TIME, Axis(unit="price"), layers, 320, link, _KEYS)


def _trade_columns(replay: Replay) -> dict[str, np.ndarray]:
    positions, times = replay.positions, replay.window.bars.time
    return {
        "x": milliseconds(times[positions["entry_bar"]]),
        "y": positions["entry_price"],
        "exit_x": milliseconds(times[positions["exit_bar"]]),
        "exit_y": positions["exit_price"],
        "side": positions["side"] > 0,
        "reason": positions["reason"],
        "profit": positions["pnl"],
    } | {
        name: _levels_set(replay, levels)
        for name, _, _ in _LEVELS
        if isinstance(levels := getattr(replay.bot, name), Levels)
    }


def _levels_set(replay: Replay, levels: Levels) -> np.ndarray:
    """For each trade, its side's level at its signal bar."""
    positions, window = replay.positions, replay.window.only
    prices = np.full(len(positions), np.nan)
    for side, level in sides_of(levels.in_zone(replay.bot.timezone)).items():
        is_own = (positions["side"] > 0) == (side == "long")
        values = window.as_seen(level.values(window.series), np.nan)
        prices[is_own] = values[positions["entry_bar"][is_own] - 1]
    return prices


def exits_table(replay: Replay, title: str) -> Table:
    positions = replay.positions
    is_cut = any(window.closes_cycles and window.cycles > 1 for window in replay.window.members)
    names = _EXITS | {"end": "End of a cycle" if is_cut else "End of the bars"}
    groups = {
        names.get(reason, reason.capitalize()): positions["reason"] == code
        for code, reason in enumerate(REASONS)
    } | {"All longs": positions["side"] > 0, "All shorts": positions["side"] < 0}
    pnl = {name: positions["pnl"][members] for name, members in groups.items() if members.any()}
    columns = [
        words("Left by", pnl),
        Column("Trades", [f"{len(it):,}" for it in pnl.values()]),
        Column("Won", [percent(float(np.mean(it > 0)), 0) for it in pnl.values()]),
        Column("Profit", [profit(it.sum()) for it in pnl.values()]),
    ]
    return Table(columns, title, f"Profit is after costs.{_of_accounts(replay)}")


def costs_table(replays: Mapping[str, Replay]) -> Table:
    """`replays` are by window."""
    columns = [words("", _COSTS.values(), "In all")]
    for name, replay in replays.items():
        paid = replay.costs_paid
        cells = [number(paid[kind]) for kind in _COSTS]
        columns.append(Column(name, cells, footer=number(sum(paid.values()))))
    caption = "In money. Below 0, it was earned. Slippage is part of the trades' prices."
    return Table(columns, "Costs paid", caption + _of_accounts(next(iter(replays.values()))))


def _of_accounts(replay: Replay) -> str:
    return " These are sums over the markets' accounts." * (replay.accounts > 1)


def trades_table(replay: Replay, most: int | None, link: str = "", earlier: int = 0) -> Table:
    """`link` is that of the charts which a chosen row zooms. They start with `earlier` trades."""
    bars, count, trades = replay.window.bars, len(replay.positions), replay.positions[:most]
    times = format_times(bars.shown_times(np.append(trades["entry_bar"], trades["exit_bar"])))
    zone = "" if bars.is_daily else " (UTC)"
    columns = [
        words("#", range(1, len(trades) + 1)),
        words("Side", np.where(trades["side"] > 0, "long", "short")),
        words(f"Entered{zone}", times[: len(trades)]),
        words(f"Left{zone}", times[len(trades) :]),
        Column("Entry", list(map(price, trades["entry_price"]))),
        Column("Exit", list(map(price, trades["exit_price"]))),
        Column("Quantity", list(map(quantity, trades["quantity"])), spare=2),
        Column("Profit", list(map(profit, trades["pnl"]))),
        words("Reason", (REASONS[reason] for reason in trades["reason"]), spare=1),
    ]
    caption = f"The first {len(trades):,} of {count:,}; replay --csv writes all."
    return Table(
        columns,
        caption=caption * (count > len(trades)),
        hint="Choose a row, or use the arrows and Enter, to see it on the chart." * bool(link),
        sortable=True,
        zooms=(link, earlier) if link else None,
    )
