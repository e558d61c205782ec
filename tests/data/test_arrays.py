import numpy as np
import pyarrow as pa
import pytest

from orchestrator.data.arrays import arrow_column, distinct, present, stored_values, text_column

TIMES = [pa.timestamp("ns", "UTC"), pa.date32(), pa.time32("s"), pa.time64("us"), pa.duration("s")]


@pytest.mark.parametrize("kind", [pa.int8(), pa.uint64(), pa.float16(), pa.float64(), *TIMES])
@pytest.mark.parametrize("chunks", [[], [[5, 7]], [[5], [], [None, 7]]])
def test_stored_values_are_a_copy_with_zeros_for_nulls(kind, chunks):
    column = pa.chunked_array(chunks, kind)
    cells = [cell for chunk in chunks for cell in chunk]
    stored_values(column)[:] = 1
    assert stored_values(column).tolist() == [cell or 0 for cell in cells]
    assert stored_values(column).itemsize == kind.byte_width
    assert present(column).tolist() == [cell is not None for cell in cells]


def test_a_null_is_false_and_keeps_its_neighbours_exact():
    assert stored_values(pa.chunked_array([[True, None]])).tolist() == [True, False]
    assert stored_values(pa.chunked_array([[2**62 + 1, None]])).tolist() == [2**62 + 1, 0]


def test_texts_are_numbered_across_chunks():
    texts, places = distinct(pa.chunked_array([["b ", None], ["a", "b "]]))
    assert (texts, places.tolist()) == (["b", "", "a"], [0, 1, 2, 0])


def test_what_arrow_cannot_hold_is_replaced():
    assert text_column(("é", "a\ud800")).to_pylist() == ["é", "a?"]
    records = np.array([(1, 1.5), (0, np.nan)], "i1,f4")
    assert arrow_column(records["f1"]).equals(pa.array([1.5, None], pa.float32()))
