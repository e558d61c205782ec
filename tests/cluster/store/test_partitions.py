import shutil

import pyarrow.dataset
import pytest

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.cluster.workload import Batch
from tests.cluster.stand_in import StandIn, expected_ids, stored_ids

WHOLE = IdRange(0, 3000)
THIRDS = [IdRange(0, 1000), IdRange(1000, 2000), IdRange(2000, 3000)]


def reopen(folder, notes=None):
    store = PartitionStore(folder)
    store.open(None if notes is None else notes.append)
    return store, store.load(0, 10)


def fill(folder, spans, has_rows=True):
    store, stage = reopen(folder)
    for span in spans:
        store.write(stage, [(span, StandIn(has_rows=has_rows).evaluate(span[0], span.size, 0))])


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


HARMS = {
    "flipped": flip_a_bit,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("kind", ["results", "checkpoints"])
@pytest.mark.parametrize("third", [0, 2])
def test_damage_is_found_dropped_and_made_good(tmp_path, harm, kind, third):
    fill(tmp_path, THIRDS)
    assert PartitionStore(tmp_path).damaged() == []
    victim = sorted((tmp_path / kind).iterdir())[third]
    HARMS[harm](victim)
    assert [path.stem for path in PartitionStore(tmp_path).damaged()] == [victim.stem]
    notes = []
    store, stage = reopen(tmp_path, notes)
    assert stage.done.gaps(WHOLE) == [THIRDS[third]]
    assert store.done_count() == len(stored_ids(tmp_path)) == 2000
    assert len(notes) == 1
    assert victim.stem in notes[0]
    fill(tmp_path, [THIRDS[third]])
    assert stored_ids(tmp_path) == list(range(3000))
    assert reopen(tmp_path)[1].partial.top["id"].tolist() == expected_ids(0, 3000, 10)


def test_work_without_rows_keeps_one_checkpoint(tmp_path):
    spans = [IdRange(first, first + 100) for first in range(0, 3000, 100)]
    fill(tmp_path, spans[::2], has_rows=False)
    fill(tmp_path, spans[1::2], has_rows=False)
    store, stage = reopen(tmp_path)
    assert len(list(tmp_path.glob("*/*"))) == 1
    assert stage.rowless_spans == [[0, 3000]]
    assert stage.partial.totals["count"] == [store.done_count()] == [3000]
    assert stage.partial.top["id"].tolist() == expected_ids(0, 3000, 10)


def test_results_have_their_columns_even_when_no_row_is_kept(tmp_path):
    store, stage = reopen(tmp_path)
    for span in THIRDS:
        batch = StandIn().evaluate(span.first, span.size, 0)
        store.write(stage, [(span, Batch(batch.partial, batch.rows.slice(0, 0)))])
    assert len(list(tmp_path.glob("results/*.parquet"))) == 1
    assert pyarrow.dataset.dataset(tmp_path / "results").schema.names == ["id", "score"]
    assert store.done_count() == 3000


def test_two_accounts_of_the_same_ids_count_once(tmp_path):
    fill(tmp_path / "a", THIRDS)
    fill(tmp_path / "b", [IdRange(500, 1500)])
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    assert reopen(tmp_path / "a")[0].done_count() == 3000
    assert stored_ids(tmp_path / "a") == list(range(3000))


def test_only_opening_changes_the_folder_and_it_spares_users_files(tmp_path):
    store = PartitionStore(tmp_path)
    assert (store.done_count(), store.damaged(), list(tmp_path.iterdir())) == (0, [], [])
    fill(tmp_path, THIRDS)
    scratch, mine = tmp_path / "results/.part-7.parquet.1.tmp", tmp_path / "results/notes.txt"
    scratch.touch()
    mine.touch()
    assert (store.done_count(), store.damaged(), scratch.exists()) == (3000, [], True)
    store.open()
    assert (scratch.exists(), mine.exists()) == (False, True)
