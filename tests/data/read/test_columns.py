"""The layers that know nothing of prices: tables, names, numbers and times."""

from datetime import date, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from orchestrator.data.read.column_names import find_name
from orchestrator.data.read.numbers import read_numbers
from orchestrator.data.read.sources import read_table
from orchestrator.data.read.times import read_times
from orchestrator.errors import InputError


def numbers(*cells, **settings):
    return read_numbers(read_table({"x": list(cells)}), "x", **settings).tolist()


def times(*cells, **settings):
    return read_times(read_table({"x": list(cells)}), "x", **settings).astype(str).tolist()


def moments(*texts):
    return np.array(texts, "datetime64[us]").astype(str).tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,234"], [1234.5, 12, 1234]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\xa0234,5", "1 000", "1'234,5"], [1234.5, 1000, 1234.5]),
        (["$1.50", "-$2", "($3.25)", "4 €", "US$5", "+6"], [1.5, -2, -3.25, 4, 5, 6]),
        (["6.35M", "1.1K", "2B", "-5.91%"], [6_350_000, 1100, 2e9, -5.91]),
        (["12,34,567.5", "2.5E-05"], [1234567.5, 2.5e-05]),
        (["\uff11\uff12.5", "\N{MINUS SIGN}3", '="4"'], [12.5, -3, 4]),
        ([Decimal("0.1"), Decimal("1234.5678901")], [0.1, 1234.5678901]),
    ],
)
def test_number_spellings(cells, expected):
    assert numbers(*cells) == expected


def test_empty_cells_and_percentages():
    assert np.isnan(numbers("", "null", "#N/A", "-", "inf", None, "1")[:-1]).all()
    assert numbers("0.07%", percent_as_fraction=True) == [0.0007]


@pytest.mark.parametrize("mark", ".,")
def test_floats_are_correctly_rounded(mark):
    random = np.random.default_rng(0)
    cells = [f"{value:.25f}" for value in 10 ** random.uniform(-8, 8, 2000)]
    cells += ["9007199254740993.0", "9007199254740993.0000001", "2.2250738585072011e-308"]
    assert numbers(*(cell.replace(".", mark) for cell in cells)) == list(map(float, cells))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "about 3"], "row 3: 'about 3' in column 'x' is not a number"),
        (["1.5", "2.5", "3,5"], "row 3: '3,5' in column 'x' has another decimal mark"),
        (["1.5", "12 34"], "row 2"),
        (["1,234", "2,345"], "may mark decimals or thousands"),
    ],
)
def test_bad_numbers_name_their_row(cells, message):
    with pytest.raises(InputError, match=message):
        numbers(*cells)


def test_other_columns_settle_a_doubtful_mark():
    table = read_table({"price": ["1,5", "2,25"], "volume": ["1.234", "999"], "x": ["1,234", "2"]})
    assert read_numbers(table, "volume").tolist() == [1234, 999]
    assert read_numbers(table, "x").tolist() == [1.234, 2]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T14:30:00Z",
        "2024-01-31 09:30:00-05:00",
        "2024-01-31 14:30:00 UTC",
        "2024-01-31T14:30:00.000000000Z",
        "31/01/2024 14:30",
        "1/31/24 2:30 PM",
        "Jan 31, 2024, 9:30 a.m. EST",
        "31-Jan-24 14:30",
        "Wednesday, January 31st 2024 14:30",
        "Wed Jan 31 2024 15:30:00 GMT+0100 (Central European Standard Time)",
        "20240131 09:30:00 US/Eastern",
        "20240131T143000",
        "2024年1月31日 14:30",
        "202401311430",
        20240131143000,
        1706711400,
        "1706711400000",
        1706711400_000_000,
        1706711400_000_000_000,
        "45322.60417",
    ],
)
def test_time_spellings(cell):
    assert times(cell) == moments("2024-01-31T14:30")


def test_noon_and_midnight():
    assert times("2024-01-31 12-AM", "2024-01-31 12:00 PM") == moments(
        "2024-01-31", "2024-01-31T12"
    )


def test_the_whole_column_settles_the_order_of_a_date():
    assert times("01/02/2024", "13/02/2024") == moments("2024-02-01", "2024-02-13")
    assert times("01/02/2024", "02/13/2024") == moments("2024-01-02", "2024-02-13")
    assert times("24/01/15", "24/01/16") == moments("2024-01-15", "2024-01-16")
    assert times("31-Dec-68", "2-Jan-69") == moments("1968-12-31", "1969-01-02")
    with pytest.raises(InputError, match="--date-format %d/%m/%Y or %m/%d/%Y"):
        times("01/02/2024", "02/02/2024")
    with pytest.raises(InputError, match="row 3"):
        times("13/02/2024", "14/02/2024", "02/15/2024")


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("01/02/2024 10:30", "%d/%m/%Y"),
        ("02/01/2024 10:30", "%m/%d/%Y %H:%M"),
        ("11h30 01/02/2024 +0100", "%Hh%M %d/%m/%Y %z"),
        (2402011030, "%y%m%d%H%M"),
    ],
)
def test_date_format(cell, date_format):
    assert times(cell, date_format=date_format) == moments("2024-02-01T10:30")


def test_counts_near_1970_share_a_unit():
    days = np.arange("1962-01-01", "1990-01-01", 30, "datetime64[D]")
    assert times(*days.astype("datetime64[ms]").astype(int).tolist()) == moments(*days)
    assert times(0, 60, date_format="s") == moments("1970-01-01", "1970-01-01T00:01")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-02-28", "2024-02-30"], "row 2"),
        ([20240228, 20240230], "row 2"),
        (["2024-02-28 10:00", "2024-02-28 25:00"], "row 2"),
        ([1706711400, 0], "row 2"),
        ([1, 2, 3], "--date-format"),
        ([0, 86_400_000, 172_800_000], "--date-format"),
        (["1.60946E+12", "1.60955E+12"], "rounded off"),
        (["2024-02-28 10:00 IST"], "--timezone"),
    ],
)
def test_bad_times(cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_comes_twice(order):
    local = [
        f"2023-11-05 {clock}" for clock in ("00:30", "01:00", "01:30", "01:00", "01:30", "02:00")
    ]
    expected = np.arange("2023-11-05T04:30", "2023-11-05T07:30", 30, "datetime64[m]")
    assert times(*local[::order], timezone="America/New_York") == moments(*expected[::order])


def test_timezone_is_only_for_times_without_one():
    cells = ["2024-07-01 10:00", "2024-07-01 10:00Z"]
    assert times(*cells, timezone="europe/berlin") == moments("2024-07-01T08", "2024-07-01T10")
    assert times(1706711400, timezone="UTC+2") == moments("2024-01-31T14:30")
    with pytest.raises(InputError, match="clocks went forward"):
        times("2024-03-10 02:30", timezone="America/New_York")
    with pytest.raises(InputError, match="did you mean 'America/New_York'"):
        times("2024-03-10", timezone="America/NewYork")


@pytest.mark.parametrize("clock", ["9:30", "09:30:00 AM", "093000", 930, time(9, 30)])
def test_a_date_and_a_clock_column(clock):
    table = read_table({"day": [date(2024, 1, 31)], "at": [clock]})
    assert read_times(table, "day", "at").astype(str).tolist() == moments("2024-01-31T09:30")


def test_a_tick_file_knows_its_rows(tmp_path):
    lines = [
        "Ticks",
        "",
        "Ticker;Date time;Price",
        "A;2024-01-31 10:00;1,5",
        "",
        "B;2024-01-31;?!x",
    ]
    (tmp_path / "ticks.csv").write_text("\n".join([*lines, "B;2024-01-31 10:01;2,5"]))
    table = read_table(tmp_path / "ticks.csv")
    assert table["Ticker"].to_pylist() == ["A", "B", "B"]
    assert table.require("DATE_TIME") == "Date time"
    with pytest.raises(InputError, match=r"ticks\.csv, row 6"):
        read_numbers(table, "Price")


def test_parquet_keeps_its_types(tmp_path):
    parquet.write_table(pa.table({"Price": pa.array([0.1], pa.float32())}), tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet")["Price"].type == pa.float32()


def test_names_match_loosely_but_never_by_chance():
    assert find_name("entry_adx14", ["Entry Adx14", "Exit"]) == "Entry Adx14"
    assert find_name("change %", ["Change", "Change%"]) == "Change%"
    assert find_name("entry", ["Entry Adx14"]) is None
    with pytest.raises(InputError, match="spell it exactly"):
        find_name("a b", ["A_B", "AB"])
