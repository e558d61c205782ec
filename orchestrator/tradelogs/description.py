"""A trade-log grid and its combinations in words."""

from typing import Any

from orchestrator.data.timeframes import format_time
from orchestrator.runs.results import Combination
from orchestrator.text import counted
from orchestrator.tradelogs.lists import OFF
from orchestrator.tradelogs.log import TradeLog

_SIGNS = {"min": ">=", "max": "<=", "equals": "is", "bands": "from", "time_of_day": "in"}


def describe_value(value: Any) -> str:
    """A listed value as short text."""
    if isinstance(value, list):
        return " to ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def flat_parameters(parameters: Combination) -> dict[str, Any]:
    """A row's `parameters` by the names of their lists."""
    filters, stages = parameters["filters"], parameters["stages"]
    flat = {f"{name} {kind}": value for name in filters for kind, value in filters[name].items()}
    for stage, levels in enumerate(stages):
        flat |= {level_name(key, stage, len(stages)): level for key, level in levels.items()}
    return flat


def level_name(key: str, stage: int, stages: int) -> str:
    return f"{key} {stage + 1}" if stages > 1 else key


def describe_combination(parameters: Combination) -> list[str]:
    tests = [
        f"{name} {_SIGNS[kind]} {describe_value(value)}"
        for name, kinds in parameters["filters"].items()
        for kind, value in kinds.items()
        if value != OFF
    ]
    ladder = "; then ".join(
        f"target {stage['target']}, stop {stage['stop']}" for stage in parameters["stages"]
    )
    return [f"Take: {' and '.join(tests) or 'every trade'}", f"Leave: {ladder}"]


def describe_costs(fee: object, fill: str) -> str:
    return f"fee {fee} each way, exits booked at the {fill}"


def describe_log(log: TradeLog) -> str:
    shorts = int((log.side < 0).sum())
    return (
        f"{counted(len(log), 'trade')} ({len(log) - shorts:,} long, {shorts:,} short) on "
        f"{log.prices.name}, entered {format_time(log.time[0])} to {format_time(log.time[-1])} UTC"
    )
