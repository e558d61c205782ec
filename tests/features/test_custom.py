import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from orchestrator.bots.vocabulary import rule_families
from orchestrator.errors import InputError
from orchestrator.features.custom import register_feature
from orchestrator.features.registry import custom_features
from orchestrator.features.series import Series
from orchestrator.features.table import feature_table
from tests.features.markets import market

BARS = market(600)


def register_median():
    @register_feature("median_{n}", periods=(21,), kind="level")
    def median(market, n):
        return pd.Series(market["close"]).rolling(n).median()


def test_a_custom_feature_serves_rules_searches_and_tables_at_any_period():
    register_median()
    assert Series(BARS)["median_5"][-1] == np.median(BARS.close[-5:])
    (family,), _ = rule_families(Series(BARS), ["median_9"])
    assert ("close > median_9", "close < median_9") in family.rules
    short = market(90, seed=1, symbol="SHORT")
    column = feature_table([BARS, short])["median_21"].to_numpy()
    assert (column[599], column[-1]) == (np.median(BARS.close[-21:]), np.median(short.close[-21:]))


def test_custom_features_travel_to_a_process_that_never_registered_them(monkeypatch):
    register_median()
    packed, expected = cloudpickle.dumps(custom_features()), Series(BARS)["median_7"]
    monkeypatch.setattr("orchestrator.features.registry._registered", {})
    with pytest.raises(InputError, match="unknown feature"):
        Series(BARS)["median_7"]
    np.testing.assert_array_equal(Series(BARS, features=pickle.loads(packed))["median_7"], expected)


def test_a_function_may_write_to_what_it_reads():
    @register_feature("lean")
    def lean(market):
        rsi = market["rsi_14"]
        rsi -= 50
        return rsi

    series = Series(BARS)
    np.testing.assert_array_equal(series["lean"], series["rsi_14"] - 50)
    assert rule_families(series, ["lean"])[1] == ["lean is read as a signal centred on 0"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda market: np.roll(market["close"], -1), "reads the future"),
        (lambda market: market["close"] / market["close"].mean(), "reads the future"),
        (lambda market: pd.Series(market["low"]).rolling(5, center=True).min(), "reads the future"),
        (lambda market: np.diff(market["close"]), "one value for each of the 600 bars"),
        (lambda market: None, "one value for each"),
        (lambda market: 1 / 0, "'faulty' failed with ZeroDivisionError"),
        (lambda market: market["faulty"], "RecursionError"),
        (lambda market: market["clsoe"], "did you mean 'close'"),
        (lambda market: market["beta"], "needs a benchmark"),
    ],
)
def test_a_faulty_function_gets_a_clear_error(function, message):
    register_feature("faulty")(function)
    with pytest.raises(InputError, match=message):
        Series(BARS)["faulty"]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("rsi_{n}", {}, "built-in"),
        ("sma_33", {}, "built-in"),
        ("close", {}, "built-in"),
        ("my edge", {}, "cannot name"),
        ("edge{n}", {}, "cannot name"),
        ("edge", {"periods": (5,)}, "no place for one"),
        ("edge_{n}", {"periods": (0,)}, "above zero"),
        ("edge", {"kind": "levle"}, "did you mean 'level'"),
    ],
)
def test_a_bad_registration_is_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        register_feature(name, **settings)
