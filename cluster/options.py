"""Where and how a job runs. None of this changes its result."""

import os
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.cluster.addresses import Address, parse_address
from orchestrator.cluster.certificates import check_certificates
from orchestrator.errors import InputError, unknown_name

DEVICES = ("auto", "cpu", "cuda")
if TYPE_CHECKING:
    from distributed import Client

DEFAULT_DASHBOARD = "127.0.0.1:8787"


@dataclass(frozen=True)
class ClusterOptions:
    device: str = "auto"
    workers: int | None = None  # on an existing cluster, how many to wait for
    batch_size: int | None = None
    scheduler: str | None = None
    dashboard: str = DEFAULT_DASHBOARD  # or "off"
    tls: Path | str | None = None  # a folder of certificates
    insecure: bool = False
    client: "Client | None" = None  # which stays open afterwards

    @property
    def is_local(self) -> bool:
        return self.scheduler is None and self.client is None

    @property
    def dashboard_address(self) -> Address | None:
        if self.dashboard == "off":
            return None
        return parse_address(self.dashboard, "--dashboard", f"{DEFAULT_DASHBOARD}, or off")

    @property
    def scheduler_url(self) -> str:
        address = parse_address(self.scheduler, "--scheduler", "tls://10.0.0.5:8786")
        return address.url(encrypted=self.tls is not None)

    def check(self) -> None:
        """Raise InputError for anything that can be refused before a cluster starts."""
        if self.device not in DEVICES:
            raise unknown_name("device", str(self.device), DEVICES)
        for flag, count in (("--workers", self.workers), ("--batch-size", self.batch_size)):
            if count is not None and not (isinstance(count, Integral) and count >= 1):
                raise InputError(f"{flag} must be a whole number of at least 1, not {count!r}")
        dashboard = self.dashboard_address
        if dashboard and not dashboard.is_loopback and not self.insecure:
            raise InputError(
                f"--dashboard {self.dashboard} would show the search to the network, with no "
                "login; keep it on 127.0.0.1 and tunnel it with ssh -L, or add --insecure"
            )
        if self.tls is not None and self.scheduler is None:
            raise InputError("--tls secures the connection to a --scheduler; give its address too")
        if self.client is not None:
            self._check_client(self.client)
        elif self.scheduler is not None:
            self._check_scheduler()
        else:
            self.check_this_machine()

    def check_this_machine(self) -> None:
        """Whether the workers asked for can start here."""
        most = max(16, 4 * (os.cpu_count() or 1))
        if (self.workers or 0) > most:
            raise InputError(f"--workers {self.workers} is too many here; use at most {most}")
        if self.device != "cuda":
            return
        from orchestrator.cluster.gpus import survey_gpus

        survey = survey_gpus()
        if survey.problem:
            raise InputError(
                f"--device cuda needs a usable GPU, but {survey.problem}. "
                f"{survey.remedy}, or use --device cpu"
            )
        if (self.workers or 0) > len(survey.gpus):
            raise InputError(
                f"--workers {self.workers} needs a GPU each, and this machine has "
                f"{len(survey.gpus)}; ask for fewer"
            )

    def _check_client(self, client: "Client") -> None:
        if self.scheduler is not None:
            raise InputError("give either a Dask client or a scheduler's address, not both")
        if getattr(client, "status", None) != "running" or client.asynchronous:
            raise InputError("client must be an open distributed.Client that is not asynchronous")

    def _check_scheduler(self) -> None:
        url = self.scheduler_url
        if self.tls is not None:
            check_certificates(Path(self.tls), "client")
            if not url.startswith("tls://"):
                raise InputError(f"--tls needs a tls:// address, not {url}")
        elif url.startswith("tls://"):
            raise InputError(f"{url} needs certificates; name their folder with --tls")
