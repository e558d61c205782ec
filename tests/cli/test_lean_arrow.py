import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from orchestrator.data.demo import synthetic_market

pytestmark = pytest.mark.slow

POOL = "ARROW_DEFAULT_MEMORY_POOL"
AFTER_A_COMMAND = f"""
import json, os, sys
from orchestrator.cli.main import main
try:
    main()
except SystemExit as end:
    assert not end.code
had_pandas = "pandas" in sys.modules
import pyarrow
assert pyarrow.table({{"a": [1]}}).to_pandas().shape == (1, 1)
print(json.dumps([had_pandas, pyarrow.default_memory_pool().backend_name, os.getenv("{POOL}")]))
"""


def after_reading(path, **environment):
    others = {name: value for name, value in os.environ.items() if name != POOL}
    command = [sys.executable, "-c", AFTER_A_COMMAND, "data", path]
    printed = subprocess.check_output(command, env=others | environment, text=True)
    return json.loads(printed.splitlines()[-1])


@pytest.fixture
def prices(tmp_path):
    """With times that Arrow can give to Python only through pandas."""
    bars = synthetic_market(0, 300)
    times = bars.time.astype("datetime64[ns]") + np.timedelta64(1, "ns")
    pq.write_table(pa.table({"time": times, **bars.columns}), tmp_path / "prices.parquet")
    return tmp_path / "prices.parquet"


def test_a_command_needs_no_pandas_and_hands_no_pool_on_to_fresh_processes(prices):
    assert after_reading(prices) == [False, "system", None]


def test_the_users_own_choice_of_pool_stands(prices):
    assert after_reading(prices, **{POOL: "mimalloc"}) == [False, "mimalloc", "mimalloc"]
