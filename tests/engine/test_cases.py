"""Small scenarios whose answers were worked out from the rules."""

import json
from pathlib import Path

import numpy as np
import pytest

from orchestrator.data.bars import Bars
from tests.engine.agreement import check
from tests.engine.scenarios import Scenario

FILES = [
    json.loads(Path(__file__).with_name(f"{name}_cases.json").read_text("utf-8"))
    for name in ("execution", "cost")
]
CASES = [case | {"columns": file["columns"]} for file in FILES for case in file["cases"]]


def scenario_of(case):
    time, *numbers = zip(*case["bars"], strict=True)
    columns = dict(zip(case["columns"][1:], np.array(numbers, float), strict=True))
    time = np.array([text.removesuffix("+00:00") for text in time], "datetime64[us]")
    extras = {"go": columns.pop("go")}
    account = {"interest": "0%"} | case["account"]  # Only the cases that name it are about it.
    return Scenario(Bars("TEST", time, **columns, extras=extras), [case["bot"]], account)


@pytest.mark.parametrize("path", ["simulations", "replays"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, path):
    [run] = getattr(scenario_of(case), path)()
    found, expected = [*run.trades, run.metrics], [*case["trades"], case["metrics"]]
    for values, wanted in zip(found, expected, strict=True):
        for name, value in wanted.items():
            exact = isinstance(value, str | bool)
            assert values[name] == (value if exact else pytest.approx(value, rel=1e-9)), name


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case_with_one_position_and_with_several(case):
    scenario = scenario_of(case)
    scenario.bots = [case["bot"] | {"max_positions": count} for count in (1, 2)]
    check(scenario)
