"""How far a job has come, and how fast it is going."""

from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    unit: str
    rate: float  # ids a second, lately; zero until measured
    seconds_left: float | None
    best_score: float | None
    stage_label: str = ""


class RateMeter:
    """Ids a second over the last while."""

    def __init__(self, now: float, window_seconds: float = 10.0) -> None:
        self._window_seconds = window_seconds
        self._count = 0
        self._marks = deque([(now, 0)])

    def add(self, count: int, now: float) -> None:
        self._count += count
        self._marks.append((now, self._count))
        while len(self._marks) > 2 and now - self._marks[1][0] > self._window_seconds:
            self._marks.popleft()

    def rate(self, now: float) -> float:
        """Steady between batches, and falling once they stop coming."""
        (start, counted), (last, _) = self._marks[0], self._marks[-1]
        usual_wait = (last - start) / max(1, len(self._marks) - 1)
        seconds = max(last, now - 2 * usual_wait) - start
        return (self._count - counted) / seconds if seconds > 0 else 0.0


def seconds_left(remaining: int, rate: float) -> float | None:
    if remaining <= 0:
        return 0.0
    return remaining / rate if rate > 0 else None


def format_duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days:,}d {hour}h"
    if hours:
        return f"{hours}h {minute:02}m"
    return f"{minutes}m {second:02}s" if minutes else f"{second}s"


def format_rate(rate: float, unit: str) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if rate >= size * 0.9995:
            return f"{rate / size:.3g}{suffix} {unit}/s"
    return f"{rate:.3g} {unit}/s"


def count_workers(count: int, device: str) -> str:
    return f"{count} {'GPU' if device == 'cuda' else 'CPU'} worker{'s' * (count != 1)}"
