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


def write_heat_maps(run: RunFolder, search: Backtest, top: Array, objective: str) -> None:
    def fitness_of(ids: Array) -> Array:
        fitness, valid = np.full(ids.size, np.nan), search.grid.is_valid(ids.ravel())
        fitness[valid] = search.score(ids.ravel()[valid])["fitness_score"]
        return fitness.reshape(ids.shape)

    grid, maps = search.grid, []
    if len(top):
        best, filters, stages = int(top["id"][0]), grid.filter_axes, grid.stage_axes
        in_order = stages + filters if grid.stages_first else filters + stages
        axes = Axes({axis.name: list(map(_shown, axis.values)) for axis in in_order})
        own = {name: _shown(it) for name, it in flat_parameters(grid.parameters(best)).items()}
        maps = heat_maps(axes, best, own, grid.trades, fitness_of)
    run.write(HEAT_MAPS, FitnessMaps(score=objective, maps=maps))


def _shown(value: Any) -> Any:
    return describe_value(value) if isinstance(value, list) else value
