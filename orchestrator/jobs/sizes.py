"""Memory and disk of a search over bots, worked out without building anything."""

import psutil

from orchestrator.bots.encoding import Needs
from orchestrator.engine.schedules import gpu_bytes_a_bot
from orchestrator.engine.tape import signal_words
from orchestrator.errors import InputError
from orchestrator.jobs.market import MOST_FEATURE_BYTES
from orchestrator.kernels.trading.layout import BAR, BOT, EXTREME_LEVELS
from orchestrator.kernels.trading.scoring import METRICS
from orchestrator.units import format_bytes

STORED_ROW_BYTES = 64


def bytes_a_bot(bars: int, device: str) -> dict[str, int]:
    """Beside the records: a genome, and the columns that grouping and ranking work on."""
    on_a_gpu = gpu_bytes_a_bot(bars) if device == "cuda" else 0
    return {"bots": BOT.itemsize + 128 + on_a_gpu, "results": METRICS.itemsize + 32}


def buffer_sizes(
    bars: int, features: int, conditions: int, needs: Needs, funded: bool
) -> dict[str, int]:
    close, bounds, extremes = 8, 9.5, 2 * EXTREME_LEVELS
    a_bar = BAR.itemsize + close + bounds + extremes + 16 * funded + 16 * needs.volatility
    return {
        "bars": round(bars * a_bar),
        "indicator buffer": min(8 * bars * features, max(MOST_FEATURE_BYTES, 8 * bars)),
        "signal table": 8 * signal_words(bars) * (conditions + 1),
    }


def check_memory(buffers: dict[str, int], available: int | None = None) -> None:
    """Refuse a job that a worker, or by default this machine, has no room for."""
    available = available or psutil.virtual_memory().available
    if (needed := sum(buffers.values())) > available:
        raise InputError(
            f"this job needs {format_bytes(needed)} or more on each worker, and a worker has "
            f"{format_bytes(available)}; use fewer --workers, fewer indicators, or fewer bars "
            "(--start, --timeframe)"
        )
