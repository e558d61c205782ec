"""Real exports read, without flags, to the values that their manifest lists."""

import json
from datetime import UTC, datetime

import pytest

from orchestrator.data.read.reader import read_bars, read_source, summarise
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.errors import InputError
from orchestrator.statistics.spreads import revealed_spread
from tests.statistics.false_edges import real_markets


def in_utc(text):
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()


def test_every_file_of_the_manifest(real_data):
    entries = json.loads((real_data / "manifest.json").read_text())["files"]
    assert len(entries) > 30
    found, expected = {}, {}
    for entry in entries:
        expected[entry["file"]] = {
            "rows": entry["unique_timestamps"] - (entry["rows"] - entry["rows_with_prices"]),
            "first": in_utc(entry["first_timestamp"]),
            "last": in_utc(entry["last_timestamp"]),
            "interval_seconds": parse_timeframe(entry["interval"]).seconds,
            "first_bar": pytest.approx(entry["first_bar"], rel=1e-15, abs=0),
            "last_close": pytest.approx(entry["last_close"], rel=1e-15, abs=0),
        }
        as_written = ReadOptions(adjust=False, stamps="open")
        summary = summarise(read_source(real_data / entry["file"], as_written))
        summary["rows"] += summary["idle_rows"]
        found[entry["file"]] = {key: summary[key] for key in expected[entry["file"]]}
    assert found == expected


@pytest.mark.parametrize(
    ("file", "warning"),
    [
        ("yahoo_null_rows.csv", "dropped 4 rows without prices"),
        ("yahoo_old_newest_first.csv", "adjusted for splits and payouts by 'Adj Close'"),
        ("ninjatrader_minute.csv", "NinjaTrader writes closing times"),
        ("yfinance_history_mixed_offsets.csv", "widened the high or low of 19 bars"),
        ("cryptodatadownload_mixed_epoch_units.csv", "dropped 1 row with a repeated time"),
    ],
)
def test_known_faults_are_counted(real_data, file, warning):
    assert warning in "\n".join(read_bars(real_data / "formats" / file).warnings)


def test_resampling_gives_the_exchanges_own_bars(real_data):
    folder = real_data / "series/crypto_2023"
    options = ReadOptions(start="2023-04-01", end="2023-11-30", timeframe="15m")
    made = read_bars(folder / "BTC_USDT-5m.feather", options)
    real = read_bars(folder / "BTC_USDT-15m.feather", options)
    assert (made.time == real.time).all()
    for name, values in real.columns.items():
        assert abs(made.columns[name] / values - 1).max() < 1e-9


@pytest.mark.parametrize("folder", ["multi_1d", "multi_1h_2021", "crypto_1m_2025"])
def test_a_folder_of_markets_needs_a_symbol(real_data, folder):
    with pytest.raises(InputError, match="--symbol"):
        read_bars(real_data / "series" / folder)
    assert "SOL" in read_bars(real_data / "series" / folder, ReadOptions(symbol="SOL/USDT")).symbol


@pytest.mark.slow
def test_no_real_market_is_refused_or_taken_to_bounce(real_data):
    markets = real_markets(real_data)
    assert len(markets) > 100 and not any(bars.look_ahead for bars in markets)
    assert not any(revealed_spread(it.high, it.low, it.close, slice(None)) for it in markets)
