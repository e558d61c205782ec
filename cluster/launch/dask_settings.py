"""How the schedulers and workers that we start are set up. Other people's are left as they are."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from orchestrator.cluster.addresses import ANY_LOCAL_PORT

# Dask's timers wake a hundred times a second, on the cores that the kernels need.
LEAN = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "1s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.http.routes": [],
}

_LOGGERS = ("distributed", "distributed.client", "distributed.gc", "bokeh", "tornado.application")


def scheduler_settings(dashboard: str) -> dict[str, Any]:
    """For a local cluster. Without an address, Dask would listen on every interface."""
    address = ANY_LOCAL_PORT if dashboard == "off" else dashboard
    return {"dashboard_address": address, "scheduler_kwargs": {"dashboard": False}}


@contextmanager
def quiet_logs() -> Iterator[None]:
    """Whatever matters in Dask's logs reaches the user as an error or a note."""
    import distributed  # noqa: F401  Importing it sets the levels.

    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def quiet_start() -> Iterator[None]:
    """Dask warns of a taken port, which is expected, and of versions, which we check ourselves."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
