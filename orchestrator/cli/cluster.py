"""`orchestrator cluster`: a scheduler and workers that outlast a job, and their certificates."""

import signal
from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.cli.options import flag, given, section, subcommand
from orchestrator.reports.terminal.streams import print_line

EXAMPLE = """\b
Example:
  orchestrator cluster certificates certs
  orchestrator cluster scheduler --listen 0.0.0.0:8786 --tls certs
  orchestrator cluster workers tls://10.0.0.5:8786 --tls certs
  orchestrator submit --bots 1e9 --scheduler tls://10.0.0.5:8786 --tls certs"""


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
def scheduler(listen: str, **flags: Any) -> None:
    """Start a scheduler, and print its address."""
    _end_cleanly_when_terminated()
    orchestrator.serve_scheduler(listen, on_ready=click.echo, progress=True, **given(flags))


@subcommand("workers", "cluster workers tls://10.0.0.5:8786 --tls certs")
@click.argument("address")
@section(
    "Workers",
    flag("--device NAME", "auto, cpu or cuda.", default="auto", show_default=True),
    flag("--workers N", "How many to start. [default: one a GPU, or else one a core]"),
)
@security_flags
def workers(address: str, **flags: Any) -> None:
    """Start this machine's workers, for the scheduler at ADDRESS."""
    _end_cleanly_when_terminated()
    orchestrator.serve_workers(address, progress=True, **given(flags))


@subcommand("certificates", "cluster certificates certs")
@click.argument("folder", type=click.Path(path_type=Path))
@section("Validity", flag("--days N", "How long they last.", default="365", show_default=True))
def certificates(folder: Path, days: str) -> None:
    """Make the certificates for mutual TLS, in a new FOLDER."""
    authority, *roles, last = orchestrator.make_certificates(folder, days)
    print_line(f"Wrote {authority}, {', '.join(roles)} and {last} in {folder}.")
    print_line(f"Give each machine {authority} and the file of its role, and keep them secret.")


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
