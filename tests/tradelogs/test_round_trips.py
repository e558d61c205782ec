"""Trade lists in the layouts that platforms export."""

import random
from collections import deque
from pathlib import Path

import pytest
import xlsxwriter

from orchestrator.errors import InputError
from orchestrator.tradelogs.job import TradeGridJob

BARS = "time,open,high,low,close\n" + "".join(
    f"2024-01-01 {hour:02}:00,{100 + hour},{102 + hour},{99 + hour},{101 + hour}\n"
    for hour in range(24)
)
BOTH = [("long", 101, 105), ("short", 110, 112)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bars.csv").write_text(BARS)


def job_of(text, name="trades.csv", data="bars.csv", target="off", stop="off", **more):
    if text is not None:
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    values = {"stages": [{"target": target, "stop": stop}], "holdout": "0%", "min_trades": 0}
    return TradeGridJob.from_config(None, {"trades": name, "data": data}, values | more)


def trades_of(*arguments, **settings):
    trades = job_of(*arguments, **settings).replay(0).trades
    return [(it["side"], it["entry_price"], pytest.approx(it["exit_price"])) for it in trades]


def at(hour):
    return f"2024.01.01 {hour:02}:00:00"


LISTS = {
    "TradingView, with an open trade": f"""Trade #,Type,Signal,Date/Time,Price USDT,Contracts
3,Exit Long,Open,,,1
3,Entry Long,L,{at(20)},120,1
2,Exit Short,X,{at(12)},112,1
2,Entry Short,S,{at(10)},110,1
1,Exit Long,X,{at(5)},105,1
1,Entry Long,L,{at(1)},101,1""",
    "MetaTrader 4's tester": f"""#,Time,Type,Order,Size,Price,S / L,T / P,Profit
1,{at(1)},buy,1,0.1,101,0,0,
2,{at(2)},modify,1,0.1,101,99,105,
3,{at(5)},t/p,1,0.1,105,99,105,4
4,{at(6)},sell limit,2,0.1,110,0,0,
5,{at(10)},sell,2,0.1,110,0,0,
6,{at(12)},s/l,2,0.1,112,0,0,-2""",
    "MetaTrader 5's deals": f"""Time,Deal,Symbol,Type,Direction,Volume,Price,Order
{at(0)},1,,balance,,,,
{at(1)},2,ABC,buy,in,0.1,101,2
{at(5)},3,ABC,sell,out,0.1,105,3
{at(10)},4,ABC,sell,in,0.1,110,4
{at(12)},5,ABC,buy,out,0.1,112,5""",
    "orders, newest first": f"""Time,Side,Qty,Price,Status
{at(13)},Buy,1,90,Cancelled
{at(12)},Buy to cover,2,112,Filled
{at(10)},Sell short,2,110,Filled
{at(5)},Sell,1,105,Filled
{at(1)},Buy,1,101,Filled""",
    "signed quantities": f"""Date/Time,Quantity,T. Price
{at(1)},3,101
{at(5)},-3,105
{at(10)},-0.3,110
{at(12)},0.3,112""",
}


@pytest.mark.parametrize("layout", LISTS)
def test_layouts(layout):
    assert trades_of(LISTS[layout]) == BOTH


HEADER = ["Time", "Position", "Symbol", "Type", "Volume", "Price", "S / L", "Time", "Price"]
STATEMENT = [
    ["Trade History Report"],
    ["Positions"],
    HEADER,
    [at(1), "11", "ABC", "buy", "0.1", "101", "", at(5), "105"],
    [at(10), "12", "ABC", "sell", "0.1", "110", "", at(12), "112"],
    ["Deals"],
    *(line.split(",") for line in LISTS["MetaTrader 5's deals"].splitlines()[:3]),
    ["Total Net Profit:", "2.00"],
]


@pytest.mark.parametrize("header", ["price usdt", "PRICE EUR", "price_usd"])
def test_tradingviews_price_is_found_in_any_case(header):
    text = LISTS["TradingView, with an open trade"].replace("Price USDT", header)
    assert trades_of(text.replace(",101,", ",101.5,")) == [("long", 101.5, 105), BOTH[1]]


def test_a_statement_gives_its_positions_as_a_page_or_a_workbook():
    rows = ("".join(f"<td>{cell}</td>" for cell in row) for row in STATEMENT)
    page = f"<html><table><tr>{'</tr><tr>'.join(rows)}</tr></table></html>"
    assert trades_of(page.encode("utf-16"), "report.html") == BOTH
    with xlsxwriter.Workbook("report.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(STATEMENT):
            sheet.write_row(number, 0, row)
    assert trades_of(None, "report.xlsx") == BOTH


@pytest.mark.parametrize("seed", range(10))
def test_fills_pair_as_single_units_in_a_queue_would(seed):
    draw = random.Random(seed)
    fills = [(hour, draw.choice([-3, -2, -1, 1, 2, 3])) for hour in range(24)]
    held, expected = deque(), {}
    for hour, quantity in fills:
        for _ in range(abs(quantity)):
            if held and held[0][1] != (quantity > 0):
                entered, is_long = held.popleft()
                expected["long" if is_long else "short", 100 + entered, 100 + hour] = None
            else:
                held.append((hour, quantity > 0))
    rows = (f"{at(h)},{'buy' if q > 0 else 'sell'},{abs(q) / 10},{100 + h}" for h, q in fills)
    assert trades_of("Time,Side,Qty,Price\n" + "\n".join(rows)) == list(expected)


@pytest.mark.parametrize(
    ("left", "price", "levels", "booked"),
    [
        ("05:00", 105, {"target": "5.5%"}, 105),  # at the open; the high of 107 came later
        ("05:00", 106, {"target": "5.5%"}, 101 * 1.055),  # at the close
        ("05:20", 104.5, {"target": "5.5%"}, 104.5),
        ("05:20", 99, {"stop": "-1.5%"}, 101 * 0.985),
        ("05:20", "", {"target": "5.5%"}, 105),
    ],
)
def test_the_last_bar_ends_where_the_trade_left(left, price, levels, booked):
    text = f"Entry Time,Entry Price,Exit Time,Exit Price\n{at(1)},101,2024.01.01 {left},{price}"
    assert trades_of(text, **levels) == [("long", 101, booked)]


def test_a_folder_gives_its_finest_traded_bars_alone():
    Path("data").mkdir()
    Path("data/ABC_USDT-1h.csv").write_text(BARS)
    wild = f"time,open,high,low,close\n{at(0)},100,200,99,104\n{at(4)},104,200,99,108\n"
    for name in ("ABC_USDT-4h.csv", "ABC_USDT-1h-mark.csv"):
        Path("data", name).write_text(wild)
    text = LISTS["signed quantities"]
    assert trades_of(text, data="data", target="50%") == BOTH
    assert any("ABC_USDT-4h.csv" in warning for warning in job_of(text, data="data").warnings)


def test_a_list_of_deposits_has_no_trades():
    with pytest.raises(InputError, match="only rows of deposits"):
        job_of(f"Time,Type,Price,Side\n{at(1)},balance,1,balance")
