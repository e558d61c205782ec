"""Finding the separator, the header and the first row of data at the top of a text table."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from orchestrator.data.read.cells import is_date, is_missing, is_value
from orchestrator.data.read.column_names import is_known, named_for
from orchestrator.data.read.source_table import NoDataError
from orchestrator.errors import InputError
from orchestrator.text import shown

# The later ones also occur inside cells, so the earlier win a tie, and spaces are the last resort.
_SEPARATORS = ("\t;|,", " ")
_SAMPLE_ROWS = (120, 10_000)  # the second for a long title or a long run of empty prices
_JUDGED_ROWS = 20

Row = list[str]


@dataclass(frozen=True)
class DelimitedLayout:
    separator: str
    headers: Row  # one for each column; blank without a header
    skipped_rows: int  # above the data
    skipped_lines: int  # more than the rows if a header cell holds a line break
    key_column: int  # every row of data has a value here
    symbol: str | None


def find_layout(top: str, file: str) -> DelimitedLayout:
    """Judge the first lines of a file."""
    separator, rows, line_ends, data = _find_separator(top, file)
    width, some = len(data[0]), data[:: max(len(data) // _JUDGED_ROWS, 1)]
    valued = [at for at in range(width) if 2 * sum(is_value(row[at]) for row in some) >= len(some)]
    valued = valued or [0]
    key = next((at for at in valued if is_date(data[-1][at])), valued[0])
    start = next(
        (number for number, row in enumerate(rows) if _is_data(row, valued)), rows.index(data[0])
    )
    if rows[start][-1] == str(width - 1 - (rows[start][0] == "")) and _counts_columns(rows[start]):
        return DelimitedLayout(separator, rows[start], start + 1, line_ends[start + 1], key, None)
    header = _find_header(rows[:start], width)
    # Rows without prices may come before the first full one.
    above = range(0 if header is None else header + 1, start)
    start = next((number for number in above if _is_blank_data(rows[number], key, width)), start)
    if header is None:
        return DelimitedLayout(separator, [""] * width, start, line_ends[start], key, None)
    names = _fit(rows[header], data, f"{file}, row {header + 1}")
    others = [row for row in rows[max(header - 1, 0) : start] if row is not rows[header]]
    names, symbol = _merge_header_rows(names, [row for row in others if len(row) == width])
    return DelimitedLayout(separator, names, start, line_ends[start], key, symbol)


class _Sample(NamedTuple):
    """The first rows, as one separator splits them."""

    separator: str
    rows: list[Row]
    line_ends: list[int]  # how many lines lie above each
    data: list[Row]  # those of the commonest width that hold values


def _split(top: str, separator: str, size: int) -> _Sample:
    reader = csv.reader(io.StringIO(top), delimiter=separator, skipinitialspace=True)
    rows, line_ends = [], [0]
    try:
        for row in islice(reader, size):
            rows.append(list(map(str.strip, row)))
            line_ends.append(reader.line_num)
    except csv.Error:
        pass  # the rows above it are sample enough, and reading the body reports the fault
    data = list(filter(_holds_values, rows))
    widths = Counter(map(len, data))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return _Sample(separator, rows, line_ends, [row for row in data if len(row) == width])


def _find_separator(top: str, file: str) -> _Sample:
    """The one that gives the most rows of data of one width."""
    for size, separators in product(_SAMPLE_ROWS, _SEPARATORS):
        samples = [_split(top, separator, size) for separator in separators if separator in top]
        if best := max((len(sample.data) for sample in samples), default=0):
            return next(sample for sample in samples if len(sample.data) >= 0.7 * best)
    first_line = top.strip().partition("\n")[0]
    # More lines than a header's are a table that was not understood.
    error = InputError if "\n" in top.strip() else NoDataError
    raise error(f"{file} has no rows of data; it starts with {shown(first_line)}")


def _holds_values(row: Row) -> bool:
    return len(list(islice(filter(is_value, row), 2))) == 2


def _is_data(row: Row, valued: list[int]) -> bool:
    return 2 * sum(is_value(row[at]) for at in valued if at < len(row)) > len(valued)


def _is_blank_data(row: Row, key: int, width: int) -> bool:
    return len(row) >= width and is_value(row[key])


def _counts_columns(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return filled == [str(number) for number in range(len(filled))]


def _find_header(rows: list[Row], width: int) -> int | None:
    """The row that most resembles names: known ones, different ones, and near the data."""

    def names_in(number: int) -> Row:
        return [cell for cell in rows[number] if not is_missing(cell) and not is_value(cell)]

    def likeness(number: int) -> tuple[int, int, int]:
        names = names_in(number)
        return len(set(filter(is_known, names))), len(set(names)), number

    candidates = [
        number
        for number in range(len(rows))
        if 2 * len(names_in(number)) > width or likeness(number)[0] >= 4
    ]
    return max(candidates, key=likeness, default=None)


def _fit(header: Row, data: list[Row], where: str) -> Row:
    """The header with one name a column. Only blanks may be added or taken away."""
    width = len(data[0])
    if any(header[width:]) or any(any(row[len(header) :]) for row in data):
        raise InputError(
            f"{where}: the header has {len(header)} cells but the rows have {width}; "
            "name every column, and put quotes around cells that hold the separator"
        )
    return [re.sub(r"^#\s+", "", name) for name in (header + [""] * width)[:width]]


def _merge_header_rows(names: Row, others: list[Row]) -> tuple[Row, str | None]:
    """Take in the rows that pandas writes for further column levels and for the index's name."""
    symbol = None
    for row in others:
        labels = set(row[1:]) - {""}
        if not labels and named_for("time", row[:1]):
            names = [row[0], *names[1:]]
        elif len(labels) == 1 and named_for("symbol", row[:1]):
            symbol = labels.pop()
        elif len(labels) > 1 and len(set(names[1:])) * len(labels) == len(names) - 1:
            names = names[:1] + [" ".join(pair) for pair in zip(names[1:], row[1:], strict=True)]
    return names, symbol
