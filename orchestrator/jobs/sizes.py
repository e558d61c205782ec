"""Memory and disk of a search over bots, worked out without building anything."""

from orchestrator.bots.encoding import Needs
from orchestrator.engine.tape import signal_words
from orchestrator.jobs.market import MOST_FEATURE_BYTES
from orchestrator.kernels.breeding.genomes import GENOME
from orchestrator.kernels.trading.layout import BAR, BOT, EXTREME_LEVELS
from orchestrator.kernels.trading.scoring import METRICS

STORED_ROW_BYTES = 64

# Beside the records: each bot's id and launch order, and the columns that the summary works on.
BYTES_A_BOT = {"bots": BOT.itemsize + GENOME.itemsize + 16, "results": METRICS.itemsize + 64}


def buffer_sizes(
    bars: int, features: int, conditions: int, needs: Needs, funded: bool
) -> dict[str, int]:
    close, bounds, extremes = 8, 8.5, 2 * EXTREME_LEVELS
    a_bar = BAR.itemsize + close + bounds + extremes + 16 * funded + 16 * needs.volatility
    return {
        "bars": round(bars * a_bar),
        "indicator buffer": min(8 * bars * features, max(MOST_FEATURE_BYTES, 8 * bars)),
        "signal table": 8 * signal_words(bars) * (conditions + 1),
    }
