"""Which of the two kinds of grid a config describes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.config.loader import read_config
from orchestrator.errors import InputError
from orchestrator.jobs.job import Job

_TRADE_LOG_KEYS = {"stages", "filters", "trades"}


def grid_job(
    config: Path | None,
    overrides: Mapping[str, Any],
    values: Mapping[str, Any] | None = None,
    data: Any = None,
    trades: Any = None,
) -> Job:
    """`values` stand in for the config's content; `data` and `trades`, for the files."""
    if values is None:
        values = read_config(config) if config else {}
    keys = {*values, *overrides}
    # Imported on demand, since each kind brings its own kernels.
    if trades is not None or keys & _TRADE_LOG_KEYS:
        if "bot" in keys:
            raise InputError(
                f"{config or 'the grid'} has a [bot] table, which a trade log has no use for; "
                "keep either [bot], or --trades with [filters] and [[stages]]"
            )
        from orchestrator.tradelogs.job import TradeGridJob

        return TradeGridJob.from_config(config, overrides, values, data, trades)
    if "trades_timezone" in keys:
        raise InputError("--trades-timezone needs a trade log; add --trades FILE")
    from orchestrator.grids.job import GridJob

    return GridJob.from_config(config, overrides, values, data)
