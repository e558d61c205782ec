"""This machine's GPUs and cores."""

from typing import Literal

from orchestrator.cluster.gpus import CheckedGpu, Devices
from orchestrator.figures import MISSING, format_bytes
from orchestrator.reports.blocks import Block, Column, Table, Text
from orchestrator.reports.views.cells import words


def devices_blocks(devices: Devices) -> list[Block]:
    gpus, cpu = devices["gpus"], devices["cpu"]
    lines = [
        f"In a search, one {name} was as fast as {cores:.3g} cores."
        for name, cores in {gpu["name"]: gpu["cores"] for gpu in gpus}.items()
        if cores
    ]
    if devices["problem"]:
        lines += [f"No GPU can be used: {devices['problem']}.", f"{devices['remedy']}."]
    lines.append(f"CPU: {cpu['cores']} usable cores, {format_bytes(cpu['free_bytes'])} free")
    return [*([_table(gpus)] if gpus else []), *map(Text, lines)]


def _table(gpus: list[CheckedGpu]) -> Table:
    def sizes(key: Literal["total_bytes", "free_bytes"]) -> list[str]:
        return [MISSING if (size := gpu[key]) is None else format_bytes(size) for gpu in gpus]

    busy = [gpu["busy_percent"] for gpu in gpus]
    columns = [
        words("GPU", (gpu["index"] for gpu in gpus)),
        words("Name", (gpu["name"] for gpu in gpus)),
        Column("Memory", sizes("total_bytes")),
        Column("Free", sizes("free_bytes")),
        Column("Capability", [gpu["compute_capability"] or MISSING for gpu in gpus]),
        Column("Busy", [MISSING if share is None else f"{share}%" for share in busy]),
        words("Self-check", (gpu["check"] for gpu in gpus)),
    ]
    return Table(columns)
