"""The list of features, and a table of them that was written."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from orchestrator.features.descriptions import list_features
from orchestrator.figures import format_bytes
from orchestrator.reports.blocks import Block, Facts, Text
from orchestrator.text import counted


def written_line(path: str, symbols: Sequence[str], features: int, bars: int) -> Text:
    whose = symbols[0] if len(symbols) == 1 else f"{len(symbols)} symbols"
    size = format_bytes(Path(path).stat().st_size)
    text = f"Wrote {counted(features, 'feature')} for {bars:,} bars of {whose}: {path} ({size})"
    return Text(text, "command")


def catalogue_blocks() -> list[Block]:
    blocks: list[Block] = []
    for family, members in groupby(list_features(), lambda entry: entry.family):
        facts = []
        for entry in members:
            period = f"; n is {entry.periods[0]}" if entry.usage.endswith("[_n]") else ""
            facts.append((", ".join(entry.columns), entry.summary.replace("`", "") + period))
        blocks.append(Facts(family, facts))
    return [*blocks, Text("n is a period in bars, and any will do: rsi_9, return_3d, bb_upper_50.")]
