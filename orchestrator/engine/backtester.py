"""A window's buffers on one device, and the launches that backtest bots on them."""

import math
from typing import Any, Literal

import numpy as np

from orchestrator.bots.encoding import Needs
from orchestrator.bots.numbering import Numbering
from orchestrator.engine.grouping import SAMPLED, Grouping
from orchestrator.engine.schedules import CpuSchedule, GpuSchedule, empty_shelf
from orchestrator.engine.settings import MAX_COUNT, BacktestSettings
from orchestrator.engine.tape import build_tape
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.trading.books import ENTRY_BYTES, book_entries, fill_books
from orchestrator.kernels.trading.scoring import METRICS
from orchestrator.kernels.trading.screen import SCREENED_WEIGHTS, Screen
from orchestrator.kernels.trading.structures import BOT, POSITION, Account, Journal, Scoring, Sweep

FEWEST_FOR_A_BOOK = 128  # bots
_LEAST_MARGIN = 1e-4  # of the starting balance
_A_HAIR = 1e-12  # of the entry price: far under any tick, and far over rounding
_SHELF_BYTES = 2**30
_TRADES_TO_REPAY_AN_ENTRY = 1.0


class Backtester:
    def __init__(
        self,
        window: Window,
        settings: BacktestSettings,
        numbering: Numbering,
        needs: Needs,
        device: Device = CPU,
        trade_through: bool = False,
    ) -> None:
        """With `trade_through`, a target or a limit order fills only when the price passes it."""
        if needs.further and not numbering.goes_further:
            raise LookupError("the bots' further fields were not encoded with this numbering")
        self.window, self.needs, self.device = window, needs, device
        account, funding = _account(settings, trade_through), settings.funding.value
        tape = build_tape(
            window,
            numbering,
            funding,
            needs.volatility,
            account.trade_through,
            settings.funding_interval,
        )
        self.sweep = Sweep(
            device.upload(tape),
            account,
            _scoring(settings, window),
            Journal(device.empty(0, POSITION), device.empty((0, window.cycles), np.float64)),
        )

    @property
    def buffer_bytes(self) -> dict[str, int]:
        *tables, signals, further = self.sweep.tape
        return {
            "bars": sum(array.nbytes for array in (*tables, *further)),
            "indicator buffer": self.window.series.nbytes,
            "signal table": signals.nbytes,
        }

    @property
    def can_screen(self) -> bool:
        """Whether the objective and the constraints read nothing that the screen leaves out."""
        scoring = self.sweep.scoring
        read = {name for name, weight in scoring.weights._asdict().items() if weight}
        limits = scoring.max_drawdown, scoring.max_liquidations, scoring.min_profitable_cycles
        return read <= set(SCREENED_WEIGHTS) and limits == (math.inf, MAX_COUNT, 0)

    def run(
        self,
        bots: Any,
        screen: Screen | None = None,
        books: Literal["if they repay", "always", "never"] = "if they repay",
        **record: Any,
    ) -> Any:
        """Metrics for an array of bots, both on the device. `record` takes fields of `Journal`.

        Books change the time that this takes and nothing else. With `screen`, the bots of a book
        may come back `screened`.
        """
        device, bars = self.device, len(self.window)
        sweep = self.sweep._replace(journal=self.sweep.journal._replace(**record))
        results = device.empty(len(bots), METRICS)
        schedule = (CpuSchedule if device.name == "cpu" else GpuSchedule)(
            bots, results, sweep, device
        )
        grouping, room = Grouping(device, bots, results), books_a_shelf(bars, device.name)
        fewest = 1 if books == "always" else FEWEST_FOR_A_BOOK
        if books != "never" and room and len(bots) >= fewest:
            starts, sizes = grouping.find_groups(fewest)
            if books != "always" and len(starts):
                schedule.trade(sample := grouping.sample(starts, sizes))
                trades = device.download(results["total_trades"][sample]).reshape(-1, SAMPLED)
                repays = sizes * trades.mean(axis=1) >= _TRADES_TO_REPAY_AN_ENTRY * 2 * bars
                starts, sizes = starts[repays], sizes[repays]
            shelf = empty_shelf(device, bars, min(room, len(starts)))
            for leaders, rows, places in grouping.shelve(starts, sizes, room):
                entries = len(leaders) * shelf.entries
                device.launch(fill_books, entries, leaders, bots, sweep.tape, sweep.account, shelf)
                schedule.use_books(rows, places, shelf, screen if self.can_screen else None)
        if len(rows := grouping.direct()):
            schedule.trade(rows)
        if len(rows := grouping.many_positions()):
            schedule.trade_many_positions(rows)
        return results

    def load_kernels(self, with_books: bool, screen: Screen | None) -> None:
        """Compile them for the CPU, or read them from the cache, by running them on no bots."""
        (tape, account, _, _), rows, bots = self.sweep, np.empty(0, np.int64), np.empty(0, BOT)
        results, shelf = np.empty(0, METRICS), empty_shelf(CPU, len(self.window), 0)
        schedule = CpuSchedule(bots, results, self.sweep, CPU)
        Grouping(CPU, bots, results).find_groups(1)
        if self.needs.many_positions:
            schedule.trade_many_positions(rows)
        if with_books:
            CPU.launch(fill_books, 0, rows, bots, tape, account, shelf)
        schedule.use_books(rows, rows, shelf, screen if with_books and self.can_screen else None)


def book_bytes(bars: int) -> int:
    return book_entries(bars) * ENTRY_BYTES


def books_a_shelf(bars: int, device: str) -> int:
    """A CPU takes one at a time, for its cache's sake. The longest histories get none."""
    fitting = _SHELF_BYTES // book_bytes(bars)
    return min(fitting, 1) if device == "cpu" else fitting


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
