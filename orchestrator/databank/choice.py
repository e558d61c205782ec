"""One pass over a run's stored rows, which keeps the first few in some order."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.data.arrays import Integers
from orchestrator.databank.conditions import (
    Columns,
    RowCondition,
    columns_for,
    figure_names,
    figure_of,
    require_figure,
)
from orchestrator.databank.settings import MAX_CHOSEN, Choice
from orchestrator.engine.replayer import replay_each
from orchestrator.errors import InputError, located
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.observer import Observer
from orchestrator.jobs.strategy_job import StrategyJob
from orchestrator.kernels.records import Array
from orchestrator.runs import earlier_figures, migrations
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import combines_markets
from orchestrator.runs.results import Row
from orchestrator.statistics.likeness import choose_unlike

_LOWEST_FIRST = {
    "bot_id", "max_drawdown", "losing_trades", "max_consecutive_losses", "liquidations", "ruined",
    "stops",
}  # fmt: skip
_ROWS_AT_ONCE = 2**18
_MOST_DISTINCT, _MOST_DISTINCT_RETURNS = 1000, 2**27
_REPLAYED_AT_ONCE = 256


class Chosen(NamedTuple):
    ids: Integers  # in order
    matched: int
    stored: int


def choose_rows(
    run: RunFolder,
    job: StrategyJob[Row],
    choice: Choice,
    usual_limit: int | None,
    observer: Observer,
) -> Chosen:
    """Without any limit, all rows that match, unless they are too many."""
    limit = choice.limit or usual_limit or MAX_CHOSEN + 1
    if choice.distinct is not None:
        limit = _distinct_limit(job, limit if limit <= MAX_CHOSEN else None)
    wanted = limit if choice.distinct is None else 5000 + 20 * limit
    chosen = _first_rows(run, choice, wanted, observer)
    if combines_markets(run.manifest) and (choice.where or choice.sort):
        observer.note(
            "Note: --where and --sort read a basket's stored rows, which have the means of its "
            "markets' ratios and the worst market's drawdown, not those of its one curve."
        )
    if min(chosen.matched, limit) > MAX_CHOSEN:
        raise InputError(
            f"{chosen.matched:,} rows of {run.path} match, and at most {MAX_CHOSEN:,} can be "
            "chosen; narrow --where, or give --limit"
        )
    if choice.distinct is None:
        return chosen
    assert isinstance(job, BotJob)
    places = choose_unlike(_returns(job, chosen.ids), limit, choice.distinct)
    if len(places) < limit and chosen.matched > wanted:
        observer.note(f"Note: --distinct looked no further than the first {wanted:,} rows.")
    return chosen._replace(ids=chosen.ids[places])


def _distinct_limit(job: StrategyJob[Row], limit: int | None) -> int:
    if not isinstance(job, BotJob):
        raise InputError("--distinct compares bots' returns, and a trade log has no bots")
    most = max(10, min(_MOST_DISTINCT, _MOST_DISTINCT_RETURNS // job.search_bars))
    if limit is not None and limit > most:
        raise InputError(f"with --distinct, --limit may be {most:,} at most on these bars")
    return limit or most


def _returns(job: BotJob, ids: Integers) -> Iterator[Array]:
    step = max(8, _REPLAYED_AT_ONCE // len(job.universe.markets))
    for first in range(0, len(ids), step):
        bots = job.bots(ids[first : first + step].tolist())
        yield from (replay.returns for replay in replay_each(bots, job.window(), job.settings))


def _first_rows(run: RunFolder, choice: Choice, limit: int, observer: Observer) -> Chosen:
    rows = StoredRows(run, observer)
    manifest, sort = run.manifest, choice.sort or "fitness_score"
    is_outdated = migrations.is_outdated(manifest)
    known = figure_names([*rows.names, *earlier_figures.ADDED_METRICS * is_outdated])
    with located("--where"):
        condition = None if choice.where is None else RowCondition(choice.where, known)
    with located("--sort"):
        name = require_figure(sort.removeprefix("-"), known)
    sign = 1.0 if (name in _LOWEST_FIRST) != sort.startswith("-") else -1.0
    read = {"bot_id", *chain(*map(columns_for, [name, *(condition.names if condition else ())]))}
    earlier_figures.require_stored(read, manifest, run.path)
    if is_outdated:
        observer.note(
            f"Note: the rows of {run.path} are chosen by the figures that an earlier release, "
            f"{earlier_figures.release_of(manifest)}, stored."
        )
    best, waiting = (np.empty(0), np.empty(0, np.int64)), list[tuple[Array, Array]]()
    matched = stored = overflowed = 0
    for columns in rows.batches(sorted(read)):
        keys, ids = sign * figure_of(name, columns).astype(np.float64), columns["bot_id"]
        kept = condition.holds(columns) if condition else np.ones(len(ids), bool)
        matched, stored = matched + int(kept.sum()), stored + len(ids)
        overflowed += int(np.isinf(keys[kept]).sum())
        if len(best[0]) == limit:
            kept &= ~(keys > best[0][-1])
        waiting.append((keys[kept], ids[kept]))
        if sum(len(part[0]) for part in waiting) >= limit:
            best, waiting = _in_order([best, *waiting], limit), []
    keys, ids = _in_order([best, *waiting], limit)
    if overflowed > 1 and np.isinf(keys).any():
        raise InputError(
            f"{overflowed:,} rows have a {name} too large to store, so their order is unknown; "
            f'use --sort total_return, or leave them out with --where "{name} < 1e38"'
        )
    return Chosen(ids, matched, stored)


def _in_order(parts: Iterable[tuple[Array, Array]], limit: int) -> tuple[Array, Array]:
    """Rows without the figure come last."""
    keys, ids = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.lexsort((ids, keys))[:limit]
    return keys[order], ids[order]


class StoredRows:
    """A run's partitions or, where it stored none, the best rows of its summary."""

    def __init__(self, run: RunFolder, observer: Observer | None = None) -> None:
        self._files = sorted((run.path / "results").glob("*.parquet"))
        keep = run.manifest["resolved"]["keep"]
        if observer and keep != "none" and (damaged := PartitionStore(run.path).damaged()):
            cure = f"`{run.resume_command}` mends it"
            if run.earlier_release:
                cure = (
                    f"restore it from a copy, or {earlier_figures.way_out(run.manifest, run.path)}"
                )
            raise InputError(f"{damaged[0]} is damaged or missing; {cure}")
        if self._files:
            self.names: list[str] = pq.read_schema(self._files[0]).names
        else:
            rows = run.summary["shortlist"]
            if not rows:
                raise InputError(f"{run.path} has no rows to choose from")
            self._table = pa.Table.from_pylist(
                [{"bot_id": r["bot_id"], **r["metrics"]} for r in rows]
            )
            self.names = self._table.column_names
        if observer and not self._files:
            observer.note(
                f"Note: {run.path} stores no rows, so the choice is among its best {len(rows):,}; "
                "a search with --keep profitable or all stores more."
            )
        elif observer and keep == "profitable":
            observer.note(f"Note: {run.path} stores only the rows that made money.")

    def batches(self, names: Sequence[str]) -> Iterator[Columns]:
        for table in self.tables(names):
            yield {name: _values(table[name]) for name in names}

    def tables(self, names: Sequence[str]) -> Iterator[pa.Table]:
        if not self._files:
            yield self._table.select(names)
        for path in self._files:
            with pq.ParquetFile(path) as file:
                for batch in file.iter_batches(_ROWS_AT_ONCE, columns=names, use_threads=False):
                    yield pa.Table.from_batches([batch])

    def take(self, ids: Integers, names: Sequence[str]) -> pa.Table:
        """The rows of these ids, in their order."""
        wanted, parts = np.sort(ids), []
        for table in self.tables(["bot_id", *(name for name in names if name != "bot_id")]):
            own = table["bot_id"].to_numpy()
            places = wanted.searchsorted(own)
            parts.append(table.filter(np.append(wanted, -1)[places] == own))
        found = pa.concat_tables(parts)
        own = found["bot_id"].to_numpy()
        by_id = np.argsort(own)
        return found.take(by_id[own[by_id].searchsorted(ids)])


def _values(column: pa.ChunkedArray) -> Array:
    values: Array = (
        column.cast(pa.float64()) if pa.types.is_null(column.type) else column
    ).to_numpy()
    return values
