"""Which of the lists in a grid file multiply out, and which belong to one bot."""

from collections.abc import Mapping
from typing import Any

from orchestrator.bots.definition import Bot
from orchestrator.bots.placeholders import read_parameters
from orchestrator.bots.sides import MAX_FILTERS, SIDE_NAMES
from orchestrator.config.stepped_lists import expand, is_stepped
from orchestrator.errors import InputError, located, unknown_name
from orchestrator.grids.axes import Axes, is_listed
from orchestrator.grids.settings import GridSettings
from orchestrator.kernels.trading.structures import MAX_RULES

RULE_LIST_FIELDS = ("filters", "exit_rules")
LEVEL_KEYS: dict[str, tuple[str, ...]] = {"entry": ("order", *SIDE_NAMES)}
LEVEL_KEYS |= dict.fromkeys(("take_profit", "stop_loss", "priority"), SIDE_NAMES)


def read_axes(settings: GridSettings) -> Axes:
    lists: dict[str, list[Any]] = {}
    for table, written in settings.tables.items():
        for key in written:
            _check_key(table, key)
        found = read_parameters(written) if table == "parameters" else _bot_lists(written)
        if clash := next(filter(lists.__contains__, found), None):
            raise InputError(f"{clash} is listed in both [parameters] and [bot]; keep one")
        lists |= found
    return Axes(lists)


def _check_key(table: str, key: str) -> None:
    is_setting = key in GridSettings.model_fields and key not in Bot.model_fields
    if key == "constraints" or (table == "bot" and is_setting):
        raise InputError(f"{table}.{key}: move it to the top of the file, above every [table]")
    if table == "bot" and key not in Bot.model_fields:
        raise InputError(f"bot: {unknown_name('key', key, Bot.model_fields)}")


def _bot_lists(bot: Mapping[str, Any]) -> dict[str, list[Any]]:
    lists: dict[str, list[Any]] = {}
    for key, written in bot.items():
        candidates = {key: written}
        if key in ("rules", *RULE_LIST_FIELDS):
            sets = rule_sets(bot, key)
            if len(sets) > 1:
                lists[key] = sets
                continue
            tables = {f"{key}[{index}]": rule for index, rule in enumerate(sets[0])}
            candidates = _members(tables)
        elif is_levels(key, written):
            candidates = _members({key: written})
        for name, candidate in candidates.items():
            if is_listed(candidate):
                with located(f"bot.{name}"):
                    lists[name] = _choices(name, candidate)
    return lists


def _choices(name: str, written: Any) -> list[Any]:
    entries = written if isinstance(written, list) and written else [written]
    return [
        choice
        for entry in entries
        for choice in ([entry] if is_levels(name, entry) else expand([entry] if written else []))
    ]


def _members(tables: Mapping[str, Any]) -> dict[str, Any]:
    return {
        f"{name}.{key}": member
        for name, table in tables.items()
        if isinstance(table, dict)
        for key, member in table.items()
    }


def is_levels(field: str, written: Any) -> bool:
    """Whether this is a table with a level for each side, where others are ranges."""
    return field in LEVEL_KEYS and isinstance(written, dict) and not is_stepped(written)


def rule_sets(bot: Mapping[str, Any], field: str) -> list[list[Any]]:
    """A list of rules, filters or exit rules is one bot's; a list of such lists is a choice."""
    with located(f"bot.{field}"):
        written = bot.get(field)
        sets = _signal_sets(written) if field == "rules" else _rule_list_sets(written)
        tables = [rule for rules in sets for rule in rules if isinstance(rule, dict)]
        if unknown := [key for rule in tables for key in rule if key not in SIDE_NAMES]:
            raise unknown_name("key", unknown[0], SIDE_NAMES)
    return sets


def _signal_sets(written: Any) -> list[list[Any]]:
    is_choice = isinstance(written, list) and written and isinstance(written[0], list)
    sets = list(written) if is_choice else [written]
    for rules in sets:
        if not (isinstance(rules, list) and all(isinstance(rule, dict) for rule in rules)):
            raise InputError('write a list of rules, like [{ long = "rsi_{period} < 30" }]')
        if not 1 <= len(rules) <= MAX_RULES:
            raise InputError(f"a bot has 1 to {MAX_RULES} rules, not {len(rules)}")
    return sets


def _rule_list_sets(written: Any) -> list[list[Any]]:
    entries = written if isinstance(written, list) else [] if written is None else [written]
    sets = [entries]
    if any(isinstance(entry, list) or entry == "none" for entry in entries):
        sets = [[] if entry == "none" else entry for entry in entries]
    for rules in sets:
        if not isinstance(rules, list):
            raise InputError(
                "the entries of this list all belong to one bot; for a choice, write a list for "
                'each bot, like [[], ["close > sma_200"], ["close > sma_200", "adx_14 > 20"]]'
            )
        if len(rules) > MAX_FILTERS:
            raise InputError(f"a bot has at most {MAX_FILTERS}, not {len(rules)}; join some in one")
        if {} in rules:
            raise InputError('each needs a "long" condition, a "short" condition, or both')
    return sets
