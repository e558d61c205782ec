"""`orchestrator cluster`: a scheduler and workers that outlast a job, and their certificates."""

import signal
from pathlib import Path

import click

from orchestrator.cli.options import flag, section, subcommand
from orchestrator.errors import InputError
from orchestrator.terminal import plain, print_note
from orchestrator.units import parse_count

EXAMPLE = """\b
Example:
  orchestrator cluster certificates certs
  orchestrator cluster scheduler --listen 0.0.0.0:8786 --tls certs
  orchestrator cluster workers tls://10.0.0.5:8786 --tls certs
  orchestrator submit --bots 1e9 --scheduler tls://10.0.0.5:8786 --tls certs"""

MOST_DAYS = 36_500

security_flags = section(
    "Security",
    flag("--tls FOLDER", "Require mutual TLS, with the certificates in this folder."),
    flag("--insecure", "Listen beyond loopback without TLS: anyone there can run code here."),
)


@subcommand("scheduler", "cluster scheduler", "cluster scheduler --listen 0.0.0.0:8786 --tls certs")
@section(
    "Addresses",
    flag("--listen HOST:PORT", "Where to listen.", default="127.0.0.1:8786", show_default=True),
    flag(
        "--dashboard HOST:PORT", "On loopback, or off.", default="127.0.0.1:8787", show_default=True
    ),
)
@security_flags
def scheduler(listen: str, dashboard: str, tls: str | None, insecure: bool | None) -> None:
    """Start a scheduler, and print its address."""
    from orchestrator.cluster.launch.standing_cluster import serve_scheduler
    from orchestrator.cluster.options import ClusterOptions

    options = ClusterOptions(dashboard=dashboard, tls=tls, insecure=bool(insecure))
    _end_cleanly_when_terminated()
    serve_scheduler(listen, options, click.echo, print_note)


@subcommand("workers", "cluster workers tls://10.0.0.5:8786 --tls certs")
@click.argument("address")
@section(
    "Workers",
    flag("--device NAME", "auto, cpu or cuda.", default="auto", show_default=True),
    flag("--workers N", "How many to start. [default: one a GPU, or else one a core]"),
)
@security_flags
def workers(
    address: str, device: str, workers: str | None, tls: str | None, insecure: bool | None
) -> None:
    """Start this machine's workers, for the scheduler at ADDRESS."""
    from orchestrator.cluster.launch.standing_cluster import serve_workers
    from orchestrator.cluster.options import ClusterOptions

    count = None if workers is None else parse_count(workers)
    options = ClusterOptions(device, count, scheduler=address, tls=tls, insecure=bool(insecure))
    _end_cleanly_when_terminated()
    serve_workers(options, print_note)


@subcommand("certificates", "cluster certificates certs")
@click.argument("folder", type=click.Path(path_type=Path))
@section("Validity", flag("--days N", "How long they last.", default="365", show_default=True))
def certificates(folder: Path, days: str) -> None:
    """Make the certificates for mutual TLS, in a new FOLDER."""
    from orchestrator.cluster.certificates import AUTHORITY, make_certificates

    if not 1 <= parse_count(days) <= MOST_DAYS:
        raise InputError(f"--days must be from 1 to {MOST_DAYS:,}, not {days}")
    make_certificates(folder, parse_count(days))
    click.echo(plain(f"Wrote {AUTHORITY}, scheduler.pem, worker.pem and client.pem in {folder}."))
    click.echo(f"Give each machine {AUTHORITY} and the file of its role, and keep them secret.")


def _end_cleanly_when_terminated() -> None:
    """Service managers stop a program with SIGTERM, which is then no failure."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(0)

    signal.signal(signal.SIGTERM, leave)


command = click.Group(
    "cluster",
    [scheduler, workers, certificates],
    help="Start a lasting scheduler or workers, for jobs on several machines.",
    epilog=EXAMPLE,
)
