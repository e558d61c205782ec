"""The last release cannot change, so it runs one row. The others need only this checkout."""

import pytest

from tests.benchmarks import last_release
from tests.benchmarks.test_tiny import run_tiny
from tests.cuda_tools import ROOT

pytestmark = pytest.mark.slow


def test_the_two_sides_are_compared():
    if not last_release.has_history():
        pytest.skip(f"this clone lacks commit {last_release.RELEASE}")
    printed = run_tiny("-m", "tests.benchmarks.last_release", "default")
    assert printed.splitlines()[-1].startswith("The default command")


@pytest.mark.parametrize("name", [name for name in last_release.ROWS if name != "default"])
def test_a_row_runs_on_this_checkout(name, tmp_path):
    last_release.write_markets(tmp_path)
    row = last_release.ROWS[name]._replace(data="standard", cold=False)
    bots = row.bots and last_release.FEW_BOTS
    turn = last_release.take_turn(row, bots, ROOT, tmp_path)
    assert turn.bots >= (bots or 1) and turn.trades > 0
