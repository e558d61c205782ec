"""Bots into the records that kernels read."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from orchestrator.bots.conditions import Condition
from orchestrator.bots.definition import Bot
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.layout import BOT, NEVER
from orchestrator.kernels.trading.sizing import SIZING_RULES, VOLATILITY_SIZING
from orchestrator.units import Amount


class Needs(NamedTuple):
    """What some bot of a job may use. A job builds and compiles nothing else."""

    one_position: bool
    many_positions: bool
    volatility: bool

    @classmethod
    def of(cls, max_positions: Sequence[int], sizing_masks: Sequence[int]) -> "Needs":
        volatility = any(mask & VOLATILITY_SIZING for mask in sizing_masks)
        return cls(1 in max_positions, max(max_positions) > 1, volatility)


def number_conditions(conditions: Iterable[Condition]) -> dict[Condition, int]:
    """The row of the signal table for each distinct condition, in the table's order."""
    return {condition: row for row, condition in enumerate(dict.fromkeys(conditions), NEVER + 1)}


def sizing_mask(names: Iterable[str]) -> int:
    return sum(1 << SIZING_RULES.index(name) for name in names)


def encode_distance(distance: Amount | None) -> tuple[float, bool]:
    """Its value, and whether that counts ATRs."""
    return (math.inf, False) if distance is None else (distance.value, distance.unit == "atr")


def encode_bots(bots: Sequence[Bot], rows: dict[Condition, int]) -> Array:
    records = np.zeros(len(bots), BOT)
    for record, bot in zip(records, bots, strict=True):
        for slot, rule in enumerate(bot.rules):
            record["long_rows"][slot] = rows[rule.long] if rule.long else NEVER
            record["short_rows"][slot] = rows[rule.short] if rule.short else NEVER
        record["take_profit"], record["target_in_atr"] = encode_distance(bot.take_profit)
        record["stop_loss"], record["stop_in_atr"] = encode_distance(bot.stop_loss)
        record["base_share"] = bot.size.value
        record["sizing"] = sizing_mask(bot.sizing)
        record["max_bars"] = bot.max_bars or 0
        for name in ("min_votes", "leverage", "max_positions", "trailing", "exit_on_opposite"):
            record[name] = getattr(bot, name)
    return records
