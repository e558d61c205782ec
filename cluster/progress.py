"""How far a job has come, and how fast it is going."""

from collections import deque
from dataclasses import dataclass

from orchestrator.figures import METRICS, Metric


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    unit: str
    rate: float  # ids a second, lately; zero until measured
    seconds_left: float | None
    best_score: float | None
    stage_label: str = ""
    score_metric: Metric = METRICS["fitness_score"]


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
