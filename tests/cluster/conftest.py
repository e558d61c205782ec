import pytest

from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from tests.cluster.processes import Process
from tests.cluster.stand_in import StandIn


@pytest.fixture(scope="module")
def cluster():
    """Two workers that are threads of the test's process."""
    with open_cluster(ClusterOptions("cpu", 2, dashboard="127.0.0.1:0"), StandIn().plan) as opened:
        yield opened


@pytest.fixture
def start(tmp_path):
    """Starts a command, and ends whatever is left of it after the test."""
    started = []

    def start_process(command, environment=None):
        started.append(Process(command, tmp_path, environment))
        return started[-1]

    yield start_process
    for process in started:
        process.kill()
