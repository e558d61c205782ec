"""test_on_windows.py, from Linux."""

import json
import shutil
import sys

import pytest

from tests.commands import submit, write_prices
from tests.windows import wine

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        sys.platform != "linux" or not all(map(shutil.which, wine.PROGRAMS)),
        reason="needs Wine, micromamba and binutils",
    ),
]


@pytest.fixture(scope="module", autouse=True)
def windows():
    with wine.windows():
        yield


def test_the_tests_for_windows_pass():
    finished = wine.python("-m", "pytest", "tests/windows/test_on_windows.py")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "skipped" not in finished.stdout.splitlines()[-1]


def test_a_search_finds_the_same_bots_with_the_same_figures(tmp_path, monkeypatch):
    flags = ("--bots", 2000, "--data", "prices.csv", "--looks", "off")
    monkeypatch.chdir(tmp_path)
    write_prices("prices.csv")
    finished = wine.python("-m", "orchestrator", "submit", *flags, "--json", folder=tmp_path)
    assert finished.returncode == 0, finished.stderr
    on_linux, on_windows = submit("linux", *flags), json.loads(finished.stdout)
    assert len(on_linux["top"]) == 10
    assert (on_windows["top"], on_windows["verdict"]) == (on_linux["top"], on_linux["verdict"])
