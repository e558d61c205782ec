import json
import os
import shutil
import sys

import pytest
from platformdirs import user_cache_path

from orchestrator.cloud import following
from tests.cloud import stand_ins


class FakeCloud:
    def __init__(self, folder):
        self.folder = folder

    def start_fault(self, name):
        (self.folder / name).touch()

    @property
    def machines(self):
        return list((self.folder / "machines").iterdir())

    def calls(self, program):
        lines = (self.folder / "calls").read_text().splitlines()
        return [call[1:] for call in map(json.loads, lines) if call[0] == program]

    @property
    def actions(self):
        return ["offer" if "--dryrun" in call else call[0] for call in self.calls("sky")]


@pytest.fixture(autouse=True)
def cloud(tmp_path_factory, tmp_path, monkeypatch):
    """Every test here gets the stand-ins, so that none can reach a real `sky` or `ssh`."""
    folder = tmp_path_factory.mktemp("cloud")
    for name in ("bin", "machines"):
        (folder / name).mkdir()
    (folder / "calls").touch()
    for name in ["sky", "ssh", "uv"] + ["rsync"] * (shutil.which("rsync") is None):
        stand_ins.write_program(folder / "bin" / name, sys.executable, stand_ins.__file__, name)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_CLOUD", str(folder))
    # The machine has a home of its own, and would compile every kernel again.
    monkeypatch.setenv("XDG_CACHE_HOME", str(user_cache_path()))
    monkeypatch.setattr(following, "POLL_SECONDS", 0.3)
    monkeypatch.chdir(tmp_path)
    fake = FakeCloud(folder)
    yield fake
    for home in fake.machines:
        stand_ins.destroy(home)
