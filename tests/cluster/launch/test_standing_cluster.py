"""`orchestrator cluster`: TLS, versions, and machines that are network namespaces."""

import shutil
import signal
import subprocess
import sys

import pytest

from orchestrator.cli.main import run as run_command
from orchestrator.cluster.certificates import make_certificates
from orchestrator.cluster.launch import remote_cluster
from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.messages import DISTRIBUTION, local_versions
from orchestrator.errors import InputError, RunError
from tests.cluster.processes import start_scheduler, start_workers
from tests.cluster.stand_in import StandIn, run, stored_ids


@pytest.fixture
def certificates(tmp_path):
    assert run_command(["cluster", "certificates", str(tmp_path / "certs")]) == 0
    return tmp_path / "certs"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scheduler --listen 0.0.0.0:8786", "needs --tls FOLDER"),
        ("scheduler --dashboard 0.0.0.0:8787 --insecure", "stays on loopback"),
        ("scheduler --listen tls://127.0.0.1:0", "and --tls disagree"),
        ("scheduler --tls missing", "authority.pem is missing"),
        ("workers 192.0.2.1:8786", "needs --tls FOLDER"),
        ("workers 127.0.0.1:1 --workers 0", "--workers must be"),
        ("certificates . --days 0", "--days must be"),
    ],
)
def test_unsafe_or_bad_flags_are_refused(arguments, message, capsys, monkeypatch):
    # Should a guard break, nothing may listen or dial.
    for name in ("Scheduler", "SupervisedWorker", "connect"):
        monkeypatch.setattr(f"orchestrator.cluster.launch.standing_cluster.{name}", None)
    monkeypatch.setattr(signal, "signal", lambda *handler: None)
    assert run_command(["cluster", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_keys_are_private_and_never_overwritten(certificates):
    assert (certificates / "client.pem").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="not an empty folder"):
        make_certificates(certificates, 1)
    (certificates / "client.pem").write_text("cut short")
    with pytest.raises(InputError, match="cannot be used"):
        ClusterOptions(scheduler="127.0.0.1:1", tls=certificates).check()


def attempt(**options):
    with open_cluster(ClusterOptions(**options), StandIn().plan) as cluster:
        run(cluster, StandIn())
        return cluster


@pytest.mark.slow
def test_only_a_member_with_the_same_version_gets_in(start, certificates, tmp_path, monkeypatch):
    scheduler, address = start_scheduler(start, "--tls", certificates)
    workers = start_workers(start, address, "--tls", certificates, "--device", "cpu")
    workers.says("Running on 1 CPU worker")
    assert attempt(scheduler=address, tls=certificates).dashboard_link == scheduler.says(r"http\S+")
    with pytest.raises(InputError, match="needs a worker with a usable GPU"):
        attempt(scheduler=address, tls=certificates, device="cuda")

    with monkeypatch.context() as older:
        older.setitem(local_versions(), DISTRIBUTION, "0.1")
        with pytest.raises(InputError, match=f"scheduler is refused: it has {DISTRIBUTION} .*0.1"):
            attempt(scheduler=address, tls=certificates)
        older.setattr(remote_cluster, "check_scheduler_version", lambda link: None)
        with pytest.raises(InputError, match=r"worker at .* is refused"):
            attempt(scheduler=address, tls=certificates)

    # The stranger trusts our authority, so it is the scheduler that refuses.
    make_certificates(tmp_path / "stranger", 1)
    shutil.copy(certificates / "authority.pem", tmp_path / "stranger")
    monkeypatch.setattr(remote_cluster, "CONNECT_SECONDS", 1)
    with pytest.raises(RunError, match="same certificates"):
        attempt(scheduler=address, tls=tmp_path / "stranger")
    with pytest.raises(RunError, match="whether it needs --tls"):
        attempt(scheduler=address.replace("tls", "tcp"))

    for process in (workers, scheduler):
        process.popen.terminate()
        assert process.finish().leaves_no_process()
        assert "Traceback" not in process.err


def has_namespaces():
    probe = "ip link add name left type veth peer name right && unshare -n true"
    return (
        all(map(shutil.which, ("unshare", "nsenter", "ip")))
        and not subprocess.run(
            ["unshare", "-rn", "sh", "-c", probe], capture_output=True
        ).returncode
    )


class Machine:
    """A network namespace, kept alive by a sleeping process."""

    def __init__(self, start, unshare):
        holder = start([*unshare, "sh", "-c", "ip link set lo up && echo up && exec sleep 900"])
        holder.says("up")
        self.pid = holder.popen.pid
        self.prefix = ["nsenter", "--preserve-credentials", "-U", "-n", "-t", str(self.pid)]

    def ip(self, *commands):
        for command in commands:
            subprocess.run([*self.prefix, "ip", *command.split()], check=True)


CLIENT = """
import sys
from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from tests.cluster.stand_in import StandIn, run

def show(progress):
    print(progress.done, flush=True)

workload = StandIn(sleep_per_id=2e-4)
options = ClusterOptions(workers=2, batch_size=500, scheduler=sys.argv[1], tls="certs")
with open_cluster(options, workload.plan, print) as cluster:
    run(cluster, workload, "run", on_progress=show)
"""


@pytest.mark.slow
def test_a_worker_is_cut_off_mid_run(start, certificates, tmp_path):
    if not has_namespaces():
        pytest.skip("network namespaces are not allowed here")
    hub = Machine(start, ["unshare", "-rn"])
    hub.ip("address add 10.9.0.1/32 dev lo")
    machines = {n: Machine(start, [*hub.prefix, "unshare", "-n"]) for n in (1, 2)}
    for n, machine in machines.items():
        hub.ip(f"link add to{n} type veth peer name wire netns {machine.pid}")
        hub.ip(f"address add 10.9.{n}.1/24 dev to{n}", f"link set to{n} up")
        machine.ip(f"address add 10.9.{n}.2/24 dev wire", "link set wire up")
        machine.ip(f"route add default via 10.9.{n}.1")
    tls = ("--tls", certificates)
    _, address = start_scheduler(start, *tls, listen="10.9.0.1:8786", prefix=hub.prefix)
    workers = [start_workers(start, address, *tls, prefix=m.prefix) for m in machines.values()]
    for worker in workers:
        worker.says("Running on")

    client = start([*hub.prefix, sys.executable, "-c", CLIENT, address])
    client.says(r"\n[1-9]\d{3}\n")
    hub.ip("link set to2 down")
    assert "\n20000\n" not in client.out
    client.finish()
    assert stored_ids(tmp_path / "run") == list(range(20_000))
    assert "ssh -N -L" in client.out
