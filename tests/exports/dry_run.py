"""The manual's `freqtrade trade --dry-run`, on prices that move through each bar."""

from itertools import pairwise

from tests.exports.engines import manual_commands, run_freqtrade, seconds_of

LOOP = 5  # seconds between two of the bot's looks


def path_of(bars, bar, levels):
    """To the nearer extreme, the other one and the close, with a look either side of each level."""
    opening, high, low = bars.open[bar], bars.high[bar], bars.low[bar]
    extremes = sorted((high, low), key=lambda price: abs(price - opening))
    marks = [level * (1 + way * 1e-7) for level in levels for way in (-1, 1)]
    path = [opening]
    for start, end in pairwise([opening, *extremes, bars.close[bar]]):
        passed = [it for it in marks if min(start, end) < it < max(start, end)]
        path += [*sorted(passed, reverse=bool(end < start)), end]
    return path


def ticks_of(markets, span, trades):
    """Times with each coin's price. A real bot looks often enough to see these trades' prices."""
    first, ticks = next(iter(markets.values())), []
    for bar in span:
        paths = {
            coin: path_of(bars, bar, _prices_in(bar, trades.get(coin, ())))
            for coin, bars in markets.items()
        }
        opening = int(seconds_of(first)[bar])
        ticks += [
            (opening + 1 + LOOP * look, {coin: path[0] for coin, path in paths.items()})
            for look in range(2)
        ]
        ticks += [
            (
                opening + first.interval_seconds / 2 + LOOP * look,
                {coin: path[min(look, len(path) - 1)] for coin, path in paths.items()},
            )
            for look in range(max(map(len, paths.values())))
        ]
    return ticks


def _prices_in(bar, trades):
    ends = ("entry", "exit")
    return {it[f"{end}_price"] for it in trades for end in ends if it[f"{end}_bar"] == bar}


def dry_run(file, markets, *sessions, columns=()):
    """The bot is stopped after each list of ticks. Gives what the last session has."""
    commands = manual_commands(file.stem)
    trading = [
        {"line": commands["trade"], "now": ticks[0][0], "ticks": ticks, "columns": columns}
        for ticks in sessions
    ]
    return run_freqtrade(markets, [{"line": commands["cp"]}, *trading], file.parent)[-1]
