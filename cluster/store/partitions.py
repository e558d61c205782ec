"""A run's stored work: Parquet partitions, and the checkpoints that vouch for them.

A partition is written before its checkpoint, and counts only once that exists. So a crash leaves
at worst an orphan, which is dropped before its ids are computed again.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from orchestrator.cluster.ranges import IdRange, IdSet
from orchestrator.cluster.store.checkpoints import (
    Checkpoint,
    file_crc,
    peek_size,
    read_checkpoint,
    write_checkpoint,
)
from orchestrator.cluster.store.inbox import Inbox, write_through
from orchestrator.cluster.store.row_bytes import Partition, encode_partition
from orchestrator.cluster.top_k import NOTHING, merge
from orchestrator.cluster.workload import Batch, Partial
from orchestrator.files import move, remove, replacing


@dataclass
class StoredStage:
    """What is on disk of one stage."""

    first: int
    top_size: int
    done: IdSet = field(default_factory=IdSet)
    partial: Partial = NOTHING
    # Batches without rows share one checkpoint, so that files don't pile up for days.
    rowless_spans: list[tuple[int, int]] = field(default_factory=list)
    rowless_partial: Partial = NOTHING


@dataclass
class _Inventory:
    sound: dict[int, list[Path]] = field(default_factory=lambda: defaultdict(list))  # by stage
    damaged: list[Path] = field(default_factory=list)  # the files at fault
    orphans: list[Path] = field(default_factory=list)


class PartitionStore:
    """Making one touches nothing. `done_count` and `damaged` only read; the rest needs `open`."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        self._results = self.folder / "results"
        self._checkpoints = self.folder / "checkpoints"
        self._sound: dict[int, list[Path]] = {}
        self._has_partition = False

    def done_count(self) -> int:
        """The ids that the checkpoints claim. Quick, and safe while another process writes."""
        return sum(map(peek_size, self._checkpoints.glob("*.checkpoint")))

    def damaged(self) -> list[Path]:
        """The files that are altered, missing, or without a checkpoint. Reads every byte."""
        inventory = self._take_inventory()
        return inventory.damaged + inventory.orphans

    def open(self, notify: Callable[[str], None] | None = None) -> int:
        """Drop what cannot be trusted, and count the ids that remain. Hold the run's lock first."""
        for folder in (self._results, self._checkpoints):
            folder.mkdir(parents=True, exist_ok=True)
            for scratch in folder.glob(".*.tmp"):
                with suppress(OSError):  # A worker of a killed job may still be writing there.
                    remove(scratch)
        inventory = self._take_inventory()
        for path in inventory.damaged + inventory.orphans:
            remove(self._checkpoint_path(path.stem))
            remove(self._partition_path(path.stem))
        for paths, fault in (
            (inventory.damaged, "damaged or missing"),
            (inventory.orphans, "without a checkpoint"),
        ):
            if paths and notify:
                others = f" and {len(paths) - 1:,} more are" if len(paths) > 1 else " is"
                notify(f"{paths[0]}{others} {fault}; that work will be computed again.")
        self._sound = inventory.sound
        self._has_partition = any(self._results.glob("part-*.parquet"))
        return self.done_count()

    def make_inbox(self) -> Inbox:
        return Inbox.make(self._results)

    def load(self, stage_first: int, top_size: int) -> StoredStage:
        stage = StoredStage(stage_first, top_size)
        for path in self._sound.get(stage_first, ()):
            checkpoint, partial = read_checkpoint(path)
            for span in checkpoint.spans:
                stage.done.add(IdRange(*span))
            stage.partial = merge([stage.partial, partial], top_size)
            if checkpoint.partition_crc is None:
                stage.rowless_spans, stage.rowless_partial = checkpoint.spans, partial
        return stage

    def write(self, stage: StoredStage, batches: Sequence[tuple[IdRange, Batch]]) -> None:
        """Store these batches as one partition and checkpoint."""
        batches = sorted(batches, key=lambda item: item[0])
        ids = IdSet(span for span, _ in batches)
        partial = merge((batch.partial for _, batch in batches), stage.top_size)
        tables = [batch.rows for _, batch in batches if batch.rows is not None]
        # One partition is written even if empty, so that readers find the columns.
        has_rows = any(map(len, tables)) or (tables and not self._has_partition)
        partition = encode_partition(pa.concat_tables(tables)) if has_rows else None
        self.store(stage, ids, partial, partition)

    def store(
        self, stage: StoredStage, ids: IdSet, partial: Partial, partition: Partition | None
    ) -> None:
        merged = merge([stage.partial, partial], stage.top_size)
        # A row that is beaten now stays beaten, even if its betters have to be computed again.
        partial = Partial(partial.top[np.isin(partial.top["id"], merged.top["id"])], partial.totals)
        if partition is None:
            self._write_rowless(stage, ids, partial)
        else:
            self._write_rows(stage, ids, partial, partition)
        stage.partial = merged

    def _write_rows(
        self, stage: StoredStage, ids: IdSet, partial: Partial, partition: Partition
    ) -> None:
        name = f"part-{next(iter(ids)).first:013}"
        checkpoint = Checkpoint(stage.first, list(ids), partition.crc)
        if isinstance(partition.content, Path):
            move(partition.content, self._partition_path(name))
        else:
            with replacing(self._partition_path(name)) as scratch:
                write_through(scratch, partition.content)
        try:
            write_checkpoint(self._checkpoint_path(name), checkpoint, partial)
        except OSError:
            remove(self._partition_path(name))
            raise
        self._has_partition = True

    def _write_rowless(self, stage: StoredStage, ids: IdSet, partial: Partial) -> None:
        spans: list[tuple[int, int]] = list(IdSet([*stage.rowless_spans, *ids]))
        partial = merge([stage.rowless_partial, partial], stage.top_size)
        path = self._checkpoint_path(f"stage-{stage.first:013}")
        write_checkpoint(path, Checkpoint(stage.first, spans), partial)
        stage.rowless_spans, stage.rowless_partial = spans, partial

    def _take_inventory(self) -> _Inventory:
        inventory, seen = _Inventory(), IdSet()
        checkpoints = sorted(self._checkpoints.glob("*.checkpoint"))
        for path in checkpoints:
            suspect = path
            try:
                checkpoint, _ = read_checkpoint(path)
                if checkpoint.partition_crc is not None:
                    suspect = self._partition_path(path.stem)
                    if file_crc(suspect) != checkpoint.partition_crc:
                        raise ValueError("the checksum differs")
                # Copying a growing folder in several passes can bring two accounts of one id.
                spans = [IdRange(*span) for span in checkpoint.spans]
                if any(map(seen.overlaps, spans)):
                    raise ValueError("ids are stored twice")
            except (FileNotFoundError, ValueError):
                inventory.damaged.append(suspect)
                continue
            for span in spans:
                seen.add(span)
            inventory.sound[checkpoint.stage].append(path)
        names = {path.stem for path in checkpoints}
        partitions = sorted(self._results.glob("part-*.parquet"))
        inventory.orphans = [path for path in partitions if path.stem not in names]
        return inventory

    def _partition_path(self, name: str) -> Path:
        return self._results / f"{name}.parquet"

    def _checkpoint_path(self, name: str) -> Path:
        return self._checkpoints / f"{name}.checkpoint"
