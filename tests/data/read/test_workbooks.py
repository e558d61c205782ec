from datetime import timedelta

import pytest
import xlsxwriter

from orchestrator.data.read import reader
from orchestrator.data.read.baskets import read_markets
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.errors import InputError
from tests.data.samples import DAY, assert_same, market, write_workbook

HEADER = ["Date", "Open", "High", "Low", "Close", "Volume"]
DAYS, MINUTES = market(40, DAY), market(1500, timedelta(minutes=1))


@pytest.mark.parametrize(
    ("rows", "bars"),
    [
        ([HEADER, *DAYS], DAYS),
        ([HEADER, *MINUTES], MINUTES),
        (DAYS, DAYS),
        ([HEADER, *([str(bar.time), *bar.cells()] for bar in DAYS)], DAYS),
        ([HEADER, *([bar.seconds * 1000, *bar[1:]] for bar in DAYS)], DAYS),
        ([["Prices"], [], ["", *HEADER], *(["", *bar] for bar in DAYS)], DAYS),
        (
            [
                ["Date", "Time", *HEADER[1:]],
                *([bar.time.date(), bar.time.time(), *bar[1:]] for bar in MINUTES),
            ],
            MINUTES,
        ),
    ],
    ids=["days", "minutes", "no header", "text", "counts", "a title", "dates and times apart"],
)
def test_a_sheet_reads_exactly(tmp_path, rows, bars):
    found = read_bars(write_workbook(tmp_path / "ABC.xlsx", {"Sheet1": rows}))
    assert_same(found, bars)
    assert (found.symbol, found.warnings) == ("ABC", ())


def test_notes_and_hidden_sheets_are_passed_over(tmp_path):
    sheets = {
        "About": [["Source", "a vendor"], ["Rows", 40]],
        "Prices": [HEADER, *DAYS],
        "Old": [HEADER, *market(seed=1)],
        "Empty": [],
    }
    assert_same(read_bars(write_workbook(tmp_path / "book.xlsx", sheets, ["Old"])), DAYS)


def test_sheets_may_be_parts_of_a_market_or_markets(tmp_path):
    parts = {"2021-01": [HEADER, *DAYS[:28]], "2021-02": [HEADER, *DAYS[28:]]}
    assert_same(read_bars(write_workbook(tmp_path / "ABC.xlsx", parts)), DAYS)
    other = market(seed=1)
    book = write_workbook(
        tmp_path / "funds.xlsx", {"SPY": [HEADER, *DAYS], "QQQ": [HEADER, *other]}
    )
    with pytest.raises(InputError, match="--symbol"):
        read_bars(book)
    assert_same(read_bars(book, ReadOptions(symbol="qqq")), other)
    assert [bars.symbol for bars in read_markets(book, symbols="all").bars] == ["QQQ", "SPY"]


def test_a_stray_cell_far_away(tmp_path):
    def with_note(cell):
        with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([HEADER, *([str(it.time), *it[1:]] for it in DAYS)]):
                sheet.write_row(number, 0, row)
            sheet.write(cell, "note")
            sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
        return path

    found = read_bars(with_note("H100000"))
    assert_same(found, DAYS)
    assert "row 100000" in found.warnings[0]
    with pytest.raises(InputError, match="column XFD and row 5,002"):
        read_bars(with_note("XFD5002"))


def test_faults_are_named(tmp_path, monkeypatch):
    rows = [["Prices"], [], HEADER, *DAYS[:3], DAYS[3]._replace(low="soon"), *DAYS[4:]]
    book = write_workbook(tmp_path / "book.xlsx", {"Sheet1": rows})
    with pytest.raises(InputError, match=r"book\.xlsx, row 7: 'soon' in column 'Low'"):
        read_bars(book)
    monkeypatch.setattr(reader, "MAX_BARS", 30)
    with pytest.raises(InputError, match="more than 30 rows"):
        read_bars(book)
    book.write_bytes(book.read_bytes()[:-300])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_bars(book)
