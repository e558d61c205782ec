"""A window's buffers on one device, and the launches that backtest bots on them."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from orchestrator.bots.conditions import Condition
from orchestrator.bots.encoding import Needs
from orchestrator.engine.tape import build_tape, signal_words
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.trading.lanes import LANES, Scratch, sweep_lanes
from orchestrator.kernels.trading.layout import LEDGER, POSITION, Account, Journal, Scoring, Sweep
from orchestrator.kernels.trading.scoring import METRICS
from orchestrator.kernels.trading.sweep import (
    sweep_many_positions,
    sweep_one_position,
    vote_words,
)
from orchestrator.settings.backtest import MAX_COUNT, BacktestSettings

_LEAST_MARGIN = 1e-4  # of the starting balance
_A_HAIR = 1e-12  # of the entry price: far under any tick, and far over rounding
_GROUP = 2048  # bots
_TILE_WORDS = 32
_SORTED_FROM = 2**14  # bots; fewer leave a GPU's warps idle anyway
REHEARSAL_SHARE = 32  # one bar in this many


class Backtester:
    def __init__(
        self,
        window: Window,
        settings: BacktestSettings,
        conditions: Collection[Condition],
        needs: Needs,
        device: Device = CPU,
        trade_through: bool = False,
    ) -> None:
        """With `trade_through`, a target fills only when the price goes past it."""
        self.window, self.needs, self.device = window, needs, device
        tape = build_tape(window, conditions, settings.funding.value, needs.volatility)
        self.sweep = Sweep(
            device.upload(tape),
            _account(settings, trade_through),
            _scoring(settings, window),
            Journal(device.empty(0, POSITION), device.empty((0, window.cycles), np.float64)),
        )
        self._scratch = Scratch(
            np.empty(_GROUP, LEDGER), np.empty((LANES, 2, _TILE_WORDS), np.uint64)
        )

    @property
    def buffer_bytes(self) -> dict[str, int]:
        tape = self.sweep.tape
        return {
            "bars": sum(array.nbytes for array in tape) - tape.signals.nbytes,
            "indicator buffer": self.window.series.nbytes,
            "signal table": tape.signals.nbytes,
        }

    def run(self, bots: Any, **record: Any) -> Any:
        """Metrics for an array of bots, both on the device. `record` takes fields of `Journal`."""
        sweep = self.sweep._replace(journal=self.sweep.journal._replace(**record))
        if self.device.name == "cpu":
            return self.launch(bots, sweep)
        votes = self.vote(bots)
        order = self.busiest_first(bots, votes) if len(bots) >= _SORTED_FROM else None
        return self.launch(bots, sweep, order, votes)

    def vote(self, bots: Any) -> Any:
        """For a GPU: each bot's signals, worked out ahead."""
        table = self.sweep.tape.signals
        words = words_voted_ahead(len(self.window)) if self.needs.one_position else 0
        votes = self.device.empty((len(bots), 2, words), np.uint64)
        self.device.launch(vote_words, len(bots) * words, bots, table, votes)
        return votes

    def launch(self, bots: Any, sweep: Sweep, order: Any = None, votes: Any = None) -> Any:
        """`order` says which bot each thread takes. It and `votes` change speed, never results."""
        device, count = self.device, len(bots)
        results = device.empty(count, METRICS)
        order = device.xp.arange(count, dtype=np.int64) if order is None else order
        if self.needs.one_position and device.name == "cpu":
            sweep_lanes(bots, results, sweep, self._scratch)
        elif self.needs.one_position:
            votes = device.empty((count, 2, 0), np.uint64) if votes is None else votes
            device.launch(sweep_one_position, count, order, bots, results, sweep, votes)
        if self.needs.many_positions:
            device.launch(sweep_many_positions, count, order, bots, results, sweep)
        return results

    def busiest_first(self, bots: Any, votes: Any = None) -> Any:
        """Bots by their trades in a rehearsal on the first bars.

        A GPU's 32 threads in a warp all wait for the busiest, so like should sit with like.
        """
        count = max(1, len(self.window) // REHEARSAL_SHARE)
        ends = self.device.upload(np.array([count - 1], np.int64))
        tape = self.sweep.tape._replace(bars=self.sweep.tape.bars[:count], cycle_ends=ends)
        trades = self.launch(bots, self.sweep._replace(tape=tape), votes=votes)["total_trades"]
        return self.device.xp.argsort(-trades).astype(np.int64)


def words_voted_ahead(bars: int) -> int:
    """None for a long history, whose votes would leave a GPU too little room for bots."""
    return signal_words(bars) if bars <= 2**16 else 0


def _account(settings: BacktestSettings, trade_through: bool) -> Account:
    return Account(
        balance=settings.balance,
        fee=settings.fee.value,
        maker_fee=(settings.maker_fee or settings.fee).value,
        slippage=settings.slippage.value,
        maintenance=settings.maintenance.value,
        ruin_balance=settings.ruin.value * settings.balance,
        least_margin=_LEAST_MARGIN * settings.balance,
        trade_through=_A_HAIR if trade_through else 0.0,
    )


def _scoring(settings: BacktestSettings, window: Window) -> Scoring:
    liquidations = settings.max_liquidations
    return Scoring(
        weights=settings.objective_weights,
        bars_a_year=bars_a_year(window, settings),
        max_drawdown=settings.max_drawdown.value if settings.max_drawdown else math.inf,
        min_trades=settings.min_trades,
        max_liquidations=MAX_COUNT if liquidations is None else liquidations,
        min_profitable_cycles=settings.min_profitable_cycles,
    )
