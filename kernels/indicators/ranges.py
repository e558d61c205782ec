"""The true range, which so many features start from that it earns a single pass."""

from typing import Any

from orchestrator.kernels.compiler import Kernel


@Kernel
def true_range(index: int, high: Any, low: Any, last_close: Any, out: Any) -> None:
    """Over flat arrays, an index for each bar."""
    close = last_close[index]
    top = close if close > high[index] else high[index]
    bottom = close if close < low[index] else low[index]
    out[index] = top - bottom
