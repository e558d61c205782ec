"""What a run's folder says of the markets and settings of a job over bots."""

from typing import Any

from orchestrator.engine.split import SplitUniverse
from orchestrator.engine.universe import Universe
from orchestrator.jobs.settings import BotJobSettings, MachineSettings
from orchestrator.runs.manifest import Description
from orchestrator.runs.stored_universe import BARS_FILE, BENCHMARK_FILE, market_entry, market_files

_OF_THIS_MACHINE = {"out", "looks", *MachineSettings.model_fields}
_OF_THE_USERS_FILES = {"data", "columns", "date_format", "encoding", "stamps", "symbol", "symbols"}
# Stored bars are cut already, and a resampled bar can open before the --start that it obeyed.
_DONE_TO_STORED_BARS = {"start", "end", "adjust"}


def describe_universe(windows: SplitUniverse) -> Description:
    universe = windows.whole
    whole = market_entry(universe) | {"search_bars": windows.search_bars}
    if not universe.is_basket:
        return {"markets": [whole]}
    searched = dict(zip(windows.search.symbols, map(len, windows.search.members), strict=True))
    entries = map(market_entry, universe.all_markets)
    markets = [entry | {"search_bars": searched.get(entry["symbol"], 0)} for entry in entries]
    return {"markets": markets, "basket": whole}


def stored_config(settings: BotJobSettings, universe: Universe) -> dict[str, Any]:
    """It names the folder's own files, which need no hints on how to read them."""
    config: dict[str, Any] = {}
    left_out = _OF_THIS_MACHINE | _OF_THE_USERS_FILES
    if universe.is_basket or settings.data is not None or not universe.bars.synthetic:
        config["data"] = market_files(universe) if universe.is_basket else BARS_FILE
        left_out |= _DONE_TO_STORED_BARS
    config |= {key: value for key, value in settings.written().items() if key not in left_out}
    if settings.warm_up:
        config["start"] = universe.bars.time_at(universe.warm_up).isoformat()
    return config | ({"benchmark": BENCHMARK_FILE} if universe.benchmark else {})
