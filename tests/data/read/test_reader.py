"""Sources, flags, cleaning and the `data` command."""

import bz2
import gzip
import json
import lzma
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from orchestrator.cli.main import run
from orchestrator.data.read import reader
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.errors import InputError
from tests.data.samples import DAY, HOUR, as_csv, assert_same, market, read_text

BARS = market()
FRAME = pd.DataFrame(BARS)


def with_row(number, text):
    lines = as_csv(BARS).splitlines()
    lines[number - 1] = text
    return "\n".join(lines)


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.set_index("time").rename_axis(None).rename(columns=str.title),
        FRAME.set_index("time", drop=False).tz_localize("UTC").tz_convert("Asia/Tokyo"),
        FRAME.set_index("time").tz_localize("UTC").tz_convert("Asia/Tokyo")[::-1],
        FRAME.set_index("time").to_period("D"),
        FRAME.assign(symbol="A").astype({"symbol": "category"}).set_index(["symbol", "time"]),
        pd.concat({"A": FRAME.set_index("time")}, axis=1).swaplevel(axis=1),
        pd.DataFrame([[bar.seconds * 1000, *bar[1:]] for bar in BARS]),
        FRAME.astype(str),
        pl.from_pandas(FRAME).with_columns(symbol=pl.lit("A").cast(pl.Categorical)),
        pl.from_pandas(FRAME).with_columns(pl.col("time").cast(pl.Date).cast(pl.String)).lazy(),
        pa.concat_tables([pa.table(FRAME).slice(0, 7), pa.table(FRAME).slice(7)]),
    ],
)
def test_tables_in_memory(table):
    found = read_bars(table)
    assert_same(found, BARS)
    assert not found.extras


def test_the_bars_share_no_memory_with_the_frame():
    frame = FRAME.copy()
    read_bars(frame).close[:] = 1
    assert frame.equals(FRAME)


def zstd_compress(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd_compress])
def test_packed_files(tmp_path, pack):
    packed = pack(as_csv(BARS).encode())
    assert_same(read_text(tmp_path, packed), BARS)
    for damaged in (packed[:-20], packed[:12] + bytes(40) + packed[52:]):
        with pytest.raises(InputError, match="damaged or cut short"):
            read_text(tmp_path, damaged)


def test_a_file_that_the_browser_has_unpacked(tmp_path):
    assert_same(read_text(tmp_path, as_csv(BARS), "prices.csv.gz"), BARS)


def test_a_folder_of_monthly_dumps_in_changing_layouts(tmp_path):
    with zipfile.ZipFile(tmp_path / "BTCUSDT-1d-2021-01.zip", "w") as archive:
        archive.writestr("BTCUSDT-1d-2021-01.csv", as_csv(BARS[:28], ""))
        archive.writestr("report.txt", "Gap of 60s found.")
        archive.writestr("__MACOSX/._BTCUSDT-1d-2021-01.csv", "\0")
    (tmp_path / "BTCUSDT-1d-2021-01.zip.CHECKSUM").write_text("abc")
    (tmp_path / "BTCUSDT-1d-2021-02.csv").write_text(as_csv(BARS[27:]))
    for source in (tmp_path, tmp_path / "BTC*"):
        found = read_bars(source)
        assert_same(found, BARS)
        assert found.symbol == "BTCUSDT"
    (tmp_path / "ETHUSDT-1d-2021-03.csv").write_text(as_csv(market(start=datetime(2021, 3, 1))))
    with pytest.raises(InputError, match="'BTCUSDT', 'ETHUSDT'; choose one with --symbol"):
        read_bars(tmp_path)
    assert_same(read_bars(tmp_path, ReadOptions(symbol="btc/usdt")), BARS)


def test_dates_are_judged_over_all_the_files(tmp_path):
    for bar in BARS:
        row = ",".join([f"{bar.time:%d/%m/%Y}", *bar.cells()])
        (tmp_path / f"{bar.time:%F}.csv").write_text(f"date,open,high,low,close,volume\n{row}")
    assert_same(read_bars(tmp_path), BARS)


def test_files_of_different_markets_are_not_mixed(tmp_path):
    (tmp_path / "apple.csv").write_text(as_csv(market(200)))
    (tmp_path / "shell.csv").write_text(as_csv(market(30, seed=1)))
    with pytest.raises(InputError, match="different bars at 2021-01-04"):
        read_bars(tmp_path)
    assert_same(read_bars(tmp_path, ReadOptions(symbol="shell")), market(30, seed=1))


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("header", ["time,open,high,low,close,volume", ""])
def test_tiny_and_flat_files(tmp_path, count, header):
    bars = [bar._replace(open=100, high=100, low=100, close=100, volume=1) for bar in BARS[:count]]
    found = read_text(tmp_path, as_csv(bars, header))
    assert_same(found, bars)
    assert not found.warnings


@pytest.mark.parametrize(
    "columns",
    [
        "_,date,time,close,low,high,open,volume",
        "date=2,time=3,close=w,low=X,high=y,open=z,volume=8",
    ],
)
def test_columns_flag(tmp_path, columns):
    rows = [",".join(["1", f"{bar.time:%F,%T}", *bar.cells("clhov")]) for bar in market(30, HOUR)]
    text = "\n".join(["index,a,b,w,x,y,z,q", *rows])
    assert_same(read_text(tmp_path, text, columns=columns), market(30, HOUR))


def test_closes_alone_can_stand_for_all_prices(tmp_path):
    text = "Date,Close\n2024-01-01,5\n2024-01-02,6\n"
    with pytest.raises(InputError, match='--columns "open=Close,high=Close,low=Close"'):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, columns="open=Close,high=Close,low=Close").low.tolist() == [
        5,
        6,
    ]


def test_extras():
    frame = FRAME.assign(**{"Funding Rate": "0.01%", "My signal": 1.5, "note": "x", "flag": True})
    frame.loc[1, ["Funding Rate", "My signal"]] = None
    extras = read_bars(frame).extras
    assert list(extras) == ["funding_rate", "My signal", "flag"]
    np.testing.assert_array_equal(extras["funding_rate"][:2], [0.0001, np.nan])
    np.testing.assert_array_equal(extras["My signal"][:2], [1.5, np.nan])


def test_every_repair_is_counted(tmp_path):
    text = """time,open,high,low,close,volume
        2024-01-01,10,11,9,10,1
        2024-01-02,null,null,null,null,null
        2024-01-03,10,11,9,10,1
        2024-01-03,10,10.5,9,12,
        ,10,11,9,10,1
        2024-01-04,6,7,6.5,6.5,1,,
        time,open,high,low,close,volume
        2024-01-05,6.5,7,6,7,1
        Total,1,1,1,1,1"""
    found = read_text(tmp_path, text)
    assert (found.high.tolist(), found.low.tolist()) == ([11, 12, 7, 7], [9, 9, 6, 6])
    starts = [
        "{file}: left out 1 row of notes, totals or cut-off data, first row 10",
        "dropped 1 row without prices (at {file}, row 3)",
        "dropped 1 row without a time (at {file}, row 6)",
        "dropped 1 row with a repeated time, keeping the last (at {file}, row 4)",
        "widened the high or low of 2 bars to hold the open and close (first at {file}, row 5)",
        "took an empty volume for 0 in 1 bar",
        "1 gap in the 1d bars",
        "1 jump between bars like an unadjusted split",
    ]
    for warning, start in zip(found.warnings, starts, strict=True):
        assert warning.startswith(start.format(file=tmp_path / "prices.csv"))


def test_a_long_run_of_empty_prices_at_the_top(tmp_path):
    empty = [
        f"{bar.time},null,null,null,null,null" for bar in market(300, start=datetime(2020, 1, 1))
    ]
    found = read_text(tmp_path, as_csv(BARS, "\n".join(["date,o,h,l,c,v", *empty, ""])))
    assert_same(found, BARS)
    assert found.warnings[0].startswith("dropped 300 rows without prices")


def test_an_indicator_is_not_taken_for_the_volume():
    frame = FRAME.drop(columns="volume").assign(vol_20=1.0, volume_zscore=-1.0, **{"Volume MA": 2})
    assert_same(read_bars(frame), BARS, volume=False)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("date;o;h;l;c\n2024-01-31;1.100;1.300;1.000;1.200", "point in numbers like 1.234"),
        ("date;o;h;l;c\n2024-01-31;1,100;1,300;1,000;1,200", "comma in numbers like 1,234"),
        ("date,o,h,l,c\n01.02.2024,2,3,1,2", "with the day first"),
        ("Time (EET),o,h,l,c\n2024-01-31 10:00,2,3,1,2", "mentions 'EET'; if not, give --timezone"),
        (
            "time,tz,o,h,l,c\n2024-01-31 10:00,EST,2,3,1,2",
            "mentions 'EST'; if not, give --timezone",
        ),
        ("date,o,h,l,Adj Close\n2024-01-31,2,3,1,2", "took 'Adj Close' for the close"),
    ],
)
def test_a_reading_by_custom_is_never_silent(tmp_path, text, warning):
    (found,) = read_text(tmp_path, text).warnings
    assert warning in found


def test_nights_and_weekends_are_not_gaps():
    days = [bar for bar in BARS if bar.time.weekday() < 5]
    hours = [bar for bar in market(800, HOUR) if bar.time.weekday() < 5 and 9 <= bar.time.hour < 16]
    for bars in (days, hours):
        assert not read_bars(pd.DataFrame(bars)).warnings
        assert "1 gap" in read_bars(pd.DataFrame(bars[:2] + bars[3:])).warnings[0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_row(5, "2021-01-07,1,2,0,1,5"), {}, "row 5: the low is 0 but must be positive"),
        (with_row(5, "2021-01-07,1,2,1,1,-5"), {}, "row 5: the volume is -5"),
        (with_row(5, "2021-01-07,1,234.5,2,1,1,5"), {}, "row 5 has 7 cells"),
        (with_row(5, "2021-01-07,2,1,1,5"), {}, "row 5 has 5 cells"),
        (with_row(5, '2021-01-07,"1,2,1,1,5'), {}, "row 5: a quote is left open"),
        (with_row(5, '2021-01-07,1,2,1,1,"5'), {}, "row 5: a quote is left open"),
        (with_row(5, "yesterday,1,2,1,1,5"), {}, "row 5: 'yesterday'.*not a time"),
        (with_row(1, "time,open,low,high,close,volume"), {}, "high is below the low.*--columns"),
        (with_row(1, "time,open,high,low,close,Close"), {}, "several columns for the close"),
        (with_row(1, "time,open,high,low,close"), {}, "header has 5 cells but the rows have 6"),
        (
            as_csv([it._replace(time=it.time.date()) for it in market(48, HOUR)]),
            {},
            "different bars",
        ),
        ("1700000000,9,11,10,10.5\n", {}, "no header.*--columns"),
        (with_row(1, "time,Adj Close,high,low,close,volume"), {}, "has no open"),
        ("", {}, "is empty"),
        ("time,open,high,low,close\n", {}, "no rows of data"),
        ("<!DOCTYPE html><p>404", {}, "web page"),
        ('{"error": "no such symbol"}', {}, "no rows of data.*no such symbol"),
        (b"\xd0\xcf\x11\xe0", {}, "cannot be opened as a workbook"),
        (as_csv(BARS).encode("utf-16-le"), {}, "UTF-16 without a byte-order mark; save it"),
        (as_csv(BARS), {"encoding": "klingon"}, "--encoding 'klingon' is unknown"),
        (as_csv(BARS, "é").encode("cp1252"), {"encoding": "utf-8"}, "does not fit --encoding"),
        (b"PAR1 and no more", {}, "damaged"),
        (as_csv(BARS), {"columns": "close=Clos"}, "did you mean 'close'"),
        (as_csv(BARS), {"columns": "time,open,hihg,low,close"}, "no high.*'hihg'"),
        (as_csv(BARS), {"date_format": "%d/%m/%Y"}, "row 2.*does not fit --date-format"),
        (as_csv(BARS), {"start": "2030"}, "runs from 2021-01-04 to 2021-02-12"),
        (as_csv(BARS), {"start": "01/02/2021"}, "--start '01/02/2021' is not a time"),
        (as_csv(BARS), {"start": "2022", "end": "2021"}, "is after --end"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_errors_name_the_cause(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, content, **options)


def test_a_missing_file_names_its_neighbour(tmp_path):
    (tmp_path / "prices.csv").touch()
    with pytest.raises(InputError, match=r"no such file.*did you mean 'prices\.csv'"):
        read_bars(tmp_path / "price.csv")


@pytest.mark.parametrize("name", ["big.csv", "big.csv.gz", "big.parquet", "big.feather"])
def test_too_many_bars(tmp_path, monkeypatch, name):
    monkeypatch.setattr(reader, "MAX_BARS", 39)
    getattr(FRAME, "to_" + name.split(".")[1])(tmp_path / name)
    for source in (tmp_path / name, FRAME):
        with pytest.raises(InputError, match="more than 39 rows"):
            read_bars(source)


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"start": "2021-01-05", "end": "2021-01-05"}, slice(24, 48)),
        ({"start": "2021-01-04 03:30", "end": "2021-01-05 00:00"}, slice(4, 25)),
        ({"start": "2021-01-04T05:00+02:00", "end": "2021-01"}, slice(3, None)),
        ({"end": "2021-01-04", "timezone": "America/New_York"}, slice(0, 29)),
    ],
)
def test_start_and_end(options, rows):
    bars = market(72, HOUR)
    frame = pd.DataFrame(bars).set_index("time").tz_localize("UTC")
    for source in (frame, read_bars(frame)):
        assert_same(read_bars(source, ReadOptions(**options)), bars[rows])


def test_a_fault_outside_the_period_is_no_obstacle(tmp_path):
    assert_same(
        read_text(tmp_path, with_row(2, "2021-01-04,1,1,-37,1,1"), start="2021-01-05"), BARS[1:]
    )


@pytest.mark.parametrize("out", ["clean.parquet", "clean.feather", "clean.csv"])
def test_the_command_writes_what_it_read(tmp_path, monkeypatch, capsys, out):
    monkeypatch.chdir(tmp_path)
    FRAME.assign(signal=[np.nan, *range(39)]).to_csv("prices.csv")
    assert run(["data", "prices.csv", "--json", "--out", out]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["first_bar"] == {name: getattr(BARS[0], name) for name in BARS[0]._fields[1:]}
    assert (summary["rows"], summary["interval_seconds"]) == (40, DAY.total_seconds())
    assert (summary["first"], summary["warnings"]) == ("2021-01-04T00:00:00+00:00", [])
    assert read_bars(out).checksum() == read_bars("prices.csv").checksum()
    assert run(["data", out, "--timeframe", "1w", "--out", out]) == 2


def test_a_csv_holds_no_formula_and_reads_back_the_same(tmp_path):
    frame = FRAME.assign(symbol="@ES", **{"=A1+1": 1.0, "@SUM(A1)": -2.0})
    frame.to_parquet(tmp_path / "prices.parquet")
    out = tmp_path / "clean.csv"
    assert run(["data", str(tmp_path / "prices.parquet"), "--symbols=all", f"--out={out}"]) == 0
    written = pd.read_csv(out)
    assert (list(written)[-2:], written.symbol[0]) == (["'=A1+1", "'@SUM(A1)"], "'@ES")
    assert (read_bars(out).symbol, read_bars(out).checksum()) == (
        "@ES",
        read_bars(frame).checksum(),
    )


def test_the_command_prints_users_text_as_text(tmp_path, capsys):
    FRAME.assign(symbol="[bold]\x1b[2J", **{"long " * 40: 1}).to_csv(tmp_path / "prices.csv")
    assert run(["data", str(tmp_path / "prices.csv")]) == 0
    printed = capsys.readouterr().out
    assert "[bold]\\x1b[2J" in printed and "40 of 1d" in printed
    assert max(map(len, printed.splitlines())) <= 100
