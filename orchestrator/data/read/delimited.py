"""CSV and its relatives as a table of text."""

import csv
import io
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from orchestrator.data.arrays import matches, text_column
from orchestrator.data.read.cells import is_value
from orchestrator.data.read.delimited_layout import DelimitedLayout, Row, find_layout
from orchestrator.data.read.source_table import SourceTable, stack
from orchestrator.errors import InputError
from orchestrator.text import counted, shown

_TOP_BYTES = 1 << 19
_FOOTER_ROWS = 30
_QUOTED_LINE = rb'"(?=(?:[^,;\t\n]*[,;\t]){4})(?:[^"\n]|"")*+"'


def read_delimited(content: bytes, file: str) -> SourceTable:
    """Read UTF-8 whose lines end in a line feed."""
    if re.match(rb"(?:%s\n){2}" % _QUOTED_LINE, content):
        # A spreadsheet that opened the file with the wrong separator saves each line as one cell.
        content = re.sub(rb'(?m)^"|"$', b"", content).replace(b'""', b'"')
    top = content[:_TOP_BYTES]
    if len(content) > _TOP_BYTES:
        top = top.rpartition(b"\n")[0]
    layout = find_layout(top.decode(), file)
    body = _tidy(content.split(b"\n", layout.skipped_lines)[-1], layout.separator)
    arrow, uneven = _parse(body, layout, file)
    row_count = len(arrow) + len(uneven)
    numbers = np.arange(row_count) + layout.skipped_rows + 1
    last_row = int(numbers[-1])
    numbers = numbers[~np.isin(numbers, list(uneven))]
    table = SourceTable.of(arrow.columns, layout.headers, file, numbers)
    if row_count < body.count(b"\n"):
        _check_quotes(table, layout.separator)
    table, remarks = _add_uneven_rows(table, uneven, layout, last_row)
    table, more_remarks = _drop_other_rows(table, layout)
    if remarks := remarks | more_remarks:
        row = min(remarks)
        table.warn(
            f"left out {counted(len(remarks), 'row')} of notes, totals or cut-off data, "
            f"first row {row}: {shown(remarks[row])}"
        )
    return replace(table, separator=layout.separator, symbol=layout.symbol)


def _tidy(body: bytes, separator: str) -> bytes:
    body = body.rstrip(b"\n") + b"\n"
    if separator == " ":
        return re.sub(rb"(?m)^ +| +$| +(?= )", b"", body)
    # Arrow takes a quote for one only at the very start of a cell.
    if separator.encode() + b' "' in body:
        return body.replace(separator.encode() + b' "', separator.encode() + b'"')
    return body


def _parse(body: bytes, layout: DelimitedLayout, file: str) -> tuple[pa.Table, dict[int, str]]:
    """The rows of the usual width, and the text of the others by row number."""
    uneven = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number + layout.skipped_rows] = row.text
        return "skip"

    names = [str(position) for position in range(len(layout.headers))]
    try:
        arrow = arrow_csv.read_csv(
            pa.BufferReader(body),
            # Rows are numbered only when one thread reads them.
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{file} is not a table; is a quote left open? ({error})") from None
    return arrow, uneven


def _check_quotes(table: SourceTable, separator: str) -> None:
    """A quote left open turns the rows below it into one cell."""
    cell = f"[^\\n{separator}]*"
    whole_row = f"\\n(?:{cell}[{separator}]){{{min(len(table.names) - 1, 100)}}}"
    for name in table.names:
        if (holds_rows := matches(table[name], whole_row)).any():
            raise _open_quote(table.where(int(holds_rows.argmax())))


def _open_quote(where: str) -> InputError:
    return InputError(f"{where}: a quote is left open; close it or take it away")


def _add_uneven_rows(
    table: SourceTable, uneven: dict[int, str], layout: DelimitedLayout, last_row: int
) -> tuple[SourceTable, dict[int, str]]:
    """Keep rows that only have blanks too many. Other data would land in the wrong columns."""
    file, width = table.files[0], len(layout.headers)
    mended: dict[int, Row] = {}
    remarks = {}
    for number, text in uneven.items():
        if "\n" in text.strip():
            raise _open_quote(f"{file}, row {number}")
        cells = _cells(text, layout.separator)
        filled = [cell for cell in cells if cell]
        if len(cells) > width and not any(cells[width:]):
            mended[number] = cells[:width]
        elif sum(map(is_value, filled)) <= 2 or (number == last_row and len(cells) < width):
            if filled:
                remarks[number] = text
        else:
            raise InputError(
                f"{file}, row {number} has {len(cells)} cells where the others have {width}; "
                "mend it, with quotes around cells that hold the separator"
            )
    if mended:
        columns = [text_column(cells) for cells in zip(*mended.values(), strict=True)]
        both = stack([table, SourceTable.of(columns, layout.headers, file, np.array(list(mended)))])
        both = replace(both, files=(file,), file_of_row=np.zeros(len(both), np.int64))
        table = both.take(np.argsort(both.row_in_file))
    return table, remarks


def _cells(text: str, separator: str) -> Row:
    line = io.StringIO(text[: csv.field_size_limit()])
    return [cell.strip() for cell in next(csv.reader(line, delimiter=separator), [])]


def _drop_other_rows(
    table: SourceTable, layout: DelimitedLayout
) -> tuple[SourceTable, dict[int, str]]:
    """Drop blank rows, repeats of the header, and totals or notes below the data."""
    keyless = ~matches(table.arrow.column(layout.key_column), r"\p{Nd}")
    if keyless.all() or not keyless.any():
        return table, {}
    keep = ~keyless
    keep[keyless] = np.any([matches(it, ".") for it in table.arrow.filter(keyless).columns], axis=0)
    rows = np.flatnonzero(keyless & keep)
    last_data = np.flatnonzero(~keyless)[-1]
    columns = [column.to_pylist() for column in table.take(rows).arrow.columns]
    remarks: dict[int, str] = {}
    for row, written in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
        cells = [cell.strip("\ufeff \t") for cell in written]
        if not any(cells) or cells == layout.headers:
            keep[row] = False
        elif row > last_data and len(remarks) < _FOOTER_ROWS:
            keep[row] = False
            remarks[int(table.row_in_file[row])] = layout.separator.join(cells)
    return table.take(np.flatnonzero(keep)), remarks
