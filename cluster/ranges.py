"""Sets of ids, held as the few ranges that they form."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple


class IdRange(NamedTuple):
    first: int
    stop: int  # one past the last id

    @property
    def size(self) -> int:
        return self.stop - self.first

    def __str__(self) -> str:
        return f"{self.first:,} to {self.stop - 1:,}"


class IdSet:
    """Neighbouring spans fuse, so memory follows the number of gaps and not of ids."""

    def __init__(self, spans: Iterable[Sequence[int]] = ()) -> None:
        self._edges: list[int] = []  # first, stop, first, stop, ...
        self.size = 0
        for first, stop in spans:
            self.add(IdRange(first, stop))

    def __iter__(self) -> Iterator[IdRange]:
        return map(IdRange, self._edges[::2], self._edges[1::2])

    def overlaps(self, span: IdRange) -> bool:
        place = bisect_right(self._edges, span.first)
        return place % 2 == 1 or place != bisect_left(self._edges, span.stop)

    def add(self, span: IdRange) -> None:
        if self.overlaps(span):
            raise ValueError(f"some of the ids {span} are counted twice")
        low, high = bisect_left(self._edges, span.first), bisect_right(self._edges, span.stop)
        self._edges[low:high] = [span.first] * (low % 2 == 0) + [span.stop] * (high % 2 == 0)
        self.size += span.size

    def gaps(self, whole: IdRange) -> list[IdRange]:
        """What is missing from `whole`, which holds all of this set."""
        edges = [whole.first, *self._edges, whole.stop]
        return [gap for gap in map(IdRange, edges[::2], edges[1::2]) if gap.size > 0]
