"""What the dashboard shows of a basket's best bot: its combined curve, and each market's trades."""

import numpy as np

from orchestrator.cluster.detail_view import Component, DetailView, Draw, Trace
from orchestrator.data.arrays import Times
from orchestrator.data.bars import Floats
from orchestrator.engine.market_part import replays_by_market
from orchestrator.engine.metrics import Metrics
from orchestrator.engine.replay import Replay
from orchestrator.figures import BOT_FIGURES, figure_in, metric, sentence_case
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.reports.views.trades import trades_table
from orchestrator.statistics.curves import stretch_means, stretch_starts, thin
from orchestrator.statistics.market_shares import ranked_markets, shares_of

# The scheduler holds all markets' curves and trades, so many markets get fewer each.
_MOST_POINTS, _POINTS_IN_ALL = 1000, 100_000
_MOST_TRADES, _TRADES_IN_ALL = 500, 12_000
_MOST_STRETCHES = 200


def detail_view_of(job: BotJob) -> Draw | None:
    """Of the search window alone: a look at the holdout would go unrecorded."""
    if not job.universe.is_basket:
        return None
    return lambda bot_id: _basket_view(bot_id, job.replay(bot_id))


def _basket_view(bot_id: int, replay: Replay) -> DetailView:
    shares, count = shares_of(replay.by_market), len(replay.results)
    points = min(_MOST_POINTS, _POINTS_IN_ALL // count)
    trades = min(_MOST_TRADES, _TRADES_IN_ALL // count)
    parts = {
        symbol: _part(symbol, shares[symbol], own, points, trades)
        for symbol, own in zip(replay.window.symbols, replays_by_market(replay), strict=True)
    }
    returns = replay.equity / replay.settings.balance - 1
    title = f"Bot {bot_id} on all markets: {metric('total_return').text(returns[-1])}"
    gains = sum(share > 0 for share in shares.values())
    places, figures = replay.settings.max_open, _in_words(replay.account)
    remark = (
        f"The curve is the mean of the markets' accounts. {figures}. The fitness above is combined "
        "from the markets' own scores."
    )
    return DetailView(
        bot_id,
        _curve(title, replay.window.time, returns, _MOST_POINTS),
        f"{replay.account_text} {figures}." if places else remark,
        "Market",
        f"Each market's share: {gains:,} of {count:,} gained",
        [parts[symbol] for symbol in ranked_markets(replay.by_market)],
        _places(replay, places) if places else None,
    )


def _places(replay: Replay, places: int) -> tuple[Trace, Trace]:
    steps = len(replay.window)
    count = steps // -(-steps // _MOST_STRETCHES)
    starts = stretch_starts(steps, count)
    times, held = replay.window.time[starts], stretch_means(replay.open_positions, count)
    refused = np.add.reduceat(replay.crowded_by_step, starts)
    return (
        Trace(f"Open positions, of {places:,} places", times, held),
        Trace(f"Signals without a place: {replay.crowded_out:,}", times, refused),
    )


def _in_words(metrics: Metrics) -> str:
    figures = (
        f"{metric(key).name} {metric(key).text(figure_in(metrics, key))}" for key in BOT_FIGURES
    )
    return sentence_case(", ".join(figures))


def _curve(title: str, times: Times, returns: Floats, points: int) -> Trace:
    kept = thin(returns, points)
    return Trace(title, times[kept], returns[kept])


def _part(symbol: str, share: float, replay: Replay, points: int, most: int) -> Component:
    title = f"From {symbol}" if replay.settings.max_open else f"On {symbol} alone"
    returns = replay.equity / replay.settings.balance - 1
    curve = _curve(title, replay.window.bars.time, returns, points)
    if not len(replay.positions):
        return Component(symbol, share, curve, f"No trades on {symbol}.", {})
    table = trades_table(replay, most)
    caption = f"{symbol}: {_in_words(replay.metrics)}. {table.caption}"
    columns = {column.heading: list(map(str, column.cells)) for column in table.columns}
    return Component(symbol, share, curve, caption, columns)
