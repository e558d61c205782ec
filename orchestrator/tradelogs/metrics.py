"""The figures of combinations, as JSON values and as table rows."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Integers, arrow_column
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

STORED_ROW_BYTES = 40


@dataclass(frozen=True)
class CombinationMetrics:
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

    def row(self, row: int) -> dict[str, Any]:
        values = {name: column[row].item() for name, column in self.columns.items()}
        # As text, because many JSON readers round integers past 2**53.
        values["trades_hash"] = f"{values['trades_hash']:016x}"
        return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in values.items()}

    def table(self, ids: Integers) -> pa.Table:
        stored = {"f": np.float32, "i": np.int32, "u": np.uint64}
        columns = {
            name: arrow_column(values.astype(stored[values.dtype.kind]))
            for name, values in self.columns.items()
        }
        return pa.table({"bot_id": arrow_column(ids), **columns})
