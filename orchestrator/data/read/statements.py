"""Brokers' statements in CSV, which hold several tables below one another."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import text_column
from orchestrator.data.read.column_names import unique_names
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.read.symbol_rows import Grid
from orchestrator.errors import InputError
from orchestrator.text import name_key

_TOP_BYTES = 4096
_INTERACTIVE_BROKERS = re.compile(
    rb'(?mi)^"?(?:(?:statement|trades)"?[,;\t] ?"?header|(?-i:BOF|HEADER))"?[,;\t]'
)
_TITLE = re.compile(rb'(?m)^"?(?:Deals|History|Positions|Orders)"?[,;\t]*$')
_TRADES = ("trades", "trnt")  # the section, in an activity statement and in a Flex query
_FRAMING = re.compile("[BE]O[FAS]")  # A Flex query's file, account or section begins or ends.


def is_statement(content: bytes) -> bool:
    top = content[:_TOP_BYTES]
    return bool(_INTERACTIVE_BROKERS.search(top) or _TITLE.search(top))


def read_csv_statement(content: bytes, file: str) -> list[SourceTable]:
    top = content[:_TOP_BYTES]
    separator = max(";\t,", key=lambda mark: re.sub(rb'"[^"]*"', b"", top).count(mark.encode()))
    lines = csv.reader(io.StringIO(content.decode()), delimiter=separator, skipinitialspace=True)
    try:
        rows = [[cell.strip() for cell in row] for row in lines]
    except csv.Error as error:
        raise InputError(f"{file} is not a table; is a quote left open? ({error})") from None
    if _INTERACTIVE_BROKERS.search(top):
        return [replace(_trades_section(rows, file), separator=separator)]
    from orchestrator.data.read.workbooks import tables_among

    return tables_among({"": rows}, file)


def _trades_section(rows: Grid, file: str) -> SourceTable:
    """Stocks and currencies each have a header of their own, so cells go by their names."""
    names: list[str] = []
    records: dict[int, dict[str, str]] = {}
    for number, (section, kind, cells) in enumerate(_labelled(rows), 1):
        if section in _TRADES and kind == "header":
            # An activity statement's notes say that its times are New York's.
            names = [
                f"{name} (ET)" if (section, name_key(name)) == ("trades", "datetime") else name
                for name in unique_names(cells)
            ]
        elif section in _TRADES and kind == "data":
            if any(cells[len(names) :]) or len(cells) < len(names):
                raise InputError(
                    f"{file}, row {number} has {len(cells)} cells where its header has "
                    f"{len(names)}; export the statement again"
                )
            records[number] = dict(zip(names, cells, strict=False))
    if not records:
        raise InputError(
            f"{file} is a statement of Interactive Brokers without a section Trades; "
            "export one that has it, in English"
        )
    headers = list(dict.fromkeys(name for record in records.values() for name in record))
    columns = [text_column([it.get(name, "") for it in records.values()]) for name in headers]
    return SourceTable.of(columns, headers, file, np.array(list(records)))


def _labelled(rows: Grid) -> Iterator[tuple[str, str, list[str]]]:
    """Each row's section, whether it is a header or data, and its other cells."""
    section, header = "", None
    for row in rows:
        first, second = [*row, "", ""][:2]
        if _FRAMING.fullmatch(first) or not any(row):
            if first:
                section, header = name_key(second) if first == "BOS" else "", None
            yield "", "", []
        elif first in ("HEADER", "DATA"):
            yield name_key(second), name_key(first), row[2:]
        elif section:
            header = header or row
            yield section, "header" if row == header else "data", row
        else:
            yield name_key(first), name_key(second), row[2:]
