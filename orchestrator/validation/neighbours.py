"""Bots that differ from one bot by a small step in one parameter."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.bots.conditions import Comparison, Condition, Expression
from orchestrator.bots.definition import Bot
from orchestrator.bots.sides import Rule
from orchestrator.bots.thresholds import ranked
from orchestrator.features.feature import Variant
from orchestrator.features.series import Series
from orchestrator.units import Amount, format_number

_FACTORS = (0.8, 1.2)
_SHIFT = 0.05  # of the bars on which a condition holds
_FEWEST_VALUES = 16  # With fewer, a series is a flag or a score, and has no small step.

Changes = Iterator[tuple[str, Bot]]


def neighbours_of(bot: Bot, series: Series) -> list[tuple[str, Bot]]:
    """Each with its change in words. `series` is the search window, which sizes the steps."""
    return [*_exits(bot), *_thresholds(bot, series), *_periods(bot, series)]


def _exits(bot: Bot) -> Changes:
    for name in ("take_profit", "stop_loss"):
        if (distance := getattr(bot, name)) is not None:
            for factor in _FACTORS:
                moved = Amount(distance.unit, float(f"{distance.number * factor:.4g}"))
                yield f"{name} {distance} to {moved}", bot.model_copy(update={name: moved})
    for bars in _steps_from(bot.max_bars, 1):
        yield f"max_bars {bot.max_bars} to {bars}", bot.model_copy(update={"max_bars": bars})


def _steps_from(count: int | None, least: int) -> list[int]:
    if count is None:
        return []
    step = max(1, round(count * (_FACTORS[1] - 1)))
    return [moved for moved in (count - step, count + step) if least <= moved < 2**31]


def _thresholds(bot: Bot, series: Series) -> Changes:
    """Each rule looser and then stricter, on both of its sides."""
    for rule in bot.rules:
        for direction in (-1, 1):
            shifts = {
                side: level
                for side in (rule.long, rule.short)
                if isinstance(side, Comparison)
                and (level := _shifted(side, direction, series)) is not None
            }
            moved = {side: replace(side, right=level) for side, level in shifts.items()}
            words = [f"{side} to {format_number(level)}" for side, level in shifts.items()]
            if shifts:
                yield ", ".join(words), _rewritten(bot, moved)


def _shifted(condition: Comparison, direction: int, series: Series) -> float | None:
    """By a share of the bars, since a fifth more means nothing for a threshold of 0 or of 50."""
    if isinstance(condition.right, str):
        return None
    values = ranked(Expression(condition.left).values(series))
    if np.count_nonzero(np.diff(values)) < _FEWEST_VALUES:
        return None
    share = np.searchsorted(values, condition.right) / len(values)
    step = min(_SHIFT, share / 2, (1 - share) / 2)
    upwards = direction if condition.operator in (">", ">=", "crosses_above") else -direction
    level = float(f"{np.quantile(values, share + upwards * step):.5g}")
    return level if step and (level - condition.right) * upwards > 0 else None


def _periods(bot: Bot, series: Series) -> Changes:
    for name in dict.fromkeys(name for condition in bot.conditions for name in condition.names):
        if name in series.bars.columns or name not in series.registry:
            continue
        variant = series.registry.find(name)
        for period in _steps_from(variant.period, variant.feature.shortest):
            other = Variant(variant.feature, period).name
            if other in series.registry and other not in series.bars.columns:
                yield f"{name} to {other}", _renamed(bot, name, other)


def _renamed(bot: Bot, name: str, other: str) -> Bot:
    changes = {
        side: replace(
            side,
            left=other if side.left == name else side.left,
            right=other if side.right == name else side.right,
        )
        for side in bot.conditions
        if isinstance(side, Comparison)
    }
    return _rewritten(bot, changes)


def _rewritten(bot: Bot, changes: Mapping[Any, Condition]) -> Bot:
    rules = tuple(
        Rule.model_construct(
            long=rule.long and changes.get(rule.long, rule.long),
            short=rule.short and changes.get(rule.short, rule.short),
        )
        for rule in bot.rules
    )
    return bot.model_copy(update={"rules": rules})
