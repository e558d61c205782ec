"""An estimate for the terminal."""

from typing import Any

from orchestrator.figures import count_workers, format_bytes, format_duration
from orchestrator.reports.terminal.draw import print_table


def print_estimate(estimate: dict[str, Any]) -> None:
    peak = estimate["peak"]
    tables = {
        "Memory of the client": peak["client_bytes"],
        "Each worker adds": peak["worker_bytes"],
    }
    if estimate["device"] == "cuda":
        tables["On each GPU"] = estimate["memory_bytes"]
    for title, sizes in tables.items():
        sizes = {name: size for name, size in sizes.items() if size} | {
            "in all": sum(sizes.values())
        }
        rows = [(name, format_bytes(size)) for name, size in sizes.items()]
        print_table((title, "Size"), rows, left=(title,))
        print()
    who = "the client"
    if estimate["worker_bytes"]:
        who += f" and {count_workers(estimate['workers'], estimate['device'])}"
    print(f"Memory: about {format_bytes(peak['total_bytes'])} at once on this machine, for {who}.")
    print(f"Disk: {format_bytes(estimate['disk_bytes'])} of rows, with --keep {estimate['keep']}.")
    own_seconds = estimate["preparing_seconds"] + estimate["concluding_seconds"]
    client = f"{format_duration(own_seconds)} for the client to prepare, confirm and report"
    if estimate["seconds"] is None:
        one_core = format_duration(estimate["core_seconds"])
        print(f"Time: {one_core} on one core of this machine; other devices are not measured.")
        print(f"Add {client}.")
        if estimate["device"] == "cuda" and estimate["worker_bytes"]:
            print("Once `orchestrator devices` has timed the GPUs, this gives their time.")
    else:
        workers = count_workers(estimate["workers"], estimate["device"])
        print(f"Time: about {format_duration(estimate['seconds'])} on {workers}, plus start-up.")
        print(f"That includes {client}.")
    if estimate["synthetic"]:
        print("The market is synthetic.")
