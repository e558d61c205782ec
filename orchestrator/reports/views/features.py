"""The list of features, and a table of them that was written."""

from itertools import groupby
from pathlib import Path
from typing import Any

from orchestrator.features.descriptions import list_features
from orchestrator.figures import format_bytes
from orchestrator.reports.blocks import Block, Facts, Text
from orchestrator.text import counted


def written_blocks(written: dict[str, Any]) -> list[Block]:
    names, features = written["symbols"], counted(len(written["features"]), "feature")
    symbols = names[0] if len(names) == 1 else f"{len(names)} symbols"
    place = f"{written['path']} ({format_bytes(Path(written['path']).stat().st_size)})"
    return [Text(f"Wrote {features} for {written['rows']:,} bars of {symbols}: {place}", "command")]


def catalogue_blocks() -> list[Block]:
    blocks: list[Block] = []
    for family, members in groupby(list_features(), lambda entry: entry.family):
        facts = []
        for entry in members:
            period = f"; n is {entry.periods[0]}" if entry.usage.endswith("[_n]") else ""
            facts.append((", ".join(entry.columns), entry.summary.replace("`", "") + period))
        blocks.append(Facts(family, facts))
    return [*blocks, Text("n is a period in bars, and any will do: rsi_9, return_3d, bb_upper_50.")]
