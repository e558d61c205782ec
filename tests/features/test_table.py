import tracemalloc
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from orchestrator.cluster.options import ClusterOptions
from orchestrator.errors import InputError
from orchestrator.features.custom import register_feature
from orchestrator.features.registry import Registry
from orchestrator.features.series import Series
from orchestrator.features.table import feature_table, write_features
from orchestrator.kernels.device import Device
from tests.features.markets import market

MARKETS = [market(count, count, symbol=f"S{count}") for count in (400, 30, 900, 401)]
BENCHMARK = market(900, seed=1)


def assert_holds_each_market(table, markets, benchmark=None):
    assert table["symbol"].to_pylist() == [b.symbol for b in markets for _ in range(len(b))]
    times = np.concatenate([bars.time for bars in markets])
    np.testing.assert_array_equal(table["timestamp"].to_numpy(), times)
    singles = [Series(bars, benchmark) for bars in markets]
    for name in table.column_names[2:]:
        expected = np.concatenate([series[name] for series in singles])
        assert np.array_equal(table[name].to_numpy(), expected, equal_nan=True), name


def test_the_table_holds_every_feature_of_every_bar():
    table = feature_table(MARKETS, benchmark=BENCHMARK)
    assert table.column_names[2:] == [variant.name for variant in Registry().listed]
    assert table.schema.types[:2] == [pa.string(), pa.timestamp("us", tz="UTC")]
    assert set(table.schema.types[2:]) == {pa.float64()}
    assert_holds_each_market(table, MARKETS, BENCHMARK)


@pytest.mark.parametrize("max_bytes", [None, 2**21, 2**19])
def test_the_file_is_the_same_however_it_is_cut(tmp_path, max_bytes):
    out, counts = tmp_path / "table.parquet", []
    written = write_features(MARKETS, out, advance=counts.append, max_bytes=max_bytes)
    assert_holds_each_market(parquet.read_table(out), MARKETS)
    assert written.rows == sum(counts) == 1731
    assert (len(counts) > 1) == (max_bytes is not None)
    assert list(tmp_path.iterdir()) == [out]


def test_a_long_history_is_never_held_whole(tmp_path):
    bars = market(20_000)
    feature_table([bars[:300]])
    tracemalloc.start()
    written = write_features([bars], tmp_path / "table.parquet", max_bytes=2**21)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(bars) * len(written.features) / 3


def test_without_volume_or_a_benchmark_what_needs_them_is_left_out_with_a_notice():
    notices = []
    table = feature_table([replace(MARKETS[0], volume=None)], notify=notices.append)
    assert not {"obv", "mfi_14", "last_volume", "beta"} & set(table.column_names)
    assert notices[0].startswith("no volume, so left out: last_volume, mfi_14, obv")
    assert notices[1] == "no benchmark, so left out: beta"


def test_a_market_without_volume_among_others_gets_nan():
    notices, markets = [], [MARKETS[0], replace(MARKETS[1], volume=None)]
    nvi = feature_table(markets, ["nvi"], notify=notices.append)["nvi"].to_numpy()
    assert np.isfinite(nvi[:400]).all() and np.isnan(nvi[400:]).all()
    assert notices == ["no volume in S30: the features that need it are NaN there"]


@pytest.mark.parametrize(
    ("markets", "only", "message"),
    [
        ([], None, "no bars"),
        ([MARKETS[0]] * 2, None, "2 markets are named 'S400'"),
        (MARKETS, [], "no feature was chosen"),
        (MARKETS, ["beta"], "--benchmark"),
        ([replace(MARKETS[0], volume=None)], ["obv"], "needs volume"),
    ],
)
def test_a_bad_request_is_refused(markets, only, message):
    with pytest.raises(InputError, match=message):
        feature_table(markets, only)


def test_what_cannot_fit_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(Device, "free_bytes", lambda self: 100_000)
    with pytest.raises(InputError, match="write it to a file"):
        feature_table(MARKETS)
    with pytest.raises(InputError, match=r"S900 needs .* --start"):
        write_features(MARKETS, tmp_path / "table.parquet")


def test_a_failure_part_way_leaves_the_old_file(tmp_path):
    out = tmp_path / "table.parquet"
    out.write_text("old")

    def interrupt(rows):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_features(MARKETS, out, advance=interrupt, max_bytes=2**21)
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "old"


@pytest.mark.slow
def test_a_cluster_writes_the_same_file_with_custom_features(tmp_path):
    register_feature("doubled")(lambda market: 2 * market["sma_5"])
    out, cluster = tmp_path / "table.parquet", ClusterOptions("cpu", 2, dashboard="off")
    written = write_features(MARKETS, out, None, BENCHMARK, cluster, max_bytes=2**20)
    assert (written.workers, written.features[-1]) == (2, "doubled")
    assert_holds_each_market(parquet.read_table(out), MARKETS, BENCHMARK)
