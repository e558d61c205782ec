"""A bot file in plain words."""

import re
from typing import Any

_OPERATORS = {
    "<": "is below",
    "<=": "is at or below",
    ">": "is above",
    ">=": "is at or above",
    "crosses_above": "crosses above",
    "crosses_below": "crosses below",
}
# An operator between backticks is part of a column's name.
_OPERATOR = re.compile(rf"^(`[^`]*`|[^`]*?) ({'|'.join(_OPERATORS)}) ")


def describe_bot(bot: dict[str, Any]) -> list[str]:
    """Lines of text, for a bot as `Bot.written` gives it. Conditions are indented."""
    return [
        *_entry(bot, "long", "Buy"),
        *_entry(bot, "short", "Sell short"),
        _exit(bot),
        _size(bot),
    ]


def _entry(bot: dict[str, Any], side: str, verb: str) -> list[str]:
    conditions = [_in_words(rule[side]) for rule in bot["rules"] if side in rule]
    votes = bot["min_votes"]
    if votes > len(conditions):
        return []
    if len(conditions) == 1:
        return [f"{verb} when {conditions[0]}."]
    counts = {1: "any of these holds", len(conditions): "all of these hold"}
    count = counts.get(votes, f"at least {votes} of these hold")
    return [f"{verb} when {count}:", *(f"  {condition}" for condition in conditions)]


def _in_words(condition: str) -> str:
    return _OPERATOR.sub(lambda match: f"{match[1]} {_OPERATORS[match[2]]} ", condition, count=1)


def _exit(bot: dict[str, Any]) -> str:
    ways = []
    if "take_profit" in bot:
        ways.append(f"at a target of {bot['take_profit'].replace('atr', ' ATR')}")
    if "stop_loss" in bot:
        stop = "trailing stop" if bot["trailing"] else "stop"
        ways.append(f"at a {stop} of {bot['stop_loss'].replace('atr', ' ATR')}")
    if "max_bars" in bot:
        ways.append(f"after {bot['max_bars']:,} bar{'s' * (bot['max_bars'] > 1)}")
    if bot["exit_on_opposite"]:
        ways.append("on the opposite signal")
    if not ways:
        return "Hold to the end of the bars or, with --cycles, of the cycle."
    return f"Leave {' or '.join(filter(None, [', '.join(ways[:-1]), ways[-1]]))}."


def _size(bot: dict[str, Any]) -> str:
    leverage = "without leverage" if bot["leverage"] == 1 else f"at {bot['leverage']:g}x leverage"
    stake = f"Put up {bot['size']} of the balance {leverage}"
    if bot["sizing"] != ["fixed_percent"]:
        stake = f"Size by {' and '.join(bot['sizing'])} from a base of {bot['size']}, {leverage}"
    if bot["max_positions"] > 1:
        return f"{stake}, with up to {bot['max_positions']} positions at once."
    return f"{stake}, one position at a time."
