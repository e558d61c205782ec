import hashlib
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Their stand-ins for machines and cards are shell scripts and Linux's libraries.
collect_ignore = ["benchmarks", "cloud", "warps"] if sys.platform == "win32" else []


@pytest.fixture(scope="session")
def real_data():
    """The folder of real price files, which are other people's and not part of the project."""
    folder = os.environ.get("ORCHESTRATOR_TEST_DATA")
    if not folder:
        pytest.skip("ORCHESTRATOR_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def no_record_of_the_users():
    """For fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORCHESTRATOR_LOOKS", "off")
        yield


@pytest.fixture(autouse=True)
def own_record(tmp_path_factory, monkeypatch, request):
    name = hashlib.sha256(request.node.nodeid.encode()).hexdigest()
    path = tmp_path_factory.getbasetemp() / "looks" / f"{name}.sqlite"
    monkeypatch.setenv("ORCHESTRATOR_LOOKS", str(path))
    return path
