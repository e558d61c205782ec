"""The memory, disk and time that a search would need."""

from collections.abc import Iterator

from orchestrator.figures import count_workers, format_bytes, format_duration
from orchestrator.jobs.backtests.estimate import Estimate
from orchestrator.reports.blocks import Block, Column, Table, Text
from orchestrator.reports.views.cells import words


def estimate_blocks(estimate: Estimate) -> list[Block]:
    peak = estimate["peak"]
    tables = [
        _sizes("Memory of the client", peak["client_bytes"]),
        _sizes("Each worker adds", peak["worker_bytes"]),
    ]
    if estimate["device"] == "cuda":
        tables.append(_sizes("On each GPU", estimate["memory_bytes"]))
    return [*tables, *map(Text, _sentences(estimate))]


def _sizes(heading: str, sizes: dict[str, int]) -> Table:
    sizes, total = {name: size for name, size in sizes.items() if size}, sum(sizes.values())
    column = Column("Size", list(map(format_bytes, sizes.values())), footer=format_bytes(total))
    return Table([words(heading, sizes, "in all"), column])


def _sentences(estimate: Estimate) -> Iterator[str]:
    workers = count_workers(estimate["workers"] or 0, estimate["device"])
    who = "the client" + f" and {workers}" * bool(estimate["worker_bytes"])
    peak = format_bytes(estimate["peak"]["total_bytes"])
    yield f"Memory: about {peak} at once on this machine, for {who}."
    yield f"Disk: {format_bytes(estimate['disk_bytes'])} of rows, with --keep {estimate['keep']}."
    own_seconds = estimate["preparing_seconds"] + estimate["concluding_seconds"]
    client = f"{format_duration(own_seconds)} for the client to prepare, confirm and report"
    if estimate["seconds"] is None:
        one_core = format_duration(estimate["core_seconds"])
        yield f"Time: {one_core} on one core of this machine; other devices are not measured."
        yield f"Add {client}."
        if estimate["device"] == "cuda" and estimate["worker_bytes"]:
            yield "Once `orchestrator devices` has timed the GPUs, this gives their time."
    else:
        yield f"Time: about {format_duration(estimate['seconds'])} on {workers}, plus start-up."
        yield f"That includes {client}."
    if estimate["synthetic"]:
        yield "The market is synthetic."
