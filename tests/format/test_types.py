"""mypy takes loaded JSON on trust. Here each format's files are held to their types, as opened."""

from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict

import pytest

from orchestrator.portfolio.portfolio_json import PORTFOLIO, Portfolio
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import Manifest
from orchestrator.runs.migrations import upgrade_portfolio, upgrade_result, upgrade_validation
from orchestrator.runs.results import (
    BotRow,
    CombinationRow,
    FitnessMaps,
    SampleFindings,
    StrategyResult,
    Summary,
    WorkloadResult,
)
from orchestrator.validation.validation_json import VALIDATION, Validation
from tests.format.stored import ADDED, FOLDER, OUTDATED, RUNS


def faults(value, kind, row=None, unmeasured=(), at=""):
    """`row` stands for the type variable, and the `unmeasured` keys may be absent."""

    def within(part, kind, name=""):
        return faults(part, kind, row, unmeasured, f"{at}{name}")

    kind = row if isinstance(kind, TypeVar) else kind
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind is Any:
        return []
    if origin in (Union, UnionType):
        return min((within(value, each) for each in arguments), key=len)
    if origin is Literal:
        return [] if value in arguments else [f"{at} is {value!r}"]
    plain = (
        dict if is_typeddict(origin) else {float: float | int, None: NoneType}.get(origin, origin)
    )
    if not isinstance(value, plain):
        return [f"{at} is {value!r}, not {kind}"]
    if is_typeddict(origin):
        hints = get_type_hints(origin)
        lacking = origin.__required_keys__ - value.keys() - {*unmeasured}
        odd = [f"{at}.{key} is lacking or unknown" for key in lacking | (value.keys() - hints)]
        return odd or [f for key in value for f in within(value[key], hints[key], f".{key}")]
    parts = value.values() if origin is dict else value if origin is list else ()
    return [fault for part in parts for fault in within(part, arguments[-1], "[]")]


@pytest.mark.parametrize("name", RUNS)
def test_a_runs_files_have_their_types(name):
    run, row = RunFolder.open(FOLDER / name), CombinationRow if "trade" in name else BotRow
    kind = WorkloadResult if "workload" in name else StrategyResult
    documents = [(run.manifest, Manifest), (upgrade_result(run.result), kind)]
    for file, kind, upgrade in (
        ("summary.json", Summary, dict),
        ("sample.json", SampleFindings, dict),
        ("heat_maps.json", FitnessMaps, dict),
        (VALIDATION, Validation, upgrade_validation),
        (PORTFOLIO, Portfolio, upgrade_portfolio),
    ):
        documents += [(run.read(file, upgrade), kind)] if run.has(file) else []
    unmeasured = ADDED if name in OUTDATED else ()
    assert [fault for each in documents for fault in faults(*each, row, unmeasured)] == []


def test_a_wrong_value_and_a_misspelt_key_are_found():
    summary = {"histogram": {"edges": [0.5, "1"], "counts": []}, "shortlist": [{"bot_ld": 1}]}
    found = faults(summary, Summary, BotRow)
    assert found[0].startswith(".histogram.edges[] is '1'")
    assert ".shortlist[].bot_ld is lacking or unknown" in found
