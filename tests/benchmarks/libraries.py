"""Other libraries running our bots. Each function gives seconds in all, and each bot's trades.

Signals and distances are worked out before the clock starts, though the sweep pays for its own.
"""

import numpy as np

from orchestrator.kernels.trading.structures import IN_ATR
from tests.benchmarks.standard import timed

_VECTORBT_BATCH = 25  # bots; smaller and larger batches were no faster


def signals_of(workload, bots):
    """[bot, bar]: +1, -1 or 0 at each close, and 0 where a distance lacks its ATR."""
    no_atr, rows = ~(workload.window.series["atr_14"] > 0), []
    for record in workload.encode(bots):
        long, short = (
            workload.holds[record[side]].sum(axis=0) >= record["min_votes"]
            for side in ("long_rows", "short_rows")
        )
        waiting = no_atr & (IN_ATR in (record["target_unit"], record["stop_unit"]))
        rows.append(np.where(waiting, 0, long.astype(np.int8) - short))
    return np.array(rows)


def run_vectorbt(workload, bots, engine):
    _vectorbt_batch(workload, bots[:2], engine)
    starts = range(0, len(bots), _VECTORBT_BATCH)
    runs = [_vectorbt_batch(workload, bots[at : at + _VECTORBT_BATCH], engine) for at in starts]
    return sum(seconds for seconds, _ in runs), np.concatenate([trades for _, trades in runs])


def _vectorbt_batch(workload, bots, engine):
    import vectorbt

    bars, settings = workload.bars, workload.settings
    instrument = settings.instrument(bars)
    orders = np.pad(signals_of(workload, bots), ((0, 0), (1, 0)))[:, :-1]
    entries = bars.open * (1 + orders * instrument.slippage.value)
    atr_shares = np.concatenate([[np.nan], workload.window.series["atr_14"][:-1]]) / entries

    def by_bar(rows):
        # In any other layout, the Rust engine spends half its time on copies.
        return np.ascontiguousarray(rows.T)

    def rates(field):
        distances = [getattr(bot, field) for bot in bots]
        in_atr = np.array([[distance.unit == "atr"] for distance in distances])
        return by_bar(np.where(in_atr, atr_shares, 1) * [[each.value] for each in distances])

    prices = {
        name: getattr(bars, name)[:, None].copy() for name in ("open", "high", "low", "close")
    }
    arguments = prices | {
        "price": prices["open"],
        "entries": by_bar(orders > 0),
        "short_entries": by_bar(orders < 0),
        "exits": False,
        "short_exits": False,
        "tp_stop": rates("take_profit"),
        "sl_stop": rates("stop_loss"),
        # It has no leverage, which changes no trade's bars.
        "size": np.array([[bot.size.value for bot in bots]]),
        "size_type": "percent",
        "upon_opposite_entry": "ignore",
        "stop_entry_price": "fillprice",
        "stop_exit_price": "stopmarket",
        "init_cash": settings.balance,
        "fees": instrument.fee.value,
        "slippage": instrument.slippage.value,
        "freq": f"{bars.interval_seconds:.0f}s",
    }

    def backtest():
        portfolio = vectorbt.Portfolio.from_signals(**arguments, engine=engine)
        portfolio.total_return(), portfolio.sharpe_ratio(), portfolio.max_drawdown()
        return portfolio.trades.count().to_numpy()

    vectorbt.settings["engine"] = engine
    return timed(backtest)


def run_backtesting(workload, bots):
    from tests.engine.backtesting_peer import run_backtesting_py

    instrument, atr = workload.settings.instrument(workload.bars), workload.window.series["atr_14"]
    costs = (instrument.fee.value, instrument.slippage.value)
    runs = [
        timed(run_backtesting_py, workload.bars, bot, signals.tolist(), atr, *costs)
        for bot, signals in zip(bots, signals_of(workload, bots), strict=True)
    ]
    return sum(seconds for seconds, _ in runs), np.array([found["# Trades"] for _, found in runs])


def reversing(bots):
    """raptorbt's arrays never enter again after a stop, so its bots only leave to reverse."""
    return [bot.replace(take_profit=None, stop_loss=None, exit_on_opposite=True) for bot in bots]


def run_raptorbt(workload, bots):
    """Its backtests trade one side, so a bot takes two."""
    import raptorbt

    bars, settings = workload.bars, workload.settings
    instrument = settings.instrument(bars)
    time = bars.time.astype("datetime64[ns]").astype(np.int64)
    columns = [time, *map(np.array, (bars.open, bars.high, bars.low, bars.close, bars.volume))]
    costs = (instrument.fee.value, instrument.slippage.value)
    config = raptorbt.BacktestConfig(settings.balance, *costs, fill_timing="next_bar_open")

    def trades(entries, exits, side):
        result = raptorbt.run_single_backtest(*columns, entries, exits, side, config=config)
        return result.metrics.total_trades

    def backtest(long, short):
        return trades(long, short, 1) + trades(short, long, -1)

    signals = signals_of(workload, bots)
    longs, shorts = signals > 0, signals < 0
    return timed(lambda: np.array(list(map(backtest, longs, shorts))))
