"""Bars and features as Arrow tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from orchestrator.api.arguments import observing
from orchestrator.config.loader import load_settings
from orchestrator.data.read import reader
from orchestrator.data.settings import MarketSettings
from orchestrator.features import table
from orchestrator.jobs.settings import MachineSettings


class _FeatureSettings(MarketSettings, MachineSettings):
    pass


def read_bars(data: Any, **options: Any) -> pa.Table:
    """The clean bars that a job would run on. Warnings are in the schema's metadata."""
    bars = reader.read_bars(data, load_settings(MarketSettings, None, options).read_options)
    metadata = {"symbol": bars.symbol, "warnings": "\n".join(bars.warnings)}
    return bars.to_arrow().replace_schema_metadata(metadata)


def feature_table(
    data: Any,
    only: Sequence[str] | None = None,
    *,
    benchmark: Any = None,
    client: Any = None,
    progress: bool = False,
    **options: Any,
) -> pa.Table:
    """`symbol`, `timestamp` and a column for each feature, or for each of `only`.

    `data` is one market, a list of markets, or a mapping from symbols to markets.
    """
    settings = load_settings(_FeatureSettings, None, options)

    def read(source: Any) -> Any:
        return reader.read_bars(source, settings.read_options)

    if isinstance(data, Mapping):
        markets = [replace(read(source), symbol=str(name)) for name, source in data.items()]
    else:
        markets = [read(source) for source in (data if isinstance(data, list | tuple) else [data])]
    names = [only] if isinstance(only, str) else only
    against = None if benchmark is None else read(benchmark)
    with observing(progress) as observer:
        cluster = settings.cluster_options(client)
        return table.feature_table(markets, names, against, cluster, observer.note)
