"""Search for trading strategies on GPUs or CPUs. The names in `__all__` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from orchestrator.errors import InputError, RunError
from orchestrator.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from orchestrator.api.jobs import grid, replay, run_workload, search
    from orchestrator.api.markets import feature_table, read_bars
    from orchestrator.api.run import Run, open_run
    from orchestrator.engine.replay import Replay
    from orchestrator.features.custom import register_feature
    from orchestrator.tradelogs.replay import CombinationReplay

__all__ = [
    "CombinationReplay",
    "InputError",
    "Replay",
    "Run",
    "RunError",
    "__version__",
    "feature_table",
    "grid",
    "open_run",
    "read_bars",
    "register_feature",
    "replay",
    "run_workload",
    "search",
]

# Imported on first use, since every command passes through this file on its way to `--help`.
_MODULES = {
    "api.markets": ("feature_table", "read_bars"),
    "api.run": ("Run", "open_run"),
    "api.searching": ("grid", "replay", "run_workload", "search"),
    "engine.replay": ("Replay",),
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
