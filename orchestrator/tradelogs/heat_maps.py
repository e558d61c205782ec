"""Heat maps for a trade-log grid, drawn as those of a template are."""

from typing import Any

import numpy as np

from orchestrator.grids.axes import Axes
from orchestrator.grids.heat_maps import HEAT_MAPS, heat_maps
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.results import FitnessMaps
from orchestrator.tradelogs.backtest import Backtest
from orchestrator.tradelogs.description import describe_value, flat_parameters
from orchestrator.tradelogs.grid import TradeGrid


class _AsTemplate:
    def __init__(self, grid: TradeGrid) -> None:
        self._grid, filters, stages = grid, grid.filter_axes, grid.stage_axes
        in_order = stages + filters if grid.stages_first else filters + stages
        self.axes = Axes({axis.name: list(map(_shown, axis.values)) for axis in in_order})

    def parameters(self, combination: int) -> dict[str, Any]:
        flat = flat_parameters(self._grid.parameters(combination))
        return {name: _shown(value) for name, value in flat.items()}


def write_heat_maps(run: RunFolder, search: Backtest, top: Array, objective: str) -> None:
    def fitness_of(ids: Array) -> Array:
        fitness, valid = np.full(ids.size, np.nan), search.grid.is_valid(ids.ravel())
        fitness[valid] = search.score(ids.ravel()[valid])["fitness_score"]
        return fitness.reshape(ids.shape)

    grid: Any = _AsTemplate(search.grid)
    maps = heat_maps(grid, int(top["id"][0]), search.grid.trades, fitness_of) if len(top) else []
    run.write(HEAT_MAPS, FitnessMaps(score=objective, maps=maps))


def _shown(value: Any) -> Any:
    return describe_value(value) if isinstance(value, list) else value
