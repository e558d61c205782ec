import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cluster.ranges import IdRange, IdSet
from orchestrator.cluster.top_k import NOTHING, best_indices, from_bytes, merge, to_bytes
from orchestrator.cluster.workload import Partial

SCORES = st.sampled_from([-np.inf, -1.0, -0.0, 0.0, 0.5, 2.0, np.inf])
GROUPED = np.dtype([("id", "i8"), ("score", "f8"), ("key", "u8"), ("group", "i8")])


def plain_best(scores, keys, top_size):
    ranked = sorted((-score, index) for index, score in enumerate(scores) if score == score)
    best = {}
    for _, index in ranked:
        best.setdefault(keys[index], index)
    return list(best.values())[:top_size]


@given(st.lists(st.tuples(SCORES | st.just(np.nan), st.integers(0, 9))), st.integers(1, 6))
def test_best_indices_match_a_plain_sort(rows, top_size):
    scores = np.array([score for score, _ in rows], float)
    keys = np.array([key for _, key in rows], np.uint64)
    assert best_indices(np, scores, keys, top_size).tolist() == plain_best(scores, keys, top_size)


@pytest.mark.parametrize("case", ["distinct", "best share a key", "sample unqualified", "tied"])
@pytest.mark.parametrize("top_size", [1, 10, 3000])
def test_the_sampled_cut_loses_nothing(case, top_size):
    scores = np.random.default_rng(0).normal(size=41_000)
    keys = np.arange(len(scores), dtype=np.uint64) + np.uint64(2**63)
    if case == "best share a key":
        keys[scores > 0] = 7
    elif case == "sample unqualified":
        scores[::10] = np.nan
    elif case == "tied":
        scores[:] = 1
    expected = plain_best(scores.tolist(), keys.tolist(), top_size)
    assert best_indices(np, scores, keys, top_size).tolist() == expected


@given(
    st.lists(st.tuples(SCORES, st.integers(0, 5), st.integers(-1, 1)), max_size=30),
    st.integers(1, 8),
    st.booleans(),
    st.randoms(),
)
def test_merging_in_any_order_gives_the_best_of_all(drawn, batch_size, grouped, random):
    rows = np.array([(id_, *row) for id_, row in enumerate(drawn)], GROUPED)
    groups = rows["group"] * grouped
    expected = [
        id_
        for group in set(groups)
        for id_ in plain_best(np.where(groups == group, rows["score"], np.nan), rows["key"], 3)
    ]
    rows = rows if grouped else rows[["id", "score", "key"]]
    batches = [rows[first : first + batch_size] for first in range(0, len(rows), batch_size)]
    random.shuffle(batches)
    merged = NOTHING
    for batch in batches:
        merged = merge([merged, merge([Partial(batch, {"count": [len(batch)]})], 3)], 3)
    assert merged.top["id"].tolist() == sorted(expected, key=lambda i: (-rows["score"][i], i))
    assert merged.totals.get("count", [0]) == [len(rows)]


def test_bytes_keep_nested_records_and_huge_totals():
    kind = np.dtype([*GROUPED.descr, ("bot", [("side", "u1"), ("rules", "u4", 8)])], align=True)
    top = np.zeros(2, kind)
    top["bot"]["rules"] = np.arange(16).reshape(2, 8)
    totals = {"sum": [-(10**5000), 0, 2**64], "none": []}
    read = from_bytes(to_bytes(Partial(top, totals)))
    assert read.top.dtype == kind
    assert np.array_equal(read.top, top)
    assert read.totals == totals


def test_objects_are_refused_rather_than_pickled():
    with pytest.raises(ValueError, match="pickle"):
        to_bytes(Partial(np.zeros(1, [*GROUPED.descr, ("note", object)])))


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 5))))
def test_id_sets_agree_with_plain_sets(drawn):
    ids, plain = IdSet(), set()
    for first, size in drawn:
        span, members = IdRange(first, first + size), set(range(first, first + size))
        assert ids.overlaps(span) == bool(plain & members)
        if not plain & members:
            ids.add(span)
            plain |= members
    assert ids.size == len(plain)
    assert len(list(ids)) == sum(id_ - 1 not in plain for id_ in plain)
    assert {id_ for gap in ids.gaps(IdRange(0, 40)) for id_ in range(*gap)} == set(
        range(40)
    ) - plain
