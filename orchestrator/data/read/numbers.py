"""A column as numbers, with its spelling judged over the whole column and then the whole table."""

import re

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import (
    Mask,
    distinct,
    is_text,
    matches,
    present,
    sample,
    stored_values,
)
from orchestrator.data.bars import Floats
from orchestrator.data.read.cells import (
    CURRENCY_CODES,
    MISSING,
    is_clock,
    is_date,
    is_missing,
    is_value,
)
from orchestrator.data.read.source_table import SourceTable

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_SPACES = "[ '\N{RIGHT SINGLE QUOTATION MARK}]"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{CURRENCY_CODES})"
_REWRITES = (
    (r"""^(?:="(.*)"|'(.*))$""", r"\1\2"),  # a spreadsheet's ways of keeping text
    ("[\N{MINUS SIGN}\N{EN DASH}]", "-"),
    (rf"^([(+-]?)\s*{_CURRENCY}\s*([(+\-.,\d])", r"\1\2"),
    (rf"(\d)\s*{_CURRENCY}(\)?)$", r"\1\2"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^\+", ""),
    (r"(\d)\s*[kK]$", r"\1e3"),
    (r"(\d)\s*M$", r"\1e6"),
    (r"(\d)\s*B$", r"\1e9"),
    (r"(\d)\s*T$", r"\1e12"),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)
_EVIDENCE_ROWS = 20_000
_OTHER_MARK = {".": ",", ",": "."}


def _spelling(mark: str) -> str:
    """Numbers with this decimal mark, and perhaps groups of thousands or Indian lakhs."""
    group = f"(?:[{_OTHER_MARK[mark]}]|{_SPACES})"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    if mark == ".":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"
    return rf"^-?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"


def read_numbers(table: SourceTable, name: str, percent_as_fraction: bool = False) -> Floats:
    """A new float64 array, correctly rounded, with NaN for empty, null and infinite cells.

    "5%" is 5 unless `percent_as_fraction`. Any other text is an error that names its row.
    """
    column = table[name]
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # the direct cast rounds twice
    if is_text(column):
        values = _from_text(table, name, percent_as_fraction)
    elif _is_numeric(column.type):
        values = _floats(column)
    else:
        raise table.type_error(name, "numbers")
    values[np.isinf(values)] = np.nan
    return values


def read_ratios(table: SourceTable, name: str) -> Floats | None:
    """A column with cells like 3:2 or 3/2, in which the others are NaN; None if it has none."""
    if not is_text(table[name]):
        return None
    texts, places = distinct(table[name])
    found = [re.fullmatch(r"([1-9]\d*) ?(?:[:/]|-?for-?) ?([1-9]\d*)", text) for text in texts]
    ratios = np.array([int(it[1]) / int(it[2]) if it else np.nan for it in found])
    return ratios[places] if any(found) else None


def looks_numeric(column: pa.ChunkedArray) -> bool:
    """Whether most of the filled cells of a sample are numbers."""
    if not is_text(column):
        return _is_numeric(column.type)
    cells = [cell for cell in sample(column, 60) if not is_missing(cell)]
    numbers = sum(
        (not is_date(cell) and not is_clock(cell) and is_value(cell))
        or cell.lower() in ("true", "false")
        for cell in cells
    )
    return 2 * numbers >= len(cells)


def _is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _floats(column: pa.ChunkedArray) -> Floats:
    with np.errstate(invalid="ignore"):
        values = stored_values(column).astype(np.float64, copy=False)
    if column.null_count:
        values[~present(column)] = np.nan
    return values


def _from_text(table: SourceTable, name: str, percent_as_fraction: bool) -> Floats:
    column = table[name]
    plain = _plain_numbers(column)
    if plain is not None and not _may_be_thousands(table, column):
        return plain
    if (plain := _plain_decimal_commas(column)) is not None:
        return plain
    rows = np.flatnonzero(present(column) & ~matches(column, MISSING))
    values = np.full(len(column), np.nan)
    if not len(rows):
        return values
    text = _undecorated(column.take(rows), percent_as_fraction)
    if (plain := _plain_numbers(text)) is not None and not _may_be_thousands(table, text):
        values[rows] = plain
        return values
    fits = {mark: matches(text, _spelling(mark)) for mark in ".,"}
    mark = max(fits, key=lambda mark: int(fits[mark].sum()))
    if not fits[mark].all():
        row = int(fits[mark].argmin())
        other = fits[_OTHER_MARK[mark]][row]
        problem = "has another decimal mark than the rest" if other else "is not a number"
        raise table.cell_error(name, int(rows[row]), f"{problem}; correct it or empty the cell")
    if fits[_OTHER_MARK[mark]].all() and (marked := matches(text, "[.,]")).any():
        mark = _settle_mark(table, name, int(rows[marked.argmax()]))
    text = _rewrite(text, f"[{_OTHER_MARK[mark]}]|{_SPACES}", "")
    values[rows] = _floats(_rewrite(text, ",", ".").cast(pa.float64()))
    return values


def _plain_numbers(text: pa.ChunkedArray) -> Floats | None:
    try:
        text.slice(0, 20).cast(pa.float64())  # a failed cast still works through every cell
        return _floats(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _plain_decimal_commas(text: pa.ChunkedArray) -> Floats | None:
    """A short cut for the commonest other spelling."""
    from pyarrow import compute

    shown = matches(text.slice(0, 1000), r",(?:\d\d?|\d{4,})$").sum()
    if shown < min(len(text), 1000) / 2 or stored_values(compute.match_substring(text, ".")).any():
        return None
    return _plain_numbers(compute.replace_substring(text, ",", "."))


def _may_be_thousands(table: SourceTable, text: pa.ChunkedArray) -> bool:
    """Whether every point could be one between thousands, as in 1.234."""
    decimal = r"\.(?:\d{0,2}|\d{4,})(?:\D|$)|(?:^|\D)0?\.|\d{4}\."
    if any(re.search(decimal, cell or "") for cell in text.slice(0, 5).to_pylist()):
        return False
    if not matches(text, r"\.").any():
        return False
    tops = (column.slice(0, _EVIDENCE_ROWS) for column in table.arrow.columns if is_text(column))
    if table.separator != ";" and not any(matches(top, r"\d,\d|\.\d+\.").any() for top in tops):
        return False
    return not matches(text, decimal).any()


def _undecorated(text: pa.ChunkedArray, percent_as_fraction: bool) -> pa.ChunkedArray:
    from pyarrow import compute

    if not stored_values(compute.string_is_ascii(text)).all():
        text = compute.utf8_normalize(text, "NFKC")
    text = compute.utf8_trim_whitespace(text)
    if not matches(text, r"[^\d.,-]").any():
        return text
    percent = (r"(\d)\s*%$", r"\1e-2" if percent_as_fraction else r"\1")
    for pattern, replacement in (*_REWRITES, percent):
        text = _rewrite(text, pattern, replacement)
    return text


def _rewrite(text: pa.ChunkedArray, pattern: str, replacement: str) -> pa.ChunkedArray:
    from pyarrow import compute

    if not matches(text, pattern).any():
        return text
    return compute.replace_substring_regex(text, pattern, replacement)


def _settle_mark(table: SourceTable, name: str, row: int) -> str:
    """The decimal mark of a column that is all like 1,234 or all like 1.234."""
    marks: set[str] = set()
    for column in table.arrow.columns:
        if is_text(column) and looks_numeric(column):
            text = _undecorated(column.slice(0, _EVIDENCE_ROWS), False)
            fits: dict[str, Mask] = {mark: matches(text, _spelling(mark)) for mark in ".,"}
            marks |= {mark for mark in fits if (fits[mark] & ~fits[_OTHER_MARK[mark]]).any()}
    if len(marks) == 1:
        return marks.pop()
    if "." in table[name][row].as_py():
        if table.separator == ";" and not marks:
            table.warn("took the point in numbers like 1.234 to mark decimals")
        return "."
    if marks or table.separator not in (",", ";"):
        raise table.cell_error(
            name,
            row,
            "has a comma that may mark decimals or thousands; "
            "save the file with decimal points and no thousands separators",
        )
    # Spreadsheets part cells with semicolons exactly where the comma is the decimal mark.
    mark, meaning = (",", "decimals") if table.separator == ";" else (".", "thousands")
    table.warn(f"took the comma in numbers like 1,234 to mark {meaning}")
    return mark
