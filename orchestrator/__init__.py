"""Search for trading strategies on GPUs or CPUs. The names in `__all__` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from orchestrator.errors import InputError, RunError
from orchestrator.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from orchestrator.api.bars import describe_bars, fetch_bars, read_bars
    from orchestrator.api.cloud import Cloud
    from orchestrator.api.examples import write_examples
    from orchestrator.api.exports import export
    from orchestrator.api.features import feature_table, list_features, write_features
    from orchestrator.api.jobs import estimate, grid, run_workload, search
    from orchestrator.api.looks import clear_looks, list_looks
    from orchestrator.api.machines import (
        check_devices,
        make_certificates,
        serve_scheduler,
        serve_workers,
    )
    from orchestrator.api.portfolios import combine
    from orchestrator.api.replays import replay
    from orchestrator.api.retests import retest
    from orchestrator.api.run import Run, list_runs, open_run
    from orchestrator.api.signals import signal
    from orchestrator.engine.replay import BasketReplay, Replay
    from orchestrator.features.custom import register_feature
    from orchestrator.tradelogs.replay import CombinationReplay

__all__ = [
    "BasketReplay",
    "Cloud",
    "CombinationReplay",
    "InputError",
    "Replay",
    "Run",
    "RunError",
    "__version__",
    "check_devices",
    "clear_looks",
    "combine",
    "describe_bars",
    "estimate",
    "export",
    "feature_table",
    "fetch_bars",
    "grid",
    "list_features",
    "list_looks",
    "list_runs",
    "make_certificates",
    "open_run",
    "read_bars",
    "register_feature",
    "replay",
    "retest",
    "run_workload",
    "search",
    "serve_scheduler",
    "serve_workers",
    "signal",
    "write_examples",
    "write_features",
]

# Imported on first use, since every command passes through this file on its way to `--help`.
_MODULES = {
    "api.bars": ("describe_bars", "fetch_bars", "read_bars"),
    "api.cloud": ("Cloud",),
    "api.examples": ("write_examples",),
    "api.exports": ("export",),
    "api.signals": ("signal",),
    "api.features": ("feature_table", "list_features", "write_features"),
    "api.jobs": ("estimate", "grid", "run_workload", "search"),
    "api.looks": ("clear_looks", "list_looks"),
    "api.machines": ("check_devices", "make_certificates", "serve_scheduler", "serve_workers"),
    "api.replays": ("replay",),
    "api.portfolios": ("combine",),
    "api.retests": ("retest",),
    "api.run": ("Run", "list_runs", "open_run"),
    "engine.replay": ("BasketReplay", "Replay"),
    "features.custom": ("register_feature",),
    "tradelogs.replay": ("CombinationReplay",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"orchestrator.{module}"), name)
    raise AttributeError(f"module 'orchestrator' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
