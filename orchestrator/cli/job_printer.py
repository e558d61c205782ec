"""What `submit`, `grid` and `resume` share: progress while a job runs, then its result."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.cli.results import print_result
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.cluster import Cluster
from orchestrator.errors import InputError
from orchestrator.jobs.runner import Runner
from orchestrator.reports.progress_display import watching
from orchestrator.runs.folder import RunFolder
from orchestrator.terminal import print_note


@contextmanager
def printing_runner(
    options: ClusterOptions, as_json: bool, keep_dashboard: bool
) -> Iterator[Runner]:
    """A runner that prints the result as soon as there is one."""
    if keep_dashboard and options.dashboard == "off":
        raise InputError("--keep-dashboard needs a dashboard; drop --dashboard off")

    def show(run: RunFolder, cluster: Cluster | None) -> None:
        print_result(run.result, as_json)
        if keep_dashboard and cluster and cluster.dashboard_link:
            print_note(f"The dashboard stays at {cluster.dashboard_link} until you press Ctrl-C.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()

    with watching() as display:
        yield Runner(options, display, show)
