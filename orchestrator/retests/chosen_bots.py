"""The bots of a retest, with where each came from and how it did there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.bots.table import BotTable
from orchestrator.figures import BOT_FIGURES
from orchestrator.retests.seen_bars import SeenBars
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.migrations import upgrade_retest_sources, upgrade_retested_bots
from orchestrator.runs.results import RowDetails, SourceMetrics

BOTS_FILE, SOURCES_FILE = "bots.parquet", "sources.json"
IS_EARLIER = "source_is_earlier"  # whether the old figures are as an earlier release stored them
OLD_FIGURES = pa.schema(
    {
        f"source_{name}": pa.int64() if name == "total_trades" else pa.float64()
        for name in BOT_FIGURES
    }
)


@dataclass(frozen=True)
class ChosenBots:
    bots: BotTable
    origins: pa.Table  # `source`, OLD_FIGURES (null for a bot file) and IS_EARLIER
    trials: int  # of the searches behind them
    looks: tuple[str, ...] = ()  # the keys of those searches' looks
    seen: tuple[SeenBars, ...] = ()  # by the runs behind them
    is_traced: bool = False  # whether that is all of them: a bot file may come from anywhere

    @classmethod
    def of(
        cls,
        bots: BotTable,
        names: Sequence[str],
        figures: pa.Table | None = None,
        trials: int = 1,
        looks: Sequence[str] = (),
        is_earlier: bool = False,
    ) -> Self:
        old = {
            field.name: pa.nulls(len(names), field.type)
            if figures is None
            else figures[name].cast(field.type)
            for name, field in zip(BOT_FIGURES, OLD_FIGURES, strict=True)
        }
        marks = pa.repeat(is_earlier, len(names))
        origins = pa.table({"source": pa.array(names, pa.string()), **old, IS_EARLIER: marks})
        return cls(bots, origins, trials, tuple(looks))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        searches = {part.looks or place: part.trials for place, part in enumerate(parts)}
        return cls(
            BotTable.joined([part.bots for part in parts]),
            pa.concat_tables([part.origins for part in parts]),
            sum(searches.values()),
            tuple(dict.fromkeys(key for part in parts for key in part.looks)),
            tuple(dict.fromkeys(each for part in parts for each in part.seen)),
            all(part.is_traced for part in parts),
        )

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        try:
            table = pq.ParquetFile(run.path / BOTS_FILE, page_checksum_verification=True).read()
            table = upgrade_retested_bots(table, run.manifest)
            origins = table.select(["source", *OLD_FIGURES.names, IS_EARLIER])
        except (OSError, KeyError, pa.ArrowException) as error:
            raise run.damaged(BOTS_FILE, error) from None

        def with_sources(stored: Any) -> "ChosenBots":
            sources = upgrade_retest_sources(stored)
            seen = tuple(map(SeenBars.model_validate, sources["seen"]))
            history = sources["trials"], tuple(sources["looks"]), seen, sources["is_traced"]
            return cls(bots, origins, *history)

        bots = BotTable.from_arrow(table)
        chosen: Self = run.read(SOURCES_FILE, with_sources)
        return chosen

    def save(self, run: RunFolder) -> None:
        table = self.bots.to_arrow()
        for name in self.origins.column_names:
            table = table.append_column(name, self.origins[name])
        pq.write_table(table, run.path / BOTS_FILE, compression="zstd", write_page_checksum=True)
        sources = {"trials": self.trials, "looks": self.looks, "is_traced": self.is_traced}
        run.write(SOURCES_FILE, sources | {"seen": [each.model_dump() for each in self.seen]})

    def origin(self, bot_id: int) -> RowDetails:
        """What a row says of its source."""
        (row,) = self.origins.slice(bot_id, 1).to_pylist()
        old = cast(SourceMetrics, {name: row[f"source_{name}"] for name in BOT_FIGURES})
        return {
            "source": row["source"],
            "source_metrics": None if row["source_total_trades"] is None else old,
            "source_is_earlier": row[IS_EARLIER],
        }
