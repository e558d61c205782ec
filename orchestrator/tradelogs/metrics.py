"""The figures of combinations, as JSON values and as table rows."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Integers, arrow_column
from orchestrator.engine.metrics import json_figures
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array
from orchestrator.kernels.tradelogs.scoring import (
    FIGURES,
    FITNESS,
    STOPS,
    TARGETS,
    WINS,
    TradeScoring,
    work_out_figures,
)
from orchestrator.runs.results import CombinationMetrics

STORED_ROW_BYTES = 40


@dataclass(frozen=True)
class MetricColumns:
    columns: dict[str, Array]

    @classmethod
    def of(cls, trades: Integers, sums: Integers, keys: Array, scoring: TradeScoring) -> Self:
        """`sums` is [row, channel]."""
        figures = np.empty((len(trades), FITNESS + 1))
        CPU.launch(work_out_figures, len(trades), trades, sums, scoring, figures)
        figures[np.isinf(figures)] = np.nan
        counts = {
            "total_trades": trades,
            "winning_trades": sums[:, WINS],
            "losing_trades": trades - sums[:, WINS],
            "targets": sums[:, TARGETS],
            "stops": sums[:, STOPS],
            "neither": trades - sums[:, TARGETS] - sums[:, STOPS],
        }
        named = {name: figures[:, place] for place, name in enumerate(FIGURES)}
        return cls({"fitness_score": figures[:, FITNESS], **named, **counts, "trades_hash": keys})

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def row(self, row: int) -> CombinationMetrics:
        values = {name: column[row].item() for name, column in self.columns.items()}
        return cast(CombinationMetrics, json_figures(values))

    def table(self, ids: Integers) -> pa.Table:
        stored = {"f": np.float32, "i": np.int32, "u": np.uint64}
        columns = {
            name: arrow_column(values.astype(stored[values.dtype.kind]))
            for name, values in self.columns.items()
        }
        return pa.table({"bot_id": arrow_column(ids), **columns})
