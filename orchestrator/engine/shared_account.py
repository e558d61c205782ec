"""A bot that trades a basket from one account, with a cap on its open positions."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Floats
from orchestrator.engine.backtester import Backtester
from orchestrator.engine.metrics import MarketMetrics, Metrics
from orchestrator.engine.performance import trade_metrics, with_open_profit
from orchestrator.engine.replay import MarketResult, Replay
from orchestrator.engine.replayer import backtesters_for
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import UniverseWindow
from orchestrator.features.clock import local_days
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading import shared_account as steps
from orchestrator.kernels.trading.structures import AT_ENTRY, LEDGER, POSITION


@dataclass(frozen=True, eq=False)
class SharedAccountReplay(Replay):
    """Each of `markets` has that market's trades, and the metrics that they give by themselves."""

    max_open: int
    crowded_out: int  # signals that found every place taken

    @cached_property
    def balance(self) -> Floats:
        settled = self.window.total(
            np.bincount(each.positions["exit_bar"], each.positions["pnl"], len(each.window)).astype(
                float
            )
            for each in self.results
        )
        return np.maximum(self.settings.balance + np.cumsum(settled), 0.0)

    @cached_property
    def equity(self) -> Floats:
        equity = self.balance.copy()
        for member, _, positions, _ in self.results:
            profit = with_open_profit(np.zeros(len(member)), positions, member.bars.close)
            equity += self.window.held(member, profit, 0.0)
        return equity

    @cached_property
    def account(self) -> Metrics:
        return self.metrics

    @property
    def by_market(self) -> dict[str, MarketMetrics]:
        return {
            symbol: {"metrics": each.metrics, "share": each.metrics["total_return"]}
            for symbol, each in zip(self.window.symbols, self.results, strict=True)
        }

    @property
    def accounts(self) -> int:
        return 1

    @property
    def account_text(self) -> str:
        return (
            f"All markets share one account, with at most {self.max_open:,} open at once. "
            f"That left out {self.crowded_out:,} signals."
        )

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"max_open": self.max_open, "crowded_out": self.crowded_out}


@dataclass
class _Holding:
    market: int
    position: Array  # one record
    frees_at: int  # these two are places among all markets' timestamps
    leaves_at: int
    is_settled: bool = False

    @property
    def moment(self) -> tuple[int, int]:
        return self.leaves_at, int(self.position["phase"][0])


class _SharedMarket:
    def __init__(self, bot: Bot, backtester: Backtester, record: Array, time: Array) -> None:
        window, self.bot = backtester.window, record
        self.market, self.account, bars = (
            backtester.sweep.market,
            backtester.sweep.account,
            window.bars,
        )
        self.rows = np.searchsorted(time, bars.time)
        self.sides = np.zeros(len(bars), np.int8)
        steps.list_signals(self.bot, self.market, self.sides)
        self.turnover = (
            np.zeros(len(bars)) if bars.volume is None else np.nan_to_num(bars.volume * bars.close)
        )
        self.days = local_days(window.series, bot.timezone)[window.first :]
        self.entries_by_day: Counter[int] = Counter()
        self.resting = np.zeros(len(bars), bool)  # the closes that a cooldown silences
        self.closed: list[Array] = []


class _SharedAccount:
    def __init__(self, bot: Bot, markets: list[_SharedMarket], max_open: int) -> None:
        self._bot, self._markets, self._max_open = bot, markets, max_open
        self._held: list[_Holding] = []  # oldest first, with those that left at the latest open
        self.ledger, self.crowded_out = np.zeros(1, LEDGER), 0
        steps.open_account(self.ledger, markets[0].market, markets[0].account)

    def order(self, place: int, signal: int) -> None:
        bot, market = self._bot, self._markets[place]
        ordered_at, entered_at = market.rows[signal : signal + 2].tolist()
        self.settle_until((entered_at, AT_ENTRY))
        # One that a gap takes out at this open still stood when the order was placed.
        staying = [each for each in self._held if not each.is_settled or each.frees_at > ordered_at]
        day = int(market.days[signal + 1])
        if (
            self.ledger["ruined"][0]
            or market.resting[signal]
            or market.entries_by_day[day] == bot.max_entries_a_day
            or sum(each.market == place for each in staying) >= bot.max_positions
        ):
            return
        if len(staying) >= self._max_open:
            self.crowded_out += 1
            return
        position, free = np.zeros(1, POSITION), float(self.ledger["balance"][0])
        position["side"], position["entry_bar"] = market.sides[signal], signal + 1
        for each in self._held:
            if not each.is_settled:
                free -= each.position["margin"][0] + each.position["entry_fee"][0]
        if steps.open_trade(position, market.bot, self.ledger, market.market, market.account, free):
            frees_at, exit_bar = position[["frees_at", "exit_bar"]][0].tolist()
            self._held.append(
                _Holding(place, position, *market.rows[[frees_at, exit_bar]].tolist())
            )
            market.entries_by_day[day] += 1
            if bot.cooldown:
                market.resting[frees_at : exit_bar + bot.cooldown] = True

    def settle_until(self, moment: tuple[int, int]) -> None:
        due = [each for each in self._held if not each.is_settled and each.moment < moment]
        for each in sorted(due, key=lambda each: each.moment):
            market = self._markets[each.market]
            steps.settle_trade(each.position, self.ledger, market.account, False)
            market.closed.append(each.position)
            each.is_settled = True
        self._held = [each for each in self._held if each.leaves_at >= moment[0]]


def replay_shared_account(
    bot: Bot, window: UniverseWindow, settings: BacktestSettings, max_open: int
) -> SharedAccountReplay:
    """Of orders for one open, the market with the most turnover at its signal goes first."""
    # Orders and exits follow the clock, also within one step of the curve.
    stamps = np.unique(np.concatenate([member.bars.time for member in window.members]))
    window = replace(window, is_basket=True)  # Even one market is then shown as a basket's.
    backtesters = backtesters_for([bot], window, settings, trade_through=False)
    markets = [_SharedMarket(bot, *each, stamps) for each in backtesters]
    orders = [
        (int(market.rows[signal + 1]), -float(market.turnover[signal]), place, signal)
        for place, market in enumerate(markets)
        for signal in np.flatnonzero(market.sides).tolist()
    ]
    account = _SharedAccount(bot, markets, max_open)
    for _, _, place, signal in sorted(orders):
        account.order(place, signal)
    account.settle_until((len(stamps), 0))
    results = []
    for member, market in zip(window.members, markets, strict=True):
        positions = np.concatenate([np.zeros(0, POSITION), *market.closed])
        positions["balance"] = np.maximum(settings.balance + np.cumsum(positions["pnl"]), 0.0)
        metrics = _of_trades(positions["pnl"], settings.balance)
        results.append(MarketResult(member, metrics, positions, np.empty(0)))
    crowded_out = account.crowded_out
    unmeasured = cast(Metrics, {})
    replay = SharedAccountReplay(
        bot, window, settings, unmeasured, tuple(results), max_open, crowded_out
    )
    return replace(replay, metrics=_metrics(replay, account.ledger[0]))


def _of_trades(pnl: Floats, balance: float) -> Metrics:
    """Only those that need no curve, since the market has no account of its own."""
    profit = float(pnl.sum())
    return cast(
        Metrics, {"total_return": profit / balance, "total_pnl": profit, **trade_metrics(pnl)}
    )


def _metrics(replay: SharedAccountReplay, ledger: Any) -> Metrics:
    """The ledger knows in which order trades that leave at one moment were settled."""
    return replay.measured() | {
        "max_consecutive_wins": int(ledger["longest_win_streak"]),
        "max_consecutive_losses": int(ledger["longest_loss_streak"]),
        "liquidations": int(ledger["liquidations"]),
        "ruined": bool(ledger["ruined"]),
    }
