"""What some features need beyond prices, and whether a market has it."""

from typing import Literal

from orchestrator.data.bars import Bars
from orchestrator.errors import InputError

Need = Literal["volume", "benchmark"]


def lacks(need: Need | None, bars: Bars, benchmark: Bars | None) -> bool:
    if need == "volume":
        # Many exports of indices and currencies fill the column with zeros.
        return bars.volume is None or not (bars.volume[-1:].sum() > 0 or (bars.volume > 0).any())
    return need == "benchmark" and benchmark is None


def unmet_need(name: str, need: Need | None, symbol: str) -> InputError:
    if need == "benchmark":
        return InputError(f"{name!r} needs a benchmark market; give one with --benchmark FILE")
    return InputError(f"{name!r} needs volume, and {symbol} has none; use a file that has it")


def check_benchmark(bars: Bars, benchmark: Bars) -> None:
    lengths = bars.interval_seconds, benchmark.interval_seconds
    # The close of a longer bar is not yet known when the shorter bars within it close.
    if all(lengths) and not 0.9 < lengths[0] / lengths[1] < 1.1:
        raise InputError(
            f"the benchmark {benchmark.symbol} has bars of {lengths[1]:g} s and {bars.symbol} of "
            f"{lengths[0]:g} s; give both the same length with --timeframe"
        )
