"""A replay bar by bar: what the bot read, what it concluded and what it held."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.bots.definition import Bot, in_zone
from orchestrator.bots.expressions.tree import Constant, TimeOfDay
from orchestrator.bots.sides import SIDE_NAMES, Levels, Rule, sides_of
from orchestrator.data.read.column_names import listed
from orchestrator.engine.replay import Replay
from orchestrator.features.series import Series
from orchestrator.kernels.records import Array
from orchestrator.reports.spreadsheets import write_rows

_ROWS_AT_ONCE = 10_000


def write_signals(path: Path, replay: Replay) -> None:
    columns = signal_columns(replay)
    write_rows(path, list(columns), _rows(list(columns.values())))


def signal_columns(replay: Replay) -> dict[str, Array]:
    """Every value is as at the bar's close, so a signal is acted on in the next row."""
    window = replay.window
    bars, places = window.bars, np.arange(len(window))
    cycle_starts = np.arange(window.cycles) * len(window) // window.cycles
    heading = {
        "bar": places,
        "time": bars.time,
        "cycle": np.searchsorted(cycle_starts, places, "right"),
    }
    outcome = _conclusions(replay) | _levels(replay) | _holdings(replay)
    inputs = {name: values for name, values in bars.columns.items() if name not in bars.extras}
    for name, values in _inputs(replay.bot, window.series).items():
        # A file may well have a column called `signal`.
        header = f"{name} (input)" if name in heading or name in outcome else name
        inputs[header] = values[window.first :]
    return heading | inputs | outcome


def explain_no_trade(replay: Replay) -> str:
    """The first step at which a bot without trades comes to nothing."""
    columns = _conclusions(replay)
    signals = np.count_nonzero(columns["signal"] != "none")
    passed = np.count_nonzero(columns.get("filtered_signal", columns["signal"]) != "none")
    if passed:
        return (
            f"It signalled at {passed:,} of the closes, but each order lapsed or was dropped: see "
            "that its levels exist, and that its stop and target lie on their own sides."
        )
    if signals:
        cause = (
            f"It signalled at {signals:,} of the closes, but a filter or exit rule stopped each."
        )
    else:
        cause = "It never signalled."
    never = [
        name
        for name, holds in columns.items()
        if name.startswith(("rule", "filter ")) and not holds.any()
    ]
    return cause + f" Never true on these bars: {'; '.join(never)}." * bool(never)


def cold_features(replay: Replay) -> str | None:
    """A warning, if the bot reads a feature that has no value anywhere in the window."""
    series, first = replay.window.series, replay.window.first
    inputs = _inputs(replay.bot, series).items()
    if not (cold := [n for n, v in inputs if n in series.registry and np.isnan(v[first:]).all()]):
        return None
    return (
        f"{listed(cold)} never warm{'s' * (len(cold) == 1)} up in these {len(series.bars):,} bars, "
        "so no condition on it holds; give more bars, or --warm-up for those before --start"
    )


def _inputs(bot: Bot, series: Series) -> dict[str, Array]:
    """The columns and features, and then the sides that are worked out from them."""
    sides = list(dict.fromkeys(side for each in bot.conditions for side in each.expressions))
    names = [name for each in (*sides, *bot.levels) for name in each.inputs(series)]
    return {name: series[name] for name in names} | {
        str(each.side): each.values(series)
        for each in sides
        if not isinstance(each.tree(series), Constant | TimeOfDay)
    }


def _conclusions(replay: Replay) -> dict[str, Array]:
    window, bot = replay.window, replay.bot
    columns: dict[str, Array] = {}

    def counted(kind: str, rules: tuple[Rule, ...], wanted: bool) -> list[Array]:
        """For each side, how many of its conditions have this truth. Each gets its column."""
        counts = {side: np.zeros(len(window), np.int8) for side in SIDE_NAMES}
        for number, rule in enumerate(in_zone(rules, bot.timezone), 1):
            for side, condition in sides_of(rule).items():
                holds = condition.holds(window.series)[window.first :]
                columns[f"{kind} {number} {side}: {condition}"] = holds.view(np.int8)
                counts[side] += holds == wanted
        return list(counts.values())

    columns["long_votes"], columns["short_votes"] = votes = counted("rule", bot.rules, True)
    signals = np.array(votes) >= bot.min_votes
    if bot.entry is None:
        signals &= ~signals[::-1]
    columns["signal"] = _sides_named(signals)
    if bot.filters or bot.exit_rules:
        failed = np.array(counted("filter", bot.filters, False))
        leaving = np.array(counted("exit rule", bot.exit_rules, True))
        columns["filtered_signal"] = _sides_named(signals & (failed == 0) & (leaving == 0))
    return columns


def _sides_named(flags: Array) -> Array:
    long, short = flags
    return np.select([long & short, long, short], ["both", "long", "short"], "none")


def _levels(replay: Replay) -> dict[str, Array]:
    window, bot = replay.window, replay.bot
    return {
        f"{name} {side}: {level}": level.values(window.series)[window.first :]
        for name in ("entry", "take_profit", "stop_loss")
        if isinstance(levels := getattr(bot, name), Levels)
        for side, level in sides_of(levels.in_zone(bot.timezone)).items()
    }


def _holdings(replay: Replay) -> dict[str, Array]:
    position, held = np.zeros(len(replay.window)), np.zeros(len(replay.window), np.int8)
    fields = ["entry_bar", "exit_bar", "side", "quantity"]
    for first, stop, side, quantity in replay.positions[fields].tolist():
        position[first:stop] += side * quantity
        held[first:stop] += 1
    account = {"balance": replay.balance, "equity": replay.equity}
    return {"open_positions": held, "position": position, **account}


def _rows(columns: list[Array]) -> Iterator[tuple[Any, ...]]:
    for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
        pieces = (_values(column[first : first + _ROWS_AT_ONCE]) for column in columns)
        yield from zip(*pieces, strict=True)


def _values(column: Array) -> list[Any]:
    values: list[Any] = column.tolist()
    return [f"{time.isoformat()}+00:00" for time in values] if column.dtype.kind == "M" else values
