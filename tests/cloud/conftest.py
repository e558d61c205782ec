import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from orchestrator.cloud import job_monitor, shutdown
from tests.cloud import machines, stand_ins

ROOT = Path(__file__).parents[2]


class FakeCloud:
    def __init__(self, folder):
        self.folder = folder

    def start_fault(self, name, text=""):
        (self.folder / name).write_text(text)

    def end_fault(self, name):
        (self.folder / name).unlink()

    def skip(self, seconds):
        """Puts the machines' clocks forward."""
        (self.folder / "skew.new").write_text(str(machines.skew() + seconds))
        (self.folder / "skew.new").replace(self.folder / "skew")

    @property
    def machines(self):
        return list((self.folder / "machines").iterdir())

    @property
    def events(self):
        return (self.folder / "events").read_text().splitlines()

    def calls(self, program):
        lines = (self.folder / "calls").read_text().splitlines()
        return [call[1:] for call in map(json.loads, lines) if call[0] == program]

    @property
    def actions(self):
        """The calls of `sky`, but for those that only look."""
        names = [
            "offer" if "--dryrun" in call else call[call[0] == "api"] for call in self.calls("sky")
        ]
        return [name for name in names if name not in ("status", "gpus")]


@pytest.fixture(autouse=True)
def cloud(tmp_path_factory, tmp_path, monkeypatch):
    """Every test here gets the stand-ins, so that none can reach a real `sky`, `ssh` or `sudo`."""
    folder = tmp_path_factory.mktemp("cloud")
    for name in ("bin", "machines", "records", "requests", "home"):
        (folder / name).mkdir()
    for name, text in {"calls": "", "events": "", "skew": "0"}.items():
        (folder / name).write_text(text)
    start = ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", stand_ins.__name__]
    for name in stand_ins.PROGRAMS:
        if name != "rsync" or shutil.which(name) is None:
            machines.write_program(folder / "bin" / name, *start, name)
    clock = f'echo $(( $({shutil.which("date")} "$@") + $(cat "$FAKE_CLOUD/skew") ))'
    for name, script in {"date": clock, "sleep": "exec /bin/sleep 0.2", "sync": "true"}.items():
        machines.write_program(folder / "bin" / name, "sh", "-c", script, name)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_CLOUD", str(folder))
    # With homes of their own, the command and the machine would compile every kernel again.
    monkeypatch.setenv("XDG_CACHE_HOME", str(user_cache_path()))
    monkeypatch.setenv("HOME", str(folder / "home"))
    for name in list(os.environ):
        if name.startswith(("SKYPILOT_", "HF_", "HUGGING_FACE_", "XDG_CONFIG_HOME")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(job_monitor, "POLL_SECONDS", 0.3)
    monkeypatch.setattr(shutdown, "SETTLE_SECONDS", 0.1)
    monkeypatch.chdir(tmp_path)
    fake = FakeCloud(folder)
    yield fake
    fake.start_fault("test-ended")
    for home in fake.machines:
        machines.destroy(home)
