"""A replay bar by bar: what the bot read, what it concluded and what it held."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.bots.sides import Levels, sides_of
from orchestrator.data.zones import iso_times
from orchestrator.engine.conclusions import conclusions, inputs_of
from orchestrator.engine.replay import Replay
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import END
from orchestrator.reports.spreadsheets import write_rows

_ROWS_AT_ONCE = 10_000


def write_signals(path: Path, replay: Replay) -> None:
    columns = signal_columns(replay)
    write_rows(path, list(columns), _rows(list(columns.values())))


def signal_columns(replay: Replay) -> dict[str, Array]:
    """Every value is as at the bar's close, so a signal is acted on in the next row."""
    window = replay.window.only
    bars, places = window.bars, np.arange(len(window))
    cycle_starts = np.arange(window.cycles) * len(window) // window.cycles
    heading = {
        "bar": places,
        "time": bars.time,
        "cycle": np.searchsorted(cycle_starts, places, "right"),
    }
    outcome = conclusions(replay) | _levels(replay) | _holdings(replay)
    inputs = {name: values for name, values in bars.columns.items() if name not in bars.extras}
    for name, values in inputs_of(replay.bot, window.series).items():
        # A file may well have a column called `signal`.
        header = f"{name} (input)" if name in heading or name in outcome else name
        inputs[header] = values[window.first :]
    return heading | inputs | outcome


def _levels(replay: Replay) -> dict[str, Array]:
    window, bot = replay.window.only, replay.bot
    return {
        f"{name} {side}: {level}": level.values(window.series)[window.first :]
        for name in ("entry", "take_profit", "stop_loss")
        if isinstance(levels := getattr(bot, name), Levels)
        for side, level in sides_of(levels.in_zone(bot.timezone)).items()
    }


def _holdings(replay: Replay) -> dict[str, Array]:
    position, held = np.zeros(len(replay.window)), np.zeros(len(replay.window), np.int8)
    fields = ["entry_bar", "exit_bar", "side", "quantity", "reason"]
    for first, stop, side, quantity, reason in replay.positions[fields].tolist():
        # Only the data has ended: the bot still holds it.
        stop += reason == END and stop == len(position) - 1
        position[first:stop] += side * quantity
        held[first:stop] += 1
    account = {"balance": replay.balance, "equity": replay.equity}
    return {"open_positions": held, "position": position, **account}


def _rows(columns: list[Array]) -> Iterator[tuple[Any, ...]]:
    for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
        pieces = (_values(column[first : first + _ROWS_AT_ONCE]) for column in columns)
        yield from zip(*pieces, strict=True)


def _values(column: Array) -> list[Any]:
    return iso_times(column) if column.dtype.kind == "M" else list(column.tolist())
