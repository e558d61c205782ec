"""The feature table for machine learning: a row for every bar of every market."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from orchestrator.cluster.options import ClusterOptions
from orchestrator.data.bars import Bars, Floats
from orchestrator.errors import InputError
from orchestrator.features.needs import check_benchmark, lacks, unmet_need
from orchestrator.features.pieces import WORKING_ARRAYS, Piece, batches, column_groups
from orchestrator.features.placement import Placement, place
from orchestrator.features.registry import Registry
from orchestrator.figures import format_bytes
from orchestrator.files import replacing
from orchestrator.kernels.device import CPU

Notify = Callable[[str], None]
AUTOMATIC = ClusterOptions(dashboard="off")
_GROUP_BARS = 2**17  # of a Parquet row group


@dataclass(frozen=True)
class Written:
    path: Path
    symbols: tuple[str, ...]
    rows: int
    features: tuple[str, ...]
    device: str
    workers: int


def _ignore(_: object) -> None:
    pass


def feature_table(
    markets: Sequence[Bars],
    only: Sequence[str] | None = None,
    benchmark: Bars | None = None,
    cluster: ClusterOptions = AUTOMATIC,
    notify: Notify = _ignore,
) -> pa.Table:
    """`symbol`, `timestamp` and a float64 column for each feature, or for each of `only`."""
    names = choose_features(markets, only, benchmark, notify)
    needed = 8 * len(names) * sum(map(len, markets))
    if needed > CPU.free_bytes():
        raise InputError(
            f"the table needs {format_bytes(needed)}, more than the free memory; "
            "write it to a file, or choose fewer features"
        )
    with place(markets, len(names), cluster, notify) as placement:
        results = _compute(markets, names, benchmark, placement, placement.piece_bytes)
        return pa.concat_tables(
            _table(batch, names, list(chain.from_iterable(groups))) for batch, _, groups in results
        )


def write_features(
    markets: Sequence[Bars],
    out: Path | str,
    only: Sequence[str] | None = None,
    benchmark: Bars | None = None,
    cluster: ClusterOptions = AUTOMATIC,
    notify: Notify = _ignore,
    advance: Callable[[int], None] = _ignore,
    max_bytes: int | None = None,
) -> Written:
    """Write `feature_table` as Parquet, in pieces of at most `max_bytes`, or of what fits.

    `advance` is told each count of rows written. The file appears only once it is whole.
    """
    path = Path(out)
    check_destination(path)
    names = choose_features(markets, only, benchmark, notify)
    with _open_writer(path, names) as writer, place(markets, len(names), cluster, notify) as where:
        limit = max_bytes or where.piece_bytes
        for batch, count, groups in _compute(markets, names, benchmark, where, limit):
            if count == 1:
                tables: Iterable[pa.Table] = [_table(batch, names, next(groups))]
            else:
                tables = _through_disk(batch[0], names, groups, path.parent, limit)
            for rows in chain.from_iterable(table.to_batches(_GROUP_BARS) for table in tables):
                writer.write_batch(rows)
                advance(len(rows))
    symbols, total = tuple(bars.symbol for bars in markets), sum(map(len, markets))
    return Written(path, symbols, total, tuple(names), where.device, where.workers)


def check_destination(path: Path) -> None:
    if path.suffix.lower() != ".parquet" or path.is_dir():
        raise InputError(f"the table is written as Parquet, so {path} must name a .parquet file")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; create it first")


def choose_features(
    markets: Sequence[Bars], only: Sequence[str] | None, benchmark: Bars | None, notify: Notify
) -> list[str]:
    """Check the request, and name the table's columns."""
    _check_markets(markets)
    registry = Registry()
    asked = [variant.name for variant in registry.listed] if only is None else only
    needs = {name: registry.find(name).feature.needs for name in asked}
    if not needs:
        raise InputError("no feature was chosen; name at least one, such as rsi_14")
    for need in ("volume", "benchmark"):
        affected = [name for name in needs if needs[name] == need]
        without = [bars.symbol for bars in markets if lacks(need, bars, benchmark)]
        if not affected or not without:
            continue
        if len(without) < len(markets):
            notify(f"no volume in {', '.join(without)}: the features that need it are NaN there")
        elif only is not None:
            raise unmet_need(affected[0], need, without[0])
        else:
            notify(f"no {need}, so left out: {', '.join(affected)}")
            needs = {name: other for name, other in needs.items() if other != need}
    if benchmark is not None and "benchmark" in needs.values():
        for bars in markets:
            check_benchmark(bars, benchmark)
            if bars.time[-1] < benchmark.time[0] or bars.time[0] > benchmark.time[-1]:
                notify(f"the benchmark covers none of {bars.symbol}'s bars, so its beta is NaN")
    return list(needs)


def _check_markets(markets: Sequence[Bars]) -> None:
    if not markets or not all(map(len, markets)):
        raise InputError("there are no bars to compute features of; give at least one market")
    symbol, count = Counter(bars.symbol for bars in markets).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} markets are named {symbol!r}, so their rows could not be told apart; "
            "rename one, or pass their folder if they are parts of one history"
        )


def _compute(
    markets: Sequence[Bars],
    names: Sequence[str],
    benchmark: Bars | None,
    placement: Placement,
    max_bytes: int,
) -> Iterator[tuple[list[Bars], int, Iterator[list[Floats]]]]:
    """Each batch of markets, how many groups its columns come in, and those groups."""
    longest = max(markets, key=len)
    if (needed := 8 * WORKING_ARRAYS * len(longest)) > placement.worker_bytes:
        raise InputError(
            f"{longest.symbol} needs {format_bytes(needed)} and a worker has "
            f"{format_bytes(placement.worker_bytes)}; cut it with --start or --timeframe"
        )
    custom = Registry().custom
    cut = [
        (batch, column_groups(names, sum(map(len, batch)), max_bytes))
        for batch in batches(markets, len(names), placement.device, max_bytes)
    ]
    results = placement.compute(
        Piece(batch, group, benchmark, custom, max_bytes)
        for batch, groups in cut
        for group in groups
    )
    for batch, groups in cut:
        yield batch, len(groups), islice(results, len(groups))


def _through_disk(
    bars: Bars, names: Sequence[str], groups: Iterable[list[Floats]], folder: Path, max_bytes: int
) -> Iterator[pa.Table]:
    """Turn whole columns into runs of rows, by way of a nameless scratch file."""
    step = min(max(max_bytes // (8 * len(names)), 1), _GROUP_BARS)
    with TemporaryFile(dir=folder) as scratch:
        for column in chain.from_iterable(groups):
            scratch.write(column.data)
        for first in range(0, len(bars), step):
            part, columns = bars[first : first + step], []
            for place_of_column in range(len(names)):
                scratch.seek(8 * (place_of_column * len(bars) + first))
                columns.append(np.frombuffer(scratch.read(8 * len(part))))
            yield _table([part], names, columns)


def _schema(names: Sequence[str]) -> pa.Schema:
    keys = [("symbol", pa.string()), ("timestamp", pa.timestamp("us", tz="UTC"))]
    return pa.schema([*keys, *((name, pa.float64()) for name in names)])


def _table(markets: Sequence[Bars], names: Sequence[str], columns: Sequence[Floats]) -> pa.Table:
    symbols = pa.concat_arrays([pa.repeat(bars.symbol, len(bars)) for bars in markets])
    times = np.concatenate([bars.time for bars in markets])
    return pa.table([symbols, times, *columns], schema=_schema(names))


@contextmanager
def _open_writer(path: Path, names: Sequence[str]) -> Iterator[parquet.ParquetWriter]:
    # Dictionaries and statistics of measured floats cost much time and save nothing.
    settings = {"use_dictionary": ["symbol"], "write_statistics": ["symbol", "timestamp"]}
    with (
        replacing(path) as scratch,
        parquet.ParquetWriter(scratch, _schema(names), **settings) as writer,
    ):
        yield writer
