"""The share of the balance that a new position puts up as margin. docs/bots.md has the formulas."""

import math

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times, trailing_zeros
from orchestrator.kernels.records import at, or_none
from orchestrator.kernels.trading.entries import fill_price
from orchestrator.kernels.trading.structures import (
    AT_LEVEL,
    IN_PERCENT,
    Account,
    BotRecord,
    ExitSearch,
    Extended,
    Ledger,
    MarketArrays,
    Position,
)

# A rule's place is its bit in `Bot.sizing`, which stored runs rely on: only append.
SIZING_RULES = (
    "fixed_percent",
    "fixed_amount",
    "fixed_risk",
    "kelly",
    "half_kelly",
    "quarter_kelly",
    "atr_volatility",
    "stdev_volatility",
    "martingale",
    "anti_martingale",
    "win_streak",
    "loss_streak",
    "equity_curve",
    "drawdown_scaled",
    "progressive",
)
(
    FIXED_PERCENT,
    FIXED_AMOUNT,
    FIXED_RISK,
    KELLY,
    HALF_KELLY,
    QUARTER_KELLY,
    ATR_VOLATILITY,
    STDEV_VOLATILITY,
    MARTINGALE,
    ANTI_MARTINGALE,
    WIN_STREAK,
    LOSS_STREAK,
    EQUITY_CURVE,
    DRAWDOWN_SCALED,
    PROGRESSIVE,
) = range(len(SIZING_RULES))

PLAIN_SIZING = 1 << FIXED_PERCENT
VOLATILITY_SIZING = 1 << ATR_VOLATILITY | 1 << STDEV_VOLATILITY
_KELLY_SAMPLE = 10  # trades
_LEAST_SCALE = 0.1  # of `size`; a bot that stopped trading could never learn that it should resume
_MOST_DOUBLINGS = 60
_SMOOTHING = 2 / 11  # an exponential average over ten trades


@shared
def margin_share(
    position: Position,
    search: ExitSearch,
    bot: BotRecord,
    ledger: Ledger,
    market: MarketArrays,
    account: Account,
) -> float:
    if bot.sizing == PLAIN_SIZING:
        return bot.base_share
    rules, total, count = bot.sizing + 0, 0.0, 0
    while rules:
        rule = trailing_zeros(rules)
        total += min(1.0, _share(rule, position, search, bot, ledger, market, account))
        count += 1
        rules &= rules - 1
    return total if count == 1 else total / count


@shared
def remember_balance(ledger: Ledger) -> None:
    ledger.best_balance = max(ledger.best_balance, ledger.balance)
    ledger.average_balance += times(_SMOOTHING, ledger.balance - ledger.average_balance)


@shared
def _share(
    rule: int,
    position: Position,
    search: ExitSearch,
    bot: BotRecord,
    ledger: Ledger,
    market: MarketArrays,
    account: Account,
) -> float:
    scale, signal = 1.0, position.entry_bar - 1
    if rule == FIXED_AMOUNT:
        scale = account.balance / ledger.balance
    elif rule == FIXED_RISK:
        rate = _stop_rate(position, search, bot, at(market.close, signal), or_none(market.extended))
        lost = times(bot.leverage, rate)  # of the margin, at the stop
        scale = 1.0 / (lost if account.is_cross and lost < math.inf else min(1.0, lost))
    elif KELLY <= rule <= QUARTER_KELLY and ledger.trades >= _KELLY_SAMPLE:
        return max(_kelly(ledger) / (1 << (rule - KELLY)), times(_LEAST_SCALE, bot.base_share))
    elif ATR_VOLATILITY <= rule <= STDEV_VOLATILITY:
        scale = market.inverse_volatility[signal, rule - ATR_VOLATILITY]
    elif rule == MARTINGALE:
        scale = float(1 << min(int(ledger.loss_streak), _MOST_DOUBLINGS))
    elif rule == ANTI_MARTINGALE:
        scale = float(1 << min(int(ledger.win_streak), _MOST_DOUBLINGS))
    elif rule == WIN_STREAK:
        scale = 1.0 + times(0.5, ledger.win_streak)
    elif rule == LOSS_STREAK:
        scale = 1.0 / (1.0 + times(0.5, ledger.loss_streak))
    elif rule == EQUITY_CURVE and ledger.balance < ledger.average_balance:
        scale = 0.5
    elif rule == DRAWDOWN_SCALED:
        scale = max(_LEAST_SCALE, 1.0 - times(2.0, 1.0 - ledger.balance / ledger.best_balance))
    elif rule == PROGRESSIVE:
        scale = ledger.balance / account.balance
    return times(bot.base_share, scale)


@shared
def _stop_rate(
    position: Position, search: ExitSearch, bot: BotRecord, close: float, extended: Extended | None
) -> float:
    """The way to the stop, as a share of the fill that the signal bar's close would give."""
    if bot.stop_unit == IN_PERCENT:
        return bot.stop_loss
    price = fill_price(position, bot, close, extended)
    if extended is not None and bot.stop_unit == AT_LEVEL:
        distance = times(position.side, price - search.stop_reading)
        return distance / price if distance > 0 else math.inf
    return times(bot.stop_loss, search.stop_reading) / price


@shared
def _kelly(ledger: Ledger) -> float:
    """W - (1 - W) / R, which comes to W * (1 - losses / wins) in sums of money."""
    if ledger.wins == 0:
        return 0.0
    return times(ledger.wins / ledger.trades, 1.0 + ledger.lost / ledger.won)
