"""Kernels are compiled once a machine, and never served stale."""

import json
import os
import shutil
import subprocess
import sys
from collections import namedtuple
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from filelock import FileLock

from orchestrator.kernels import compiler, store
from orchestrator.kernels.compiler import digest_of, may_be_cached, sources_digest
from orchestrator.kernels.device import open_device
from orchestrator.kernels.indicators.windows import true_range
from orchestrator.workloads.functions import kernel_of
from tests import warps
from tests.cuda_tools import ROOT

RAMP = """
from .compiler import Kernel
from .step import STEP

@Kernel
def ramp(index, out):
    out[index] = index * STEP
"""


@pytest.fixture
def sources(tmp_path):
    folder = tmp_path / "orchestrator" / "kernels"
    shutil.copytree(ROOT / "kernels", folder, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def test_any_change_to_any_file_changes_the_digest(sources):
    digests, files = [digest_of(sources)], sorted(sources.rglob("*.py"))
    assert digests == [sources_digest()] and len(files) > 40
    for path in files:
        path.write_bytes(path.read_bytes() + b"#")
        digests.append(digest_of(sources))
    files[0].rename(sources / "moved.py")
    digests.append(digest_of(sources))
    assert len(set(digests)) == len(files) + 2


def test_line_ends_do_not_change_the_digest(sources):
    path = sources / "device.py"
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert digest_of(sources) == sources_digest()


def test_nothing_is_cached_once_the_sources_have_changed_under_a_process(sources, monkeypatch):
    monkeypatch.setattr(compiler, "_SOURCES", sources)
    assert may_be_cached(true_range.body.__module__)
    (sources / "primitives.py").write_text("")
    assert not may_be_cached(true_range.body.__module__)


def test_a_file_is_made_once_and_again_after_any_damage(tmp_path):
    path, make = tmp_path / "new" / "entry", mock.Mock(return_value=b"machine code")
    assert [store.read_or_make(path, make) for _ in range(2)] == [b"machine code"] * 2
    assert make.call_count == 1
    whole = path.read_bytes()
    for damaged in (b"", whole[:-1], whole.replace(b"code", b"cope")):
        path.write_bytes(damaged)
        assert store.read_or_make(path, make) == b"machine code"
        assert path.read_bytes() == whole
    assert make.call_count == 4


def test_a_lock_that_is_never_released_only_delays(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "LONGEST_WAIT", 0.01)
    with FileLock(tmp_path / "entry.lock"):
        assert store.read_or_make(tmp_path / "entry", lambda: b"made") == b"made"


def test_signatures_never_share_a_file_and_a_file_serves_its_own_key_only(tmp_path):
    one, other = compiler._Entries(tmp_path / "kernel"), compiler._Entries(tmp_path / "kernel")
    one.save("plain", "its code")
    other.save("extended", "other code")
    assert (other.load("plain"), one.load("extended")) == ("its code", "other code")
    shutil.copy(one.path("extended"), one.path("plain"))
    assert one.load("plain") is None


@pytest.fixture
def probe(sources, tmp_path):
    """Starts tests/kernels/probe.py on the copy of the kernels, with an empty cache."""
    (sources.parent / "__init__.py").touch()
    (sources / "ramp.py").write_text(RAMP)
    (sources / "step.py").write_text("STEP = 5")
    shutil.copy(Path(__file__).with_name("probe.py"), tmp_path)
    environment = os.environ | warps.environment() | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "probe.py", *arguments]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes)

    return start


def outcome(process, warning=""):
    out, errors = process.communicate()
    assert process.returncode == 0 and warning in errors, errors
    return json.loads(out)


@pytest.mark.slow
@warps.needs_emulator
def test_two_workers_compile_once_until_a_file_is_damaged_or_edited(probe, sources, tmp_path):
    first, second = map(outcome, [probe("one", "other"), probe("other", "one")])
    assert first["answers"] == second["answers"] == [10, 10]
    assert (first["compiled"] + second["compiled"]).count("cuda") == 1

    for path in (tmp_path / "cache").rglob("*ramp*.*"):
        path.write_bytes(path.read_bytes()[:100])
    assert outcome(probe()) == {"answers": [10, 10], "compiled": ["cuda", "cpu"]}
    assert outcome(probe()) == {"answers": [10, 10], "compiled": []}

    (sources / "step.py").write_text("STEP = 21")
    assert outcome(probe()) == {"answers": [42, 42], "compiled": ["cuda", "cpu"]}


@pytest.mark.slow
@warps.needs_emulator
def test_a_cache_that_cannot_be_written_is_not_replaced_by_an_unkeyed_one(probe, tmp_path):
    (tmp_path / "cache").write_text("a file, which stops root too")
    found = outcome(probe(), warning="Set NUMBA_CACHE_DIR to a folder that can be written")
    assert found == {"answers": [10, 10], "compiled": ["cuda", "cpu"]}
    assert not list(tmp_path.rglob("*.nb[ic]"))


def vary_the_key():
    device = open_device("cuda")
    from numba.cuda.typing.typeof import typeof

    from orchestrator.kernels import cuda_cache
    from orchestrator.kernels.indicators.windows import moments

    def path(*values, kernel=true_range):
        return cuda_cache.entry_path(kernel.body, (typeof(1), typeof(values)))

    def pair(fields):
        return namedtuple("Pair", fields)(1.0, 2.0)

    records = [np.zeros(1, [(name, "f8") for name in names]) for names in ("ab", "ba")]
    arrays = [np.zeros(4), np.zeros(4)[::2], np.zeros((2, 2)), np.zeros(4, "f4"), *records]
    paths = [path(), path(kernel=moments), *map(path, [*arrays, pair("a b"), pair("b a")])]
    toolchain = cuda_cache.toolchain()
    assert all(toolchain.values()) and {"python", "numba", "numba_cuda", "nvvm"} < set(toolchain)
    for name in toolchain:
        with mock.patch.dict(toolchain, {name: "another"}):
            paths.append(path())
    with mock.patch.object(cuda_cache.cuda.current_context().device, "compute_capability", (8, 6)):
        paths.append(path())
    with mock.patch.object(cuda_cache.config, "OPT", 0):
        paths.append(path())
    assert len(set(paths)) == len(paths) and path() == paths[0]
    assert sources_digest() in paths[0].parts

    # Two of a user's functions can agree in name, place and signature.
    for step in (1.0, 2.0):

        def function(number, row):
            row[0] = number * step  # noqa: B023

        for each in (device, open_device("cpu")):
            rows = each.empty((1, 1), np.float64)
            each.launch(kernel_of(function), 1, 7, rows, ())
            assert each.download(rows).item() == 7 * step


@pytest.mark.slow
@warps.needs_emulator
def test_the_key_covers_kernel_signature_card_and_tools_and_users_are_left_out(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    warps.run_emulated(vary_the_key)
    assert not [path for path in tmp_path.rglob("*") if "fill_row" in path.name]
