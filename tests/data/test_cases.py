"""Files that once gave a wrong result, run as a user would run them."""

from pathlib import Path

import pytest

from tests.commands import command, document, refusal

CASES = Path(__file__).with_name("cases")
FREE = "--fee 0% --slippage 0%"


@pytest.fixture(autouse=True)
def among_the_cases(monkeypatch):
    monkeypatch.chdir(CASES)


def result(line):
    return document(*line.split())


def warnings(line):
    finished = command(*line.split())
    assert finished.code == 0, finished.err
    return finished.err


def test_two_timeframes_in_one_folder():
    line = "data two_timeframes --symbol ABC/USDT"
    assert all(word in refusal(*line.split()) for word in ("1h", "4h", "--timeframe"))
    chosen = result(f"{line} --timeframe 1h")
    assert chosen == result("data two_timeframes/ABC_USDT-1h.csv") | {"symbol": "ABC/USDT"}
    assert chosen["first_bar"]["close"] == 100.515


def test_funding_every_4_hours():
    replay = result(f"replay hold.json --data funding_4h.csv {FREE}")
    assert replay["metrics"]["total_return"] == pytest.approx(-0.0012)


def test_a_real_volume_that_is_mostly_zero():
    assert result("data mt5_mostly_zero_vol.csv")["first_bar"]["volume"] == 1282


def test_jittered_hours():
    assert result("data jittered_hours.csv")["interval_seconds"] == 3600
    days = result("data jittered_hours.csv --timeframe 1d")
    assert (days["rows"], days["warnings"]) == (3, [])


def test_a_high_100_times_its_neighbours():
    said = warnings(f"replay tp50.json --data x100_high.csv {FREE}")
    assert "lone wild high" in said and "x100_high.csv, row 17" in said


def test_a_split_of_4_for_3():
    line = f"replay hold.json --data split_4_3.csv {FREE}"
    assert "give --adjust" in warnings(line)
    assert result(f"{line} --adjust")["metrics"]["total_return"] == pytest.approx(0, abs=1e-12)


def test_days_of_a_futures_session():
    line = "data futures_session_1h.csv --timezone America/New_York --timeframe 1d"
    days = result(line)
    assert days == result(f"{line} --day-starts 18:00")
    assert (days["rows"], days["warnings"]) == (10, [])
    # The clocks went forward in between.
    assert (days["first"], days["last"]) == (
        "2024-03-03T23:00:00+00:00",
        "2024-03-14T22:00:00+00:00",
    )


def test_bars_anchored_to_a_session():
    bars = result("data nse_5m.csv --timezone Asia/Kolkata --timeframe 20m --day-starts 09:15")
    assert (bars["first"], bars["rows"]) == ("2024-01-08T03:45:00+00:00", 38)
    assert not any("gap" in warning for warning in bars["warnings"])


def test_a_live_quote_after_weekly_bars():
    (warning,) = result("data weekly_live_row.csv")["warnings"]
    assert "2024-05-17 20:41, lies inside the 1w bar of 2024-05-13" in warning


def test_negative_prices():
    assert "negative.csv, row 12: the low is -30" in refusal("data", "negative.csv")


def test_warm_up_before_the_start(tmp_path):
    line = f"replay sma200.json --data warmup_daily.csv --start 2024-01-01 {FREE}"
    said = warnings(f"{line} --json")
    assert "sma_200" in said and "never warms up" in said and "--warm-up" in said
    replay = result(f"{line} --warm-up")
    assert [trade["entry_bar"] for trade in replay["trades"]] == [1]
    assert replay["metrics"]["total_return"] == pytest.approx(0.11, abs=0.01)


@pytest.mark.parametrize(
    ("trades", "prices", "baseline"),
    [
        ("tradingview_trades.csv", "ramp_1h.csv", 0.021422),
        ("mt_history.csv", "ramp_1h.csv", 0.021422),
        ("mt_history_cancelled.csv", "ramp_1h.csv", 0.021422),
        ("mt_history_balance.csv", "ramp_1h.csv", 0.021422),
        ("freqtrade_result.json", "ramp_1h.csv", 0.057786),
        ("freqtrade_result.zip", "ramp_1h.csv", 0.057786),
        ("round_trips.csv", "pairs", 0.057786),
    ],
)
def test_trade_lists_as_exported(tmp_path, trades, prices, baseline):
    found = submit_grid(tmp_path, "no_exits.toml", trades, prices)
    for metrics in (found["baseline"]["metrics"], found["top"][0]["metrics"]):
        assert metrics["total_trades"] == 2
        assert metrics["sum_return"] == pytest.approx(baseline, abs=1e-6)
    assert document("replay", found["run"])["metrics"] == found["top"][0]["metrics"]


def submit_grid(folder, config, trades, prices):
    files = ("--trades", trades, "--data", prices, "--out", folder / "run")
    return document("grid", config, *files, "--workers", 1, "--dashboard", "off")


def test_no_prices_after_the_exit(tmp_path):
    found = submit_grid(tmp_path, "target5.toml", "exit_at_open.csv", "exit_bar_prices.csv")
    assert (found["top"][0]["metrics"]["sum_return"], found["top"][0]["metrics"]["targets"]) == (
        0,
        0,
    )
