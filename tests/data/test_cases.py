"""Files that once gave a wrong result, run as a user would run them."""

import re
from pathlib import Path

import pandas as pd
import pytest

import orchestrator
from orchestrator.data.settings import BasketSettings
from orchestrator.engine.universe import read_universe
from orchestrator.jobs.backtests.assumptions import describe_market
from orchestrator.tradelogs.log import read_log
from orchestrator.tradelogs.settings import TradeGridSettings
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
    line = f"replay tp50.json --data x100_high.csv {FREE}"
    assert "x100_high.csv, row 17" in warnings(line)
    assert "target" not in [trade["reason"] for trade in result(line)["trades"]]


def test_a_split_of_4_for_3():
    line = f"replay hold.json --data split_4_3.csv {FREE}"
    assert result(line)["metrics"]["total_return"] == pytest.approx(0, abs=1e-12)
    assert "with --no-adjust the prices leave out splits" in warnings(f"{line} --no-adjust")


def test_a_split_in_a_column_of_its_own():
    bars = result("data actions.csv")
    assert bars["last_close"] / bars["first_bar"]["close"] == pytest.approx(0.9435, abs=1e-4)
    assert bars["first_bar"]["volume"] == pytest.approx(8617 * 4 / 3)


def test_closing_stamps():
    bars = document("data", "ES 06-24.Last.txt", "--timeframe", "30m")
    assert (bars["rows"], bars["first"]) == (26, "2024-04-15T13:30:00+00:00")
    assert list(bars["first_bar"].values()) == [5100, 5109.29, 5099.6, 5104.52, 33089]
    flags = ["--data", "ES 06-24.Last.txt", "--benchmark", "etf.csv", *FREE.split()]
    metrics = document("replay", "follow.json", *flags)["metrics"]
    assert (metrics["total_trades"], metrics["winning_trades"]) == (154, 84)


def test_no_fill_while_the_market_is_shut():
    assert [result("data no_trading.csv")[key] for key in ("rows", "idle_rows")] == [17, 3]
    (trade,) = result(f"replay jump.json --data no_trading.csv {FREE}")["trades"]
    assert (trade["entry_time"][:10], trade["entry_price"]) == ("2024-03-22", 11.44)


def test_daily_bars_with_different_midnights(tmp_path):
    for file in (CASES / "midnights").iterdir():
        (tmp_path / file.name).write_text(re.sub(r" 00:00:00[^,]*", "", file.read_text()))
    apart, plain = (
        document("replay", "hold_part.json", "--data", folder, "--max-open", 4, *FREE.split())
        for folder in ("midnights", tmp_path)
    )
    assert len(apart["times"]) == 80
    for name in ("total_return", "sharpe_ratio"):
        assert apart["metrics"][name] == pytest.approx(plain["metrics"][name], rel=1e-3)
    assert "80 bars of 1d, 2023-05-01 to 2023-08-18" in describe_market(
        read_universe(BasketSettings(data="midnights")).bars
    )


def test_a_spread_in_metatraders_points():
    assert set(orchestrator.read_bars("USDTRY_H1.csv")["spread"].to_pylist()) == {0.16}


@pytest.mark.parametrize(
    ("line", "rows", "first_bar"),
    [
        ("ib_midpoint.csv", 36, [1.085, 1.08666, 1.08491, 1.08652, None]),
        ("shift_jis.csv", 30, [2500, 2505, 2496, 2501, 1589]),
        ("gbk.txt", 30, [52, 52.55, 51.99, 52.4, 8617]),
        ("baostock.csv", 36, [52, 52.55, 51.99, 52.4, 8617]),
        ("prints.csv --timeframe 1m", 4, [3067.25, 3072.5, 3064.5, 3064.5, 577]),
    ],
)
def test_exports_as_they_come(line, rows, first_bar):
    bars = result(f"data {line}")
    assert (bars["rows"], list(bars["first_bar"].values())) == (rows, first_bar)


def test_a_runs_own_bars_are_never_repaired_or_adjusted(tmp_path):
    frame = pd.read_csv("actions.csv", parse_dates=["date"]).assign(spread=16.0)
    frame.loc[3, "high"] *= 100
    frame.loc[5, ["open", "high", "low", "close", "volume"]] = [69.5] * 4 + [0]
    frame.to_parquet(tmp_path / "bars.parquet")
    assert orchestrator.read_bars(tmp_path / "bars.parquet").num_rows == 29
    (tmp_path / "run.json").write_text("{}")
    stored = orchestrator.read_bars(tmp_path / "bars.parquet").to_pandas()
    assert stored.drop(columns="timestamp").equals(frame.drop(columns="date").astype(float))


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


def test_the_command_shows_own_dates_and_sessions():
    assert "2024-01-08 to 2024-03-01\n" in command("data", "daily_local.csv").out
    assert "starts at 17:00 America/New_York" in command("data", "week_round.csv").out


def test_bars_anchored_to_a_session():
    bars = result("data nse_5m.csv --timezone Asia/Kolkata --timeframe 20m --day-starts 09:15")
    assert (bars["first"], bars["rows"]) == ("2024-01-08T03:45:00+00:00", 38)
    assert not any("gap" in warning for warning in bars["warnings"])


def test_a_live_quote_after_weekly_bars():
    bars = result("data weekly_live_row.csv")
    (warning,) = bars["warnings"]
    assert bars["last"].startswith("2024-05-13")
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


@pytest.mark.parametrize(
    ("trades", "side"),
    [
        ("fee_in_coin", 1),
        ("earlier_position", 1),
        ("flex", 1),
        ("binance_spot", 1),
        ("ctrader", -1),
    ],
)
def test_six_trades_as_brokers_list_them(trades, side):
    settings = TradeGridSettings.read(Path("g.toml"), {"trades": f"{trades}.csv"}, None)
    log = read_log(settings, "ETHUSDT.csv")
    assert log.side.tolist() == [side] * 6
    assert log.own_returns.sum() == pytest.approx(side * 0.037038, abs=1e-6)
    assert str(log.time[0]).startswith("2024-03-11T03:00")


def submit_grid(folder, config, trades, prices):
    files = ("--trades", trades, "--data", prices, "--out", folder / "run")
    return document("grid", config, *files, "--workers", 1, "--dashboard", "off")


def test_no_prices_after_the_exit(tmp_path):
    found = submit_grid(tmp_path, "target5.toml", "exit_at_open.csv", "exit_bar_prices.csv")
    assert (found["top"][0]["metrics"]["sum_return"], found["top"][0]["metrics"]["targets"]) == (
        0,
        0,
    )
