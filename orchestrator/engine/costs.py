"""An instrument's costs as the kernels read them, and what each kind took of recorded trades."""

import numpy as np

from orchestrator.bots.definition import MAX_LEVERAGE, Bot
from orchestrator.data.bars import YEAR, Bars, Floats
from orchestrator.data.funding import FUNDING_COLUMN, schedule
from orchestrator.engine.instrument import Instrument
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import LIQUIDATION, TARGET, Account, MarketArrays

COSTS = ("fee", "spread", "commission", "slippage", "funding", "swap", "interest")

_LEAST_MARGIN = 1e-4  # of the starting balance
_TRADE_THROUGH = 1e-12  # of the entry price: far under any tick, and far over rounding
_SECONDS_A_YEAR = float(YEAR / np.timedelta64(1, "s"))


def account_of(settings: BacktestSettings, instrument: Instrument, trade_through: bool) -> Account:
    return Account(
        balance=settings.balance,
        fee=instrument.fill_rate,
        maker_fee=instrument.maker_fee.value + instrument.spread_rate / 2,
        slippage=instrument.slippage.value,
        commission=instrument.commission / instrument.multiplier,
        min_commission=float(instrument.min_commission),
        lot=(instrument.lot_size or 0.0) * instrument.multiplier,
        interest=instrument.interest.value / _SECONDS_A_YEAR,
        is_cross=instrument.margin == "cross",
        maintenance=instrument.maintenance.value,
        ruin_balance=settings.ruin.value * settings.balance,
        least_margin=_LEAST_MARGIN * settings.balance,
        trade_through=_TRADE_THROUGH if trade_through else 0.0,
    )


def depends_on_balance(account: Account, market: MarketArrays) -> bool:
    """Whether two bots of one plan can put different shares of their balances into one trade."""
    if account.lot or account.min_commission:
        return True
    if not (a_unit := account.commission + market.half_spreads.max(initial=0.0)):
        return False
    # Costs for each unit cut a margin more where the price is low. A bot that is not yet ruined
    # may then have an order dropped as too small, and still be able to place a later one.
    lowest_entry = market.bars["low"].min() * (1 - account.slippage)
    least_share = 1 / (1 + MAX_LEVERAGE * (account.fee + a_unit / lowest_entry))
    return bool(least_share * account.ruin_balance < 2 * account.least_margin)


def cost_bytes(instrument: Instrument, bars: Bars) -> int:
    """For each bar, of the two tables below."""
    rates = instrument.funding, instrument.swap_long, instrument.swap_short
    has_funding = FUNDING_COLUMN in bars.extras or any(rate.number for rate in rates)
    return 32 * has_funding + 8 * bool(instrument.spread_points(bars).any())


def half_spread_table(window: Window, instrument: Instrument) -> Floats:
    spreads = instrument.spread_points(window.series.bars)[window.first :]
    return spreads / 2 if spreads.any() else np.empty(0)


def funding_table(window: Window, instrument: Instrument) -> Array:
    funding, swaps = _funding(window, instrument), (instrument.swap_long, instrument.swap_short)
    if not (funding.any() or any(swap.number for swap in swaps)):
        return np.empty((0, 2, 2))
    held = _price_years(window.bars)
    sides = funding + swaps[0].value * held, funding - swaps[1].value * held
    return np.stack([_running_sum(each) for each in sides], axis=1)


def _funding(window: Window, instrument: Instrument) -> Floats:
    """What a long unit pays on reaching each bar."""
    bars = window.bars
    rates = np.nan_to_num(bars.extras.get(FUNDING_COLUMN, instrument.funding.value))
    if not np.any(rates):
        return np.zeros(len(bars))
    due = schedule(window.series.bars, instrument.funding_interval)[1][window.first :]
    paid: Floats = due * rates * bars.open
    return paid


def _price_years(bars: Bars) -> Floats:
    """Likewise for a swap of 100% a year."""
    paid: Floats = np.diff(bars.time, prepend=bars.time[:1]) / YEAR * bars.open
    return paid


def _running_sum(values: Floats) -> Array:
    """[bar, 2]: the sum and its rounding error, so that small terms survive large earlier ones."""
    sums = np.cumsum(values)
    before = np.concatenate([[0.0], sums[:-1]])
    added = sums - before
    return np.column_stack([sums, np.cumsum((before - (sums - added)) + (values - added))])


def trade_costs(
    positions: Array, bot: Bot, window: Window, settings: BacktestSettings
) -> dict[str, Floats]:
    """The money that each of COSTS took of each position; negative where it was earned.

    The first three add up to the position's fees, and the last three to its funding. Slippage is
    part of its prices.
    """
    bars, instrument = window.bars, settings.instrument(window.series.bars)
    side, quantity, reason = positions["side"], positions["quantity"], positions["reason"]
    first, last = positions["entry_bar"], positions["exit_bar"]
    # The loss of an isolated margin stands for all that is due at the exit.
    pays_exit = (reason != LIQUIDATION) | (instrument.margin == "cross")
    entry_value = quantity * positions["entry_price"]
    exit_value = quantity * positions["exit_price"] * pays_exit
    fee, slippage = instrument.fee.value, instrument.slippage.value
    half_spreads = positions["entry_spread"] + positions["exit_spread"] * pays_exit
    commission = instrument.commission * quantity / instrument.multiplier
    entry_slips = bot.entry is None or bot.entry.order != "limit"
    unslipped = entry_value / (1 + side * slippage) * entry_slips
    unslipped += exit_value / (1 - side * slippage) * (reason != TARGET)
    swap = np.where(side > 0, instrument.swap_long.value, instrument.swap_short.value)
    borrowed = entry_value * (1 - 1 / bot.leverage) * (side > 0) * pays_exit

    def while_held(paid: Floats) -> Floats:
        sums = _running_sum(paid)
        total: Floats = quantity * pays_exit * (sums[last] - sums[first]).sum(axis=1)
        return total

    costs = (
        fee * entry_value
        + np.where(reason == TARGET, instrument.maker_fee.value, fee) * exit_value,
        instrument.spread_rate / 2 * (entry_value + exit_value) + quantity * half_spreads,
        np.maximum(commission, instrument.min_commission) * (1 + pays_exit),
        slippage * unslipped,
        side * while_held(_funding(window, instrument)),
        swap * while_held(_price_years(bars)),
        instrument.interest.value * borrowed * ((bars.time[last] - bars.time[first]) / YEAR),
    )
    # Adding 0 turns a short's -0.0 into 0.0.
    return {kind: money + 0.0 for kind, money in zip(COSTS, costs, strict=True)}
