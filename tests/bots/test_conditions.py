import numpy as np
import pytest

from orchestrator.bots.conditions import Comparison, parse_condition
from orchestrator.errors import InputError
from orchestrator.features.series import Series
from tests.markets import written_market
from tests.reference.signals import COMPARISONS, CROSSINGS, holds


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("rsi_14 < 30", ("rsi_14", "<", 30.0)),
        ("  close>=sma_200 ", ("close", ">=", "sma_200")),
        ("macd\tcrosses_above  macd_signal", ("macd", "crosses_above", "macd_signal")),
        ("roc_10 crosses_below -.5", ("roc_10", "crosses_below", -0.5)),
        ("close <= 1.5e-9", ("close", "<=", 1.5e-9)),
        ("close > 0.30000000000000004", ("close", ">", 0.1 + 0.2)),
        ("Model Score > Prévision 2", ("Model Score", ">", "Prévision 2")),
        ("`a > b` > `2024`", ("a > b", ">", "2024")),
    ],
)
def test_reading_and_writing(text, parts):
    condition = parse_condition(text)
    assert condition == Comparison(*parts)
    assert parse_condition(str(condition)) == condition


@pytest.mark.parametrize(
    "written",
    [
        *("", "rsi_14", "rsi_14 <", "< 30", "rsi_14 = 30", "rsi_14 => 30"),
        *("20 < rsi_14 < 30", "a crosses b"),
        *(
            "macd crosses_above",
            "`close > 1",
            30,
            None,
            ["close > 1"],
            "(a > 1" + "))" + " or b < 2",
        ),
    ],
    ids=lambda written: repr(written)[:30],
)
def test_what_is_not_a_condition(written):
    with pytest.raises(InputError, match="is not a condition"):
        parse_condition(written)


@pytest.mark.parametrize(
    ("text", "message"), [("30 > 20", "two numbers"), ("close < 1e999", "too large")]
)
def test_misplaced_numbers(text, message):
    with pytest.raises(InputError, match=message):
        parse_condition(text)


def test_a_crossing_needs_a_bar_before_at_or_past_the_level():
    series = Series(written_market([1] * 9, a=[2, 1, 2, 3, 0, 1, np.nan, 2, 0]))

    def bars(text):
        return np.flatnonzero(parse_condition(text).holds(series)).tolist()

    assert bars("a crosses_above 1") == [2]
    assert bars("a crosses_below 1") == [4, 8]


@pytest.mark.parametrize("right", ["b", "0", "1"])
@pytest.mark.parametrize("operator", [*COMPARISONS, *CROSSINGS])
def test_against_the_reference(operator, right):
    random = np.random.default_rng(0)
    columns = {name: random.choice([-np.inf, -1, -0.0, 0, 1, 2, np.nan], 300) for name in "ab"}
    text = f"a {operator} {right}"
    expected = [holds(text, columns, bar) for bar in range(300)]
    assert (
        parse_condition(text).holds(Series(written_market([1] * 300, **columns))).tolist()
        == expected
    )
    assert any(expected)
