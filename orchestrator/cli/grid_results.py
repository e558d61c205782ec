"""The parameters of a template grid's best combinations."""

from typing import Any

from rich.cells import cell_len

from orchestrator.cli.tables import WIDTH, print_heading, print_paragraph, print_table
from orchestrator.grids.wording import describe_value
from orchestrator.terminal import plain


def print_parameters(top: list[dict[str, Any]]) -> None:
    """In as many tables as the width demands. A column too wide for any becomes a list."""
    print_heading("Parameters")
    ranks = ["#", *map(str, range(1, len(top) + 1))]
    room = WIDTH - len(ranks[-1])
    tables: list[list[list[str]]] = []
    for name in top[0]["parameters"]:
        column = [name, *(describe_value(row["parameters"][name]) for row in top)]
        if not tables or _width([*tables[-1], column]) > room:
            tables.append([])
        tables[-1].append(column)
    for index, columns in enumerate(tables):
        if index:
            print()
        if _width(columns) > room:
            for rank, cell in zip(ranks, columns[0], strict=True):
                print_paragraph(f"{rank}  {cell}")
        else:
            headers, *rows = zip(ranks, *columns, strict=True)
            print_table(headers, rows)


def _width(columns: list[list[str]]) -> int:
    return sum(2 + max(cell_len(plain(cell)) for cell in column) for column in columns)
