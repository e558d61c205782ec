"""Spreads and funding in a file's own columns."""

import numpy as np
import pandas as pd
import pytest

from orchestrator.data.funding import payments
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.data.writer import write_bars
from orchestrator.errors import InputError
from tests.data.samples import HOUR, market, read_text

FRAME = pd.DataFrame(market(96, HOUR)).set_index("time")
TICKS = FRAME.rename(columns={"volume": "tick_volume"})
CHARGED = ReadOptions(charges_funding=True)
RATES = np.random.default_rng(0).uniform(1e-5, 1e-4, 96)


@pytest.mark.parametrize(
    ("frame", "spread"),
    [
        (TICKS.assign(spread=3), 0.03),
        (FRAME.assign(**{"<SPREAD>": 3}), 0.03),
        (FRAME.assign(Spread=30), 0.3),
        (FRAME.assign(Spread=2), 2),
        (FRAME.assign(spread=[np.nan, 0.25] * 48), 0.25),
    ],
)
def test_a_spread_comes_in_the_prices_units(tmp_path, frame, spread):
    bars = read_bars(frame)
    assert bars.extras["spread"].tolist() == [spread] * 96
    for name in ("clean.csv", "clean.parquet"):
        write_bars(bars, tmp_path / name)
        assert read_bars(tmp_path / name).checksum() == bars.checksum()


def test_a_point_is_the_last_digit_written(tmp_path):
    text = TICKS.round(0).assign(spread="150").to_csv(float_format="%.2f")
    assert read_text(tmp_path, text).extras["spread"][0] == 1.5


def test_a_longer_bar_has_the_mean_spread():
    bars = read_bars(TICKS.assign(spread=[10, 20, 30, 100] * 24), ReadOptions(timeframe="4h"))
    np.testing.assert_allclose(bars.extras["spread"], 0.4)


@pytest.mark.parametrize("values", [FRAME.close - FRAME.open, FRAME.high - FRAME.low, 400.5])
def test_another_kind_of_spread_is_no_cost(values):
    bars = read_bars(FRAME.assign(spread=values))
    assert list(bars.extras) == ["file_spread"] and "not charged" in bars.warnings[0]


def test_the_spread_can_be_named_or_refused():
    frame = FRAME.assign(spread=0.5, cost=0.25)
    assert read_bars(frame, ReadOptions(columns="spread=cost")).extras["spread"][0] == 0.25
    assert "spread" not in read_bars(frame, ReadOptions(columns="spread=_")).extras


@pytest.mark.parametrize("hours", [8, 4, 2])
@pytest.mark.parametrize("between", ["the last rate", "zeros"])
def test_a_full_column_is_paid_as_often_as_it_changes(hours, between):
    rates = (
        RATES[::hours].repeat(hours) if between != "zeros" else RATES * (np.arange(96) % hours == 0)
    )
    bars = read_bars(FRAME.assign(funding_rate=rates), CHARGED)
    np.testing.assert_array_equal(payments(bars)[1], RATES[::hours])


@pytest.mark.parametrize(
    "rates",
    [RATES, np.append(RATES[:22].repeat(8), RATES[22:26].repeat(4))],
    ids=["always", "later"],
)
def test_a_column_that_shows_no_one_interval_is_refused(rates):
    frame = pd.DataFrame(market(len(rates), HOUR)).assign(funding_rate=rates)
    with pytest.raises(InputError, match=r"changes between the usual payments.*--funding-interval"):
        read_bars(frame, CHARGED)
    assert not read_bars(frame, ReadOptions(charges_funding=True, funding_interval="1h")).warnings


@pytest.mark.parametrize("hours", [8, 4])
def test_funding_that_falls_due_in_an_idle_bar_is_paid(hours):
    frame = FRAME.assign(funding_rate=np.where(np.arange(96) % hours, np.nan, RATES))
    frame.iloc[7:18, :5] = [1200.0] * 4 + [0]
    bars = read_bars(frame, CHARGED)
    assert len(bars) == 85 and payments(bars)[1].sum() == pytest.approx(RATES[::hours].sum())
