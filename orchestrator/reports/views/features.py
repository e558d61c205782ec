"""Features for the terminal."""

from itertools import groupby
from pathlib import Path
from typing import Any

from rich.table import Table

from orchestrator.features.descriptions import list_features
from orchestrator.figures import format_bytes
from orchestrator.reports.terminal.streams import console, plain


def print_written(written: dict[str, Any]) -> None:
    names, count = written["symbols"], len(written["features"])
    symbols = names[0] if len(names) == 1 else f"{len(names)} symbols"
    place = f"{written['path']} ({format_bytes(Path(written['path']).stat().st_size)})"
    features = f"{count} feature{'s' * (count != 1)}"
    print(plain(f"Wrote {features} for {written['rows']:,} bars of {symbols}: {place}"))


def print_catalogue() -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("Name", width=34)
    table.add_column("Definition")
    for family, members in groupby(list_features(), lambda entry: entry.family):
        table.add_row()
        table.add_row(family, style="bold")
        for entry in members:
            definition = entry.summary.replace("`", "")
            if entry.usage.endswith("[_n]"):
                definition += f"; n is {entry.periods[0]}"
            table.add_row(", ".join(entry.columns), definition)
    console().print(table)
    print("\nn is a period in bars, and any will do: rsi_9, return_3d, bb_upper_50.")
