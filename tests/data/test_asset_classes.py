"""The asset class that a file shows, and that it stays with the bars."""

import numpy as np
import pytest

import orchestrator
from orchestrator.data.read.baskets import read_markets
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.data.writer import write_bars

MONDAY = np.datetime64("2024-01-08", "us")
HOUR = np.timedelta64(1, "h")


def hours_where(is_open, weeks=4, step=1):
    """`is_open` takes the hours since Monday 00:00."""
    hours = np.arange(0, weeks * 168, step)
    return MONDAY + hours[is_open(hours % 168)] * HOUR


ALWAYS = hours_where(lambda hour: hour >= 0)
WEEKDAYS = hours_where(lambda hour: hour < 120, weeks=30, step=24)
FX_WEEK = hours_where(lambda hour: (hour < 118) | (hour >= 166))
GLOBEX_WEEK = hours_where(lambda hour: ((hour < 118) | (hour >= 167)) & (hour % 24 != 22))
NEW_YORK = hours_where(lambda hour: (hour < 120) & (hour % 24 >= 14) & (hour % 24 <= 20))
EXTENDED = hours_where(lambda hour: (hour < 120) & (hour % 24 >= 4) & (hour % 24 < 20), step=4)


def table(time, price=100.0, tick=0.01, swing=0.01, **columns):
    random = np.random.default_rng(0)
    walk = price * np.exp(np.cumsum(random.normal(0, swing, len(time) + 1)))
    walk = np.round(walk / tick) * tick
    ends = walk[:-1], walk[1:]
    prices = {"open": ends[0], "high": np.maximum(*ends) + tick, "low": np.minimum(*ends) - tick}
    columns = {"close": ends[1], "volume": random.uniform(1, 99, len(time))} | columns
    return {"time": time} | prices | {k: np.broadcast_to(v, len(time)) for k, v in columns.items()}


def class_of(source, **options):
    return read_bars(source, ReadOptions(**options)).asset_class


@pytest.mark.parametrize("zone", [-8, -5, 0, 2, 9])
@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (ALWAYS, "crypto"),
        (ALWAYS[::24], "crypto"),
        (WEEKDAYS, "stocks"),
        (NEW_YORK, "stocks"),
        (NEW_YORK[:21], "stocks"),
        (EXTENDED, "stocks"),
        (FX_WEEK, "fx"),
        (FX_WEEK[::4], "fx"),
        (GLOBEX_WEEK, "futures"),
    ],
)
def test_a_calendar_tells_in_any_zone(time, expected, zone):
    assert class_of(table(time + zone * HOUR)) == expected


@pytest.mark.parametrize(
    "time",
    [WEEKDAYS[2:8], ALWAYS[:100], np.delete(ALWAYS[:48], range(15, 28))],
    ids=["six days", "no weekend", "an outage"],
)
def test_bars_that_cannot_tell_count_as_crypto(time):
    bars = read_bars(table(time))
    assert (bars.asset_class, bars.asset_class_reason) == ("crypto", "too few bars to tell")


def test_an_exchange_that_was_down_for_one_weekend_is_crypto():
    assert class_of(table(np.delete(ALWAYS, range(118, 168)))) == "crypto"


@pytest.mark.parametrize(
    ("expected", "symbols"),
    [
        ("crypto", "BTC/USDT ethusdt BTC-USD XBTUSD EURUSDT ETH_BTC SOL-PERP"),
        ("fx", "EURUSD eur_gbp USDJPYm C:GBPUSD JPY=X XAUUSD"),
        ("futures", "ES=F NQ1! @CL ES.c.0 ESM4 MNQZ24 6EH2025"),
        ("stocks", "ES CL ABEV3 PERP BRK.B COIN USD GBTC 7203.T ESNT"),
    ],
)
def test_a_symbol_tells(expected, symbols):
    found = {symbol: class_of(table(WEEKDAYS), symbol=symbol) for symbol in symbols.split()}
    assert found == dict.fromkeys(found, expected)


def test_a_symbol_that_a_mapping_gives_tells():
    markets = {"EURUSD": table(WEEKDAYS), "IBM": table(WEEKDAYS, swing=0.02)}
    assert [bars.asset_class for bars in read_markets(markets).bars] == ["fx", "stocks"]


@pytest.mark.parametrize(
    ("time", "columns", "expected"),
    [
        (WEEKDAYS, {"funding_rate": 0.0001}, "crypto"),
        (WEEKDAYS, {"Open Interest": 5000}, "futures"),
        (WEEKDAYS, {"OpenInt": 0}, "stocks"),
        (WEEKDAYS, {"tick_volume": 5000}, "fx"),
        (NEW_YORK, {"tick_volume": 5000}, "stocks"),
        (WEEKDAYS[::5], {"Dividends": 0}, "stocks"),
        (ALWAYS[::24], {"Dividends": 0}, "crypto"),
        (WEEKDAYS, {"price": 5000, "tick": 0.25}, "futures"),
        (WEEKDAYS, {"price": 1.1, "tick": 1e-5, "swing": 0.004}, "fx"),
        (WEEKDAYS, {"price": 1.1, "tick": 1e-4, "swing": 0.04}, "stocks"),
        (np.delete(WEEKDAYS, slice(9, None, 25)), {"tick": 1e-3, "swing": 0.004}, "stocks"),
    ],
)
def test_columns_and_ticks_tell(time, columns, expected):
    assert class_of(table(time, **columns)) == expected


def test_a_weekend_of_filled_bars_is_no_trading():
    filled, is_shut = table(ALWAYS), ~np.isin(ALWAYS, FX_WEEK)
    for name in ("open", "high", "low", "close", "volume"):
        filled[name] = np.where(is_shut, 100 * (name != "volume"), filled[name])
    assert class_of(filled) == "fx"


def test_the_whole_file_decides_and_the_class_stays(tmp_path):
    assert class_of(table(FX_WEEK), start="2024-01-09", end="2024-01-10") == "fx"
    weekly = read_bars(table(FX_WEEK), ReadOptions(timeframe="1w"))
    assert weekly.asset_class == weekly[1:].asset_class == "fx"
    write_bars(weekly, tmp_path / "weekly.parquet")
    again = read_bars(tmp_path / "weekly.parquet")
    assert (again.asset_class, again.asset_class_reason) == ("fx", weekly.asset_class_reason)


def test_a_row_of_instruments_wins_over_the_flag_and_that_over_the_file():
    markets = {"A/B": table(ALWAYS), "C": table(ALWAYS, swing=0.02)}
    rows = {"a_b": {"asset_class": "futures"}}
    found = orchestrator.describe_bars(markets, asset_class="fx", instruments=rows)["markets"]
    assert [(it["asset_class"], it["asset_class_reason"]) for it in found] == [
        ("futures", "as given"),
        ("fx", "as given"),
    ]


def test_every_real_file(real_data):
    classes = {
        "stocks": "*etfs*/* *GOOGL* yahoo_classic* yahoo_old* yfinance* alpaca* polygon* stooq* "
        "ninjatrader*",
        "fx": "fx_4h/* FOREX* mt4* mt5*",
        "futures": "tradingview*",
    }
    files = [
        file
        for pattern in ("formats/*", "series/**/*.*", "baskets/*/*.gz", "baskets/*/*.feather")
        for file in real_data.glob(pattern)
    ]
    assert len(files) > 130
    expected = dict.fromkeys(files, "crypto") | {
        file: name
        for name, patterns in classes.items()
        for file in files
        if any(map(file.match, patterns.split()))
    }
    assert {file: class_of(file) for file in files} == expected


def test_weekly_bars_tell_by_their_volume():
    weeks = WEEKDAYS[::5]
    assert class_of(table(weeks, volume=np.arange(1001.0, 1031))) == "stocks"
    bars = read_bars(table(weeks))
    assert (bars.asset_class, bars.asset_class_reason) == (
        "crypto",
        "bars too long to tell",
    )


@pytest.mark.parametrize(
    ("columns", "paid", "expected"),
    [
        ({"price": 4000, "tick": 0.25}, 0, "futures"),
        ({"price": 4000, "tick": 0.25}, 0.01, "stocks"),
        ({"price": 1.1, "tick": 1e-6, "volume": 0.0}, 0, "fx"),
        ({}, 0, "stocks"),
    ],
)
def test_yahoo_gives_every_market_an_adjusted_close(columns, paid, expected):
    prices = table(WEEKDAYS, **columns)
    assert class_of(prices | {"Adj Close": prices["close"] * (1 - paid)}) == expected


@pytest.mark.parametrize("symbol", ["CL_F", "gc.f", "NG_continuous"])
def test_other_names_of_futures(symbol):
    assert class_of(table(WEEKDAYS), symbol=symbol) == "futures"


def test_daily_bars_from_sunday_to_friday_are_no_stock():
    assert class_of(table(hours_where(lambda hour: hour != 120, 30, 24))) == "futures"
    assert class_of(table(WEEKDAYS - 24 * HOUR)) == "stocks"  # as in Riyadh
