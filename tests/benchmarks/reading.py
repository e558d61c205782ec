"""Reading a million bars in several spellings, against `pandas.read_csv` on the clean file."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from orchestrator.data.read.reader import read_bars
from tests.benchmarks.size import sized

ROWS = sized(1_000_000, 2000)


def million_bars():
    random = np.random.default_rng(0)
    close = np.round(30_000 * np.exp(np.cumsum(random.normal(0, 5e-4, ROWS))), 2)
    opens = np.append(close[0], close[:-1])
    return pl.DataFrame(
        {
            "time": np.datetime64("2020-01-01", "us") + np.arange(ROWS).astype("timedelta64[m]"),
            "open": opens,
            "high": np.round(np.maximum(opens, close) + random.uniform(0, 9, ROWS), 2),
            "low": np.round(np.minimum(opens, close) - random.uniform(0, 9, ROWS), 2),
            "close": close,
            "volume": np.round(random.lognormal(2, 1, ROWS), 5),
        }
    )


def writers(frame):
    counts = frame.with_columns(pl.col("time").dt.epoch("ms"))
    return {
        "clean.csv": lambda path: frame.write_csv(path, datetime_format="%F %T"),
        "no-header-epochs.csv": lambda path: counts.write_csv(path, include_header=False),
        "day-first-decimal-commas.csv": lambda path: frame.write_csv(
            path, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M"
        ),
        "records.json": counts.write_json,
        "bars.parquet": frame.write_parquet,
        "bars.feather": frame.write_ipc,
    }


def timed(read, path):
    started = time.perf_counter()
    result = read(path)
    return time.perf_counter() - started, result


def main():
    frame = million_bars()
    baseline = None
    print(f"{f'{ROWS:,} bars':32}{'seconds':>8}{'of pandas':>11}")
    with tempfile.TemporaryDirectory() as folder:
        for name, write in writers(frame).items():
            path = Path(folder, name)
            write(path)
            if baseline is None:
                baseline, _ = timed(lambda path: pd.read_csv(path, parse_dates=["time"]), path)
                print(f"{'clean.csv, by pandas':32}{baseline:8.2f}")
            seconds, bars = timed(read_bars, path)
            for column, values in {"time": bars.time, **bars.columns}.items():
                np.testing.assert_array_equal(values, frame[column].to_numpy())
            print(f"{name:32}{seconds:8.2f}{seconds / baseline:10.2f}x")


if __name__ == "__main__":
    main()
