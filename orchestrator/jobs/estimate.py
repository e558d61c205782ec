"""What a search would need, before it runs."""

from typing import Any

from orchestrator.bots.generators import GROUP_LAG
from orchestrator.cluster.layout import choose_layout
from orchestrator.cluster.options import ClusterOptions
from orchestrator.engine.backtester import FEWEST_FOR_A_BOOK, book_bytes, books_a_shelf
from orchestrator.jobs.bot_job import BotJob
from orchestrator.jobs.bot_workload import CPU_CHUNK
from orchestrator.jobs.sizes import bytes_a_bot, check_memory

_GPU_BATCH = 2**20  # bots; a guess, since real batches follow the card's speed and free memory
_FIRST_BOOKED_ID = FEWEST_FOR_A_BOOK << GROUP_LAG


def estimate_job(job: BotJob, options: ClusterOptions) -> dict[str, Any]:
    """Time comes from a sample on one core of this machine, so it is null for other devices."""
    check_memory(
        job.buffer_estimate(),
        choose_layout(options, None).worker_bytes if options.is_local else None,
    )
    plan = job.workload.plan
    layout = choose_layout(options, plan) if options.is_local else None
    device = layout.device if layout else options.device
    at_once = min(plan.total, _GPU_BATCH if device == "cuda" else CPU_CHUNK)
    a_bot = bytes_a_bot(job.search_bars, device)
    memory = job.buffer_estimate() | {name: size * at_once for name, size in a_bot.items()}
    if job.source.needs.books and job.ids_share_exits and plan.total > _FIRST_BOOKED_ID:
        books = min(books_a_shelf(job.search_bars, device), at_once // FEWEST_FOR_A_BOOK)
        memory["trade books"] = books * book_bytes(job.search_bars)
    core_seconds = plan.total * plan.seconds_per_id
    return {
        "bots": plan.total,
        "synthetic": job.market.bars.synthetic,
        "device": device,
        "workers": layout.workers if layout else options.workers,
        "worker_bytes": layout and layout.worker_bytes,
        "memory_bytes": memory,
        "keep": job.keeping.whose,
        "disk_bytes": job.keeping.disk_bytes,
        "core_seconds": core_seconds,
        "seconds": core_seconds / layout.workers if layout and device == "cpu" else None,
    }
