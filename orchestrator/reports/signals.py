"""A replay bar by bar: what the bot read, what it concluded and what it held."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.engine.replay import Replay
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
    outcome = _votes(replay) | _holdings(replay)
    inputs = {name: values for name, values in bars.columns.items() if name not in bars.extras}
    for name in dict.fromkeys(
        name for c in replay.bot.conditions for name in c.inputs(window.series)
    ):
        # A file may well have a column called `signal`.
        header = f"{name} (input)" if name in heading or name in outcome else name
        inputs[header] = window.series[name][window.first :]
    return heading | inputs | outcome


def _votes(replay: Replay) -> dict[str, Array]:
    window, bot = replay.window, replay.bot
    truths = {}
    votes = {side: np.zeros(len(window), np.int8) for side in ("long", "short")}
    for number, rule in enumerate(bot.rules, 1):
        for side, condition in (("long", rule.long), ("short", rule.short)):
            if condition is not None:
                holds = condition.holds(window.series)[window.first :]
                truths[f"rule {number} {side}: {condition}"] = holds.view(np.int8)
                votes[side] += holds
    long, short = (count >= bot.min_votes for count in votes.values())
    signal = np.select([long == short, long], ["none", "long"], "short")
    return truths | {"long_votes": votes["long"], "short_votes": votes["short"], "signal": signal}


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
