"""Turning the records of kept bots into the columns that are stored, in one pass."""

from typing import Any, NamedTuple, cast

import numpy as np

from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.primitives import prefetch
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.trading.scoring import METRICS

# Each kind stands together in a record, the floats first.
FLOATS = tuple(name for name in METRICS.names or () if METRICS[name] == np.float64)
COUNTS = tuple(name for name in METRICS.names or () if METRICS[name] == np.int32)
_FLOAT_COUNT, _COUNT_COUNT = len(FLOATS), len(COUNTS)
_FIRST_COUNT = cast(Any, METRICS.fields)[COUNTS[0]][1] // 4
_WORDS, _ROWS_AHEAD = METRICS.itemsize // 8, 16


class StoredColumns(NamedTuple):
    ids: Array
    floats: Array  # [metric, row], as float32
    counts: Array  # likewise
    hashes: Array
    ruined: Array


@Kernel
def gather_columns(
    index: int,
    places: Array,
    first: int,
    results: Array,
    views: tuple[Array, Array],
    out: StoredColumns,
) -> None:
    """`views` are the results' bytes, as float64 and as int32."""
    (floats, counts), row, column = views, np.uint64(at(places, index)), np.uint64(index)
    # Kept bots lie too unevenly for the processor to foresee.
    ahead = at(places, min(index + _ROWS_AHEAD, len(places) - 1)) * _WORDS
    for word in (0, _WORDS // 2, _WORDS - 1):
        prefetch(floats, ahead + word)
    for metric in range(_FLOAT_COUNT):
        out.floats[metric, column] = floats[row, metric]
    for metric in range(_COUNT_COUNT):
        out.counts[metric, column] = counts[row, _FIRST_COUNT + metric]
    out.ids[column] = first + at(places, index)
    out.hashes[column], out.ruined[column] = results[row].trades_hash, results[row].ruined != 0
