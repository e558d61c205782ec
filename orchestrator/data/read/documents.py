"""JSON as a table of text: rows or columns, however deep an API wraps them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from orchestrator.data.arrays import text_column
from orchestrator.data.read.cells import is_value
from orchestrator.data.read.column_names import is_known
from orchestrator.data.read.source_table import NoDataError, SourceTable
from orchestrator.errors import InputError
from orchestrator.text import shown

# Numbers stay text, so that they are read by the same rules as in any other file.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_DEEPEST = 8


@dataclass(frozen=True)
class _Found:
    """A table in the document, and the key that it stands under."""

    key: str
    headers: list[str]
    columns: list[list[Any]]

    @property
    def size(self) -> int:
        valued = sum(any(is_value(_text(cell)) for cell in column[:5]) for column in self.columns)
        return valued * len(self.columns[0]) if valued > 1 else 0


def read_json(content: bytes, file: str) -> SourceTable:
    text = content.decode()
    document = _parse(text, file)
    if (trades := _backtested_trades(document)) is not None:
        document, text = trades, "a backtest without trades"
    tables = [found for found in _tables(document, "", file, 0) if found.size]
    if not tables:
        raise NoDataError(f"{file} has no rows of data; it starts with {shown(text.strip())}")
    largest = max(tables, key=lambda found: found.size)
    headers, columns = largest.headers, largest.columns
    siblings = [found for found in tables if found.headers == headers]
    if len(siblings) > 1:
        # One table for each market, or for each page of a download.
        columns = [
            [cell for found in siblings for cell in found.columns[at]] for at in range(len(headers))
        ]
        columns.append([found.key for found in siblings for _ in found.columns[0]])
        headers = [*headers, "symbol" if any(headers) else ""]
    table = SourceTable.of(
        [text_column(list(map(_text, column))) for column in columns], headers, file
    )
    return replace(table, symbol=_named_symbol(document))


def _backtested_trades(document: Any) -> list[dict[str, Any]] | None:
    """The trades of a freqtrade result, without their orders. Its other tables are summaries."""
    try:
        return [
            {name: cell for name, cell in trade.items() if not isinstance(cell, list)}
            | {"strategy": strategy}
            for strategy, result in document["strategy"].items()
            for trade in result["trades"]
        ]
    except (KeyError, TypeError, AttributeError):
        return None


def _parse(text: str, file: str) -> Any:
    """One document, or one a line."""
    documents, position = [], 0
    try:
        while position < len(text):
            if text[position].isspace():
                position += 1
            else:
                document, position = _DECODER.raw_decode(text, position)
                documents.append(document)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{file}, {place}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply to hold a table") from None
    return documents[0] if len(documents) == 1 else documents


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return str(cell) if isinstance(cell, bool) else ""


def _is_flat(node: Any) -> bool:
    return isinstance(node, list) and bool(node) and not isinstance(node[0], list | dict)


def _tables(node: Any, key: str, file: str, depth: int) -> Iterator[_Found]:
    if depth > _DEEPEST or not node or not isinstance(node, list | dict):
        return
    found = _from_list(node, key, file) if isinstance(node, list) else _from_dict(node, key, file)
    if found is not None and found.columns and found.size:
        yield found
    elif isinstance(node, dict):
        for name, child in node.items():
            yield from _tables(child, name, file, depth + 1)
    elif not _is_flat(node):
        for child in node:
            yield from _tables(child, _named_symbol(child) or key, file, depth + 1)


def _from_list(rows: list[Any], key: str, file: str) -> _Found | None:
    if not (_is_flat(rows[0]) or _is_record(rows[0])):
        return None
    for number, row in enumerate(rows, 1):
        if type(row) is not type(rows[0]) or (isinstance(row, list) and len(row) != len(rows[0])):
            raise InputError(
                f"{file}, row {number} is not shaped like the first; mend or remove it"
            )
    if isinstance(rows[0], dict):
        nested = any(isinstance(cell, dict) for cell in rows[0].values())
        records = list(map(_flatten, rows)) if nested else rows
        headers = list(dict.fromkeys(chain.from_iterable(records)))
        return _Found(key, headers, [[record.get(name) for record in records] for name in headers])
    headers = [""] * len(rows[0])
    if any(is_known(_text(cell)) for cell in rows[0]):
        headers, rows = list(map(_text, rows[0])), rows[1:]
    return _Found(key, headers, [list(column) for column in zip(*rows, strict=True)])


def _is_record(node: Any) -> bool:
    """Whether this is one row, and not a wrapper of rows or columns."""
    if not isinstance(node, dict):
        return False
    return not any(isinstance(cell, list) and cell for cell in _flatten(node).values())


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, cell in record.items():
        if isinstance(cell, dict):
            flat |= {f"{name}.{inner}": value for inner, value in cell.items()}
        else:
            flat[name] = cell
    return flat


def _from_dict(node: dict[str, Any], key: str, file: str) -> _Found | None:
    names = next(filter(_is_flat, map(node.get, ("columns", "column_names", "fields"))), None)
    if names and isinstance(rows := node.get("data"), list) and rows:
        found = _from_list(rows, key, file)
        if found is not None and len(names) == len(found.headers):
            return _with_index(replace(found, headers=list(map(_text, names))), node.get("index"))
    children = list(node.values())
    if all(isinstance(child, dict) and child for child in children):
        if all(map(is_value, node)):  # rows by their time
            found = _from_list(children, key, file)
            return found and _with_index(found, list(node))
        if all(map(is_value, children[0])):  # columns of cells by their time
            index = list(dict.fromkeys(time for child in children for time in child))
            columns = [[child.get(time) for time in index] for child in children]
            return _with_index(_Found(key, list(node), columns), index)
    if not any(map(_is_flat, children)):
        return None
    lists = dict(_lists(node, 0))
    length = max(map(len, lists.values()))
    lists = {name: cells for name, cells in lists.items() if len(cells) == length}
    return _Found(key, list(lists), list(lists.values()))


def _lists(node: Any, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """The lists of cells in an object and in the objects that it wraps."""
    if isinstance(node, list) and len(node) == 1:
        node = node[0]
    if isinstance(node, dict) and depth < _DEEPEST:
        for name, child in node.items():
            if _is_flat(child):
                yield name, child
            else:
                yield from _lists(child, depth + 1)


def _with_index(found: _Found, index: Any) -> _Found:
    if not found.columns or not _is_flat(index) or len(index) != len(found.columns[0]):
        return found
    return _Found(found.key, ["", *found.headers], [index, *found.columns])


def _named_symbol(node: Any) -> str | None:
    if not isinstance(node, dict):
        return None
    names = [name for name in ("symbol", "ticker") if isinstance(node.get(name), str)]
    return node[names[0]] if names else None
