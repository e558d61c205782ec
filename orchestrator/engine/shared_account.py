"""A bot that trades a basket from one account, with a cap on its open positions."""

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
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading import shared_account as steps
from orchestrator.kernels.trading.cross_margin import MARGIN_ROUNDING
from orchestrator.kernels.trading.structures import AT_ENTRY, LEDGER, POSITION

Moment = tuple[int, int]  # a place among all markets' timestamps, and a phase of that bar


@dataclass(frozen=True, eq=False)
class SharedAccountReplay(Replay):
    """Each of `markets` has that market's trades, and the metrics that they give by themselves."""

    max_open: int

    @cached_property
    def balance(self) -> Floats:
        settled = self.window.total(
            np.bincount(positions["exit_bar"], positions["pnl"], len(member)).astype(float)
            for member, _, positions, *_ in self.results
        )
        balance = self.settings.balance + np.cumsum(settled)
        # Under cross margin, open profit may stand against a balance below 0.
        return np.where(self.is_exposed, balance, np.maximum(balance, 0.0))

    @cached_property
    def equity(self) -> Floats:
        equity = self.balance.copy()
        for member, _, positions, *_ in self.results:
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


class _Market:
    def __init__(self, backtester: Backtester, record: Array, time: Array) -> None:
        bars, self.bot = backtester.window.bars, record
        self.arrays, self.account, _, _ = backtester.sweep
        self.rows = np.searchsorted(time, bars.time)  # places among all markets' timestamps
        self.sides = np.zeros(len(bars), np.int8)
        steps.list_signals(self.bot, self.arrays, self.sides)
        self.turnover = (
            np.zeros(len(bars)) if bars.volume is None else np.nan_to_num(bars.volume * bars.close)
        )
        self.days = np.zeros(1, LEDGER)
        self.in_cooldown = np.zeros(len(bars), bool)  # at each close
        self.closed: list[Array] = []
        self.crowded_out: list[int] = []

    def last_closes(self, rows: Array) -> Floats:
        closes: Floats = self.arrays.close[np.searchsorted(self.rows, rows, "right") - 1]
        return closes


@dataclass(eq=False)
class _Holding:
    market: _Market
    position: Array  # one record

    def __post_init__(self) -> None:
        self.read_exit()

    def read_exit(self) -> None:
        frees_at, exit_bar, phase = self.position[["frees_at", "exit_bar", "phase"]][0].tolist()
        self.frees_at = int(self.market.rows[frees_at])
        self.leaves_at: Moment = int(self.market.rows[exit_bar]), phase

    def liquidate(self, row: int) -> None:
        """A market that has no bar there must wait for its next close."""
        market, bar = self.market, int(np.searchsorted(self.market.rows, row))
        if market.account.is_cross and bar < self.position["exit_bar"][0]:
            steps.liquidate_trade(self.position, bar, market.bot, market.arrays, market.account)
            self.read_exit()

    def excess_equity(self, rows: Array) -> Floats:
        """Its open profit less its maintenance margin, at each row's close."""
        side, quantity, entry = self.position[["side", "quantity", "entry_price"]][0].tolist()
        close, maintenance = self.market.last_closes(rows), self.market.account.maintenance
        excess: Floats = quantity * (side * (close - entry) - maintenance * close)
        return excess


class _SharedAccount:
    def __init__(self, bot: Bot, markets: list[_Market], max_open: int) -> None:
        self._bot, self._max_open = bot, max_open
        self._has_cross_margin = any(market.account.is_cross for market in markets)
        self._open: list[_Holding] = []  # oldest first
        self._just_left: list[_Holding] = []  # at the latest open
        self._untested = 0  # the first row at whose close the margin is yet to be tested
        self.ledger = np.zeros(1, LEDGER)
        steps.open_account(self.ledger, markets[0].arrays, markets[0].account)

    def order(self, market: _Market, signal: int) -> None:
        ordered_at, entered_at = market.rows[signal : signal + 2].tolist()
        self.settle_until((entered_at, AT_ENTRY))
        # One that a gap takes out at this open still stood when the order was placed.
        staying = self._open + [each for each in self._just_left if each.frees_at > ordered_at]
        if (
            self.ledger["ruined"][0]
            or market.in_cooldown[signal]
            or signal < market.days["cursor"][0]
            or sum(each.market is market for each in staying) >= self._bot.max_positions
        ):
            return
        if len(staying) >= self._max_open:
            market.crowded_out.append(signal)
            return
        position, free = np.zeros(1, POSITION), float(self.ledger["balance"][0])
        position["side"], position["entry_bar"] = market.sides[signal], signal + 1
        for each in self._open:
            free -= each.position["margin"][0] + each.position["entry_fee"][0]
        state = self.ledger, market.days
        if steps.open_trade(position, market.bot, *state, market.arrays, market.account, free):
            self._open.append(_Holding(market, position))

    def settle_until(self, moment: Moment) -> None:
        while True:
            due = [each for each in self._open if each.leaves_at < moment]
            first = min(due, key=lambda each: each.leaves_at, default=None)
            if (
                row := self._first_shortfall((first.leaves_at if first else moment)[0])
            ) is not None:
                for each in self._open:
                    each.liquidate(row)
            elif first:
                self._settle(first)
            else:
                break
        self._just_left = [each for each in self._just_left if each.leaves_at[0] >= moment[0]]

    def _first_shortfall(self, stop: int) -> int | None:
        """The first untested row before `stop` whose close breaches the cross margin."""
        rows, self._untested = np.arange(self._untested, stop), max(self._untested, stop)
        if not (len(rows) and any(each.market.account.is_cross for each in self._open)):
            return None
        balance = self.ledger["balance"][0]
        excess = balance + sum(each.excess_equity(rows) for each in self._open)
        if not len(breaches := rows[excess <= MARGIN_ROUNDING * balance]):
            return None
        self._untested = int(breaches[0]) + 1
        return int(breaches[0])

    def _settle(self, holding: _Holding) -> None:
        market, position = holding.market, holding.position
        self._open.remove(holding)
        self._just_left.append(holding)
        may_owe = self._has_cross_margin and bool(self._open)
        steps.settle_trade(position, self.ledger, market.account, may_owe)
        market.closed.append(position)
        if cooldown := self._bot.cooldown:
            market.in_cooldown[position["frees_at"][0] : position["exit_bar"][0] + cooldown] = True


def replay_shared_account(
    bot: Bot, window: UniverseWindow, settings: BacktestSettings, max_open: int
) -> SharedAccountReplay:
    """Of orders for one open, the market with the most turnover at its signal goes first."""
    # Orders and exits follow the clock, also within one step of the curve.
    stamps = np.unique(np.concatenate([member.bars.time for member in window.members]))
    window = replace(window, is_basket=True)  # Even one market is then shown as a basket's.
    backtesters = backtesters_for([bot], window, settings, trade_through=False)
    markets = [_Market(*each, stamps) for each in backtesters]
    orders = [
        (int(market.rows[signal + 1]), -float(market.turnover[signal]), place, signal)
        for place, market in enumerate(markets)
        for signal in np.flatnonzero(market.sides).tolist()
    ]
    account = _SharedAccount(bot, markets, max_open)
    for _, _, place, signal in sorted(orders):
        account.order(markets[place], signal)
    account.settle_until((len(stamps), 0))
    results = []
    for member, market in zip(window.members, markets, strict=True):
        positions = np.concatenate([np.zeros(0, POSITION), *market.closed])
        positions["balance"] = np.maximum(settings.balance + np.cumsum(positions["pnl"]), 0.0)
        metrics = _of_trades(positions["pnl"], settings.balance)
        crowded_out = np.array(market.crowded_out, np.int64)
        results.append(MarketResult(member, metrics, positions, np.empty(0), crowded_out))
    unmeasured = cast(Metrics, {})
    replay = SharedAccountReplay(bot, window, settings, unmeasured, tuple(results), max_open)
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
