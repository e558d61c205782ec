"""This machine's GPUs and cores, for the terminal."""

from typing import Any

from rich.table import Table

from orchestrator.figures import format_bytes
from orchestrator.reports.terminal.streams import console, plain


def print_devices(devices: dict[str, Any]) -> None:
    gpus, cpu = devices["gpus"], devices["cpu"]
    table = Table("GPU", "Name", "Memory", "Free", "Capability", "Busy", "Self-check", box=None)
    for gpu in gpus:
        sizes = [
            "-" if n is None else format_bytes(n) for n in (gpu["total_bytes"], gpu["free_bytes"])
        ]
        busy = "-" if gpu["busy_percent"] is None else f"{gpu['busy_percent']}%"
        figures = [*sizes, gpu["compute_capability"] or "-", busy, gpu["check"]]
        table.add_row(plain(gpu["index"]), plain(gpu["name"]), *figures)
    if gpus:
        console().print(table)
    for name, cores in {gpu["name"]: gpu["cores"] for gpu in gpus}.items():
        if cores:
            console().print(plain(f"In a search, one {name} was as fast as {cores:.3g} cores."))
    if devices["problem"]:
        console().print(f"No GPU can be used: {devices['problem']}.\n{devices['remedy']}.")
    console().print(f"CPU: {cpu['cores']} usable cores, {format_bytes(cpu['free_bytes'])} free")
