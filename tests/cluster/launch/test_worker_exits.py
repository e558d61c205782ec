"""Processes that die or hang are reported with their real cause."""

import os
import signal
import sys
from dataclasses import dataclass
from importlib.util import find_spec

import pytest

from orchestrator.cluster.launch import child_processes
from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.worker_pool import WorkerPool
from orchestrator.cluster.worker_exits import WorkerExit, describe_exit
from orchestrator.errors import RunError
from tests.cluster.processes import TWO_GPUS
from tests.cluster.stand_in import StandIn, run

DUMP = """Fatal Python error: Aborted

Stack (most recent call first):
  File "sweep.py", line 12 in launch
  File "worker.py", line 3 in run

Extension modules: numpy._core._multiarray_umath (total: 1)
"""
TRACEBACK = 'Traceback:\n  File "a.py", line 1, in f\n    g()\nImportError: no g\n'
THROWN = "terminate called after throwing 'std::bad_alloc'\n  what():  std::bad_alloc\n"


@pytest.mark.skipif(sys.platform != "linux", reason="the signals' names are the system's")
@pytest.mark.parametrize(
    ("code", "output", "cause"),
    [
        (3, "", "ended with exit code 3"),
        (1, TRACEBACK, "ended with exit code 1; its last output: ImportError: no g"),
        (-6, DUMP, "ended on signal 6 (Aborted) in launch (sweep.py:12)"),
        (
            -6,
            "long ago\n" + THROWN + DUMP,
            "ended on signal 6 (Aborted) in launch (sweep.py:12); its last output: "
            "terminate called after throwing 'std::bad_alloc' what():  std::bad_alloc",
        ),
        (
            -9,
            "",
            "was killed, as the system does when memory is short "
            "(if so, use fewer workers or a smaller --batch-size)",
        ),
    ],
)
def test_a_death_is_described(code, output, cause):
    assert describe_exit(code, output) == cause


def test_a_job_tells_each_of_its_own_deaths_once():
    exits, notes = [WorkerExit("0", "ended in an earlier job")], []
    pool = WorkerPool(StandIn().plan, notes.append, exits)
    assert "own output may say why" in pool.explain_losses()
    exits.append(WorkerExit("1", "ended with exit code 3"))
    for _ in range(4):
        pool.update({"address": {"name": "1"}})
        pool.update({})
    assert notes == ["Worker 1 ended with exit code 3"]
    with pytest.raises(RunError, match=r"their buffers; the last one ended with exit code 3$"):
        pool.check_someone_can_work({})


@dataclass
class Crashing(StandIn):
    def evaluate(self, first, count, inputs):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.write(2, b"free(): invalid pointer\n")
        signal.raise_signal(signal.SIGSEGV)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_native_crash_is_not_blamed_on_memory(device, monkeypatch):
    if device == "cuda" and not find_spec("dask_cuda"):
        pytest.skip("needs dask-cuda")
    for name, value in TWO_GPUS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("orchestrator.cluster.scheduling.dispatcher.MOST_LOSSES", 2)
    workload = Crashing(total=100, seconds_per_id=1)
    cause = r"signal 11 .* in evaluate \(.*_exits.py:\d+\); its last output: .*invalid pointer"
    with (
        open_cluster(ClusterOptions(device, 1, dashboard="off"), workload.plan) as cluster,
        pytest.raises(RunError, match=f"2 workers died .* numbers 0 to 99; .*{cause}") as caught,
    ):
        run(cluster, workload)
    assert "memory" not in str(caught.value)


def start_with(code, tmp_path, monkeypatch):
    """A worker's process that runs `code` first."""
    (tmp_path / "sitecustomize.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    return child_processes.Child("worker", {})


def test_a_child_that_never_answers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(child_processes, "ANSWER_SECONDS", 1)
    child = start_with("import time; time.sleep(600)", tmp_path, monkeypatch)
    with pytest.raises(RunError, match="could not start: a process gave no answer in 1 seconds"):
        child.start({})
    child.stop()


SPY = """
import os, stat, sys, threading

def spy(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        is_pipe = stat.S_ISFIFO(os.fstat(0).st_mode)
        print(f"threads {threading.active_count()}, piped {is_pipe}", file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(spy)
"""


def test_nothing_waits_on_standard_input_while_numpy_loads(tmp_path, monkeypatch):
    child = start_with(SPY, tmp_path, monkeypatch)
    with pytest.raises(RunError, match="threads 1, piped False"):
        child.start({})
    child.stop()
