"""Chosen rows as one table, with each bot's rules."""

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Integers
from orchestrator.databank.choice import StoredRows
from orchestrator.databank.conditions import OVER_DRAWDOWN, columns_for, figure_of
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.strategy_job import StrategyJob
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.results import Row


def chosen_table(run: RunFolder, job: StrategyJob[Row], ids: Integers) -> pa.Table:
    """The search window's figures alone, so that it spoils no holdout."""
    rows = StoredRows(run)
    table = rows.take(ids, rows.names)
    hashes = table["trades_hash"].to_pylist()
    # As text, because spreadsheets round integers past 2**53.
    texts = pa.array([it if isinstance(it, str) else f"{it:016x}" for it in hashes], pa.string())
    columns = dict(zip(table.column_names, table.columns, strict=True)) | {"trades_hash": texts}
    if isinstance(job, BotJob):
        parts = {name: table[name].to_numpy() for name in columns_for(OVER_DRAWDOWN)}
        ratios = figure_of(OVER_DRAWDOWN, parts)
        bots = job.bot_table(ids)
        columns[OVER_DRAWDOWN] = pa.array(ratios, mask=~np.isfinite(ratios))
        columns |= {"rules": bots.rule_texts(), "bot": bots.files()}
    columns |= job.detail_columns(ids)
    return pa.table({name: _with_nulls(column) for name, column in columns.items()})


def _with_nulls(column: pa.Array) -> pa.Array:
    is_float = pa.types.is_floating(column.type)
    return pa.array(np.asarray(column), from_pandas=True) if is_float else column
