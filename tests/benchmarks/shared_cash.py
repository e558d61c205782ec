"""Dip buyers on a basket in vectorbt, with shared cash, and the same bots in one account.

vectorbt has no cap on open positions, so a callback hands out the places. Its signals are worked
out before the clock starts.
"""

import time
from itertools import product

import numpy as np
import vectorbt
from numba import njit
from vectorbt.portfolio import nb
from vectorbt.portfolio.enums import Direction, TradeStatus

from orchestrator.bots.definition import Bot
from orchestrator.engine.replayer import encoded, replay_each
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.shared_backtester import SharedBacktester
from tests.benchmarks.size import sized

BALANCE, FEE, SLIPPAGE = 10_000.0, 0.0006, 0.0001
PERIODS, ENTRIES, EXITS = sized(
    ((3, 7, 14, 21), range(20, 45, 5), range(50, 75, 5)), ([7], [35], [60])
)


@njit
def give_places(c, buys, sells, by_turnover, places, orders):
    """Exits go first, then the entries that find a place, by turnover."""
    orders[:] = 0
    if c.i > 0:
        for market in range(c.group_len):
            if c.last_position[market] > 0 and sells[c.i - 1, market]:
                orders[market] = -1
            elif c.last_position[market] > 0:
                places -= 1
        ranked = by_turnover[c.i - 1]
        for market in ranked:
            if places and buys[c.i - 1, market] and c.last_position[market] == 0:
                orders[market], places = 1, places - 1
        turn = 0
        for exits in (True, False):
            for market in ranked:
                if (orders[market] < 0) == exits:
                    c.call_seq_now[turn], turn = market, turn + 1
    return (orders,)


@njit
def place_order(c, orders, opens, amount):
    if orders[c.col] == 0:
        return nb.order_nothing_nb()
    price = opens[c.i, c.col]
    if orders[c.col] < 0:
        return nb.close_position_nb(price, fees=FEE, slippage=SLIPPAGE)
    paid = price * (1 + SLIPPAGE)
    return nb.order_nb(
        amount / paid,
        price,
        direction=Direction.LongOnly,
        fees=FEE,
        slippage=SLIPPAGE,
        min_size=1e-4 * BALANCE / paid,
    )


def run_vectorbt(window, bot, places):
    """The CPU seconds that it takes, and its trades."""

    def table(column):
        return np.column_stack([column(member) for member in window.members])

    buys = table(lambda it: bot.rules[0].long.holds(it.series))
    sells = table(lambda it: bot.exit_rules[0].long.holds(it.series))
    by_turnover = np.argsort(-table(lambda it: it.bars.volume * it.bars.close), kind="stable")
    opens, closes = table(lambda it: it.bars.open), table(lambda it: it.bars.close)
    started = time.process_time()
    portfolio = vectorbt.Portfolio.from_order_func(
        closes,
        place_order,
        opens,
        BALANCE * bot.size.value,
        pre_segment_func_nb=give_places,
        pre_segment_args=(buys, sells, by_turnover, places, np.zeros(closes.shape[1], np.int8)),
        group_by=True,
        cash_sharing=True,
        init_cash=BALANCE,
        freq="1h",
    )
    portfolio.sharpe_ratio()
    return time.process_time() - started, portfolio.trades.values


def assert_same_trades(replay, theirs):
    """It leaves the last positions open, so their profit is not compared."""
    ours, is_closed = replay.positions, theirs["status"] == TradeStatus.Closed
    counts = [len(each.positions) for each in replay.results]
    np.testing.assert_array_equal(np.repeat(np.arange(len(counts)), counts), theirs["col"])
    np.testing.assert_array_equal(ours["entry_bar"], theirs["entry_idx"])
    np.testing.assert_array_equal(ours["exit_bar"], theirs["exit_idx"])
    np.testing.assert_allclose(ours["quantity"], theirs["size"], 1e-6)
    np.testing.assert_allclose(ours["pnl"][is_closed], theirs["pnl"][is_closed], 1e-6, 1e-6)


def compare(universe, places):
    """The bots, their trades, and our CPU seconds and vectorbt's."""
    costs = {"fee": f"{FEE:%}", "slippage": f"{SLIPPAGE:%}", "asset_class": "crypto"}
    settings = BacktestSettings.checked(costs | {"max_open": places, "ruin": "0%"})
    stake = {"size": f"{1 / places:%}", "sizing": ["fixed_amount"]}
    bots = [
        Bot.checked(
            {"rules": [{"long": f"rsi_{n} < {low}"}], "exit_rules": [f"rsi_{n} > {high}"]} | stake
        )
        for n, low, high in product(PERIODS, ENTRIES, EXITS)
    ]
    window = universe.searched(settings)
    records, *needs = encoded(bots)
    backtester = SharedBacktester(window, settings, *needs)
    backtester.load_kernels()
    started = time.process_time()
    trades = backtester.run(records)["total_trades"].sum()
    ours, theirs = time.process_time() - started, 0.0
    run_vectorbt(window, bots[0], places)  # so that compiling is not timed
    for replay in replay_each(bots, window, settings):
        seconds, their_trades = run_vectorbt(window, replay.bot, places)
        assert_same_trades(replay, their_trades)
        theirs += seconds
    return len(bots), trades, ours, theirs
