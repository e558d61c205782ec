"""Every feature's formula against the kernels, as each target's language has it."""

import numpy as np
import pandas as pd
import pytest

from orchestrator.bots.conditions import parse_expression
from orchestrator.data.demo import synthetic_market
from orchestrator.data.resampling import resample
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.engine.market import Market
from orchestrator.errors import InputError
from orchestrator.exports import freqtrade, pine
from orchestrator.exports.program import Program
from orchestrator.exports.sizing import SIZING
from orchestrator.features.registry import Registry
from orchestrator.kernels.trading.sizing import SIZING_RULES
from tests.exports.engines import python_of, run_files
from tests.features.markets import bars_of_kind, each_kind

ZONE = "America/New_York"
UNEXPORTED = {"weekly_rsi", "weekly_macd", "weekly_macd_signal", "beta"}
FEATURES = [it.name for it in Registry(()).listed if it.feature.name not in UNEXPORTED]
SIDES = [
    *FEATURES,
    *("rsi_2", "bb_upper_35", "dpo_7", "supertrend_20", "aroon_9"),
    *("highest(high, 20)[1] - 0.5 * atr_14", "-(close - open)[2] / (high - low)", "mean(1, 3)"),
    *("min(open, close, sma_5)", "abs(close - (open - low))", "hour + minute", "weekday", "time"),
    *("session_high(00:00, 08:00)", "session_low(09:30, 11:00)"),
]


def agrees(side, found, program, bars):
    """Once settled, to within what the averages remember of their start."""
    expected = parse_expression(side).in_zone(ZONE).values(Market(bars).series())
    first = program._settled.get(program.side(side).id, 0) + 1
    found, expected = np.array(found, float)[first:], expected[first:]
    if side in FEATURES and Registry(()).find(side).feature.is_cumulative:
        found, expected = found - found[0], expected - expected[0]
    assert len(expected) > 100, side
    is_close = np.isclose(found, expected, 1e-6, 2e-3 * np.nanstd(expected), equal_nan=True)
    return is_close.mean() > (0.995 if len(np.unique(expected)) < 12 else 0.9999)


def in_pandas(program, bars):
    table = pd.DataFrame({"date": pd.to_datetime(bars.time, utc=True), **bars.columns})
    lines = freqtrade.indicator_lines(program, program.steps, ZONE)
    scope = {"np": np, "pd": pd, "df": table}
    exec("\n".join([*freqtrade.PANDAS.helpers_for(program.primitives), *lines]), scope)
    return table


@pytest.mark.parametrize("name", sorted(UNEXPORTED))
def test_a_feature_without_a_formula_is_refused_by_name(name):
    with pytest.raises(InputError, match=f"{name} has no formula"):
        Program(900).side(name)


def test_every_sizing_rule_has_a_formula():
    assert tuple(SIZING) == SIZING_RULES


@each_kind
def test_in_pandas(kind):
    bars, differing = bars_of_kind(kind), []
    for side in SIDES:
        name = (program := Program(900)).side(side).id
        differing += [side] * (not agrees(side, in_pandas(program, bars)[name], program, bars))
    assert differing == []


@pytest.mark.parametrize("seconds", [86_400, None])
def test_vwap_follows_the_timeframe(seconds):
    days = resample(synthetic_market(1, 30_000), parse_timeframe("1d"))
    (program := Program(seconds)).side("vwap")
    expected = Market(days).series()["vwap"]
    np.testing.assert_allclose(in_pandas(program, days)["vwap"], expected)


@pytest.mark.slow
@each_kind
def test_in_pine(tmp_path, kind):
    assert python_of("pine").exists(), "run `make engines`"
    bars, program = bars_of_kind(kind), Program(900)
    names = {side: program.side(side).id for side in SIDES}
    lines = ["//@version=6", 'indicator("All")', f'ZONE = "{ZONE}"']
    lines += [
        *pine.PINE.helpers_for(program.primitives),
        *pine.indicator_lines(program, program.steps),
    ]
    lines += [f'plot({name}, "{name}")' for name in dict.fromkeys(names.values())]
    (file := tmp_path / "all.pine").write_text("\n".join(lines) + "\n")
    (found,) = run_files("pine", bars, [file])
    plots = {side: found["plots"][name] for side, name in names.items()}
    assert [side for side in SIDES if not agrees(side, plots[side], program, bars)] == []
