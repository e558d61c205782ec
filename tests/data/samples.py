"""A small market, and the means to write it in any layout and compare what comes back."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import xlsxwriter

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Bar(NamedTuple):
    time: datetime
    open: float
    high: float
    low: float
    close: float
    volume: float

    @property
    def seconds(self):
        return int((self.time - datetime(1970, 1, 1)).total_seconds())

    def cells(self, order="ohlcv", spell=str):
        values = dict(zip("ohlcv", self[1:], strict=True))
        return [spell(values[letter]) for letter in order]


def market(count=40, step=DAY, seed=0, price=1234.5, start=datetime(2021, 1, 4)):
    random = np.random.default_rng(seed)
    bars = []
    for number in range(count):
        opening = price * (1 + random.normal(0, 0.0005))
        price = opening * (1 + random.normal(0, 0.01))
        high = max(opening, price) * (1 + random.uniform(0.001, 0.01))
        low = min(opening, price) * (1 - random.uniform(0.001, 0.01))
        prices = [round(float(value), 2) for value in (opening, high, low, price)]
        bars.append(Bar(start + number * step, *prices, int(random.integers(100, 999)) * 10_000))
    return bars


def as_csv(bars, header="time,open,high,low,close,volume"):
    rows = [",".join([str(bar.time), *bar.cells()]) for bar in bars]
    return "\n".join([header, *rows]) + "\n"


def read_text(folder, content, name="prices.csv", **options):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_bars(path, ReadOptions(**options))


def assert_same(found, bars, volume=True):
    assert found.time.tolist() == [bar.time for bar in bars]
    for name in ("open", "high", "low", "close", "volume")[: 4 + volume]:
        values = found.columns[name]
        assert values.tolist() == [getattr(bar, name) for bar in bars], name
        assert values.dtype == np.float64 and values.flags.c_contiguous and values.flags.writeable
    assert volume or found.volume is None


def write_workbook(path, sheets, hidden=()):
    """From the rows of each sheet, by its name. Times become date cells."""
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name in hidden:
                sheet.hide()
    return path
