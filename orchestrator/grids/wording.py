"""A grid's values as short text."""

from typing import Any

from orchestrator.units import format_number


def describe_value(value: Any) -> str:
    """A blend of sizing rules and a set of rules are lists; a rule is a table."""
    if isinstance(value, list):
        return " + ".join(map(describe_value, value))
    if isinstance(value, dict):
        return ", ".join(f"{side} {condition}" for side, condition in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return format_number(value) if isinstance(value, float) else str(value)
