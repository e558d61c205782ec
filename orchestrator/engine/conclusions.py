"""What a bot read and concluded at each close of a replay."""

import numpy as np

from orchestrator.bots.definition import Bot, in_zone
from orchestrator.bots.expressions.tree import Constant, TimeOfDay
from orchestrator.bots.sides import SIDE_NAMES, Rule, sides_of
from orchestrator.engine.replay import Replay
from orchestrator.features.series import Series
from orchestrator.kernels.records import Array
from orchestrator.text import listed


def explain_no_trade(replay: Replay) -> str:
    """The first step at which a bot without trades comes to nothing."""
    if (warm_up := replay.bot.warm_up_bars) >= len(replay.window.only.series):
        return (
            f"It gives no signal in a market's first {warm_up:,} bars (warm_up_bars), and there "
            "are no more; give more bars, or --warm-up for those before --start."
        )
    columns = conclusions(replay)
    signals = np.count_nonzero(columns["signal"] != "none")
    passed = np.count_nonzero(columns.get("filtered_signal", columns["signal"]) != "none")
    if passed and replay.settings.instrument(replay.window.only.bars).lot_size:
        return (
            f"It signalled at {passed:,} of the closes, but each order lapsed or was dropped: see "
            "that its size comes to one lot, and that its levels lie on their own sides."
        )
    if passed:
        return (
            f"It signalled at {passed:,} of the closes, but each order lapsed or was dropped: see "
            "that its levels exist, and that its stop and target lie on their own sides."
        )
    if signals:
        cause = (
            f"It signalled at {signals:,} of the closes, but a filter or exit rule stopped each."
        )
    else:
        cause = "It never signalled."
    never = [
        name
        for name, holds in columns.items()
        if name.startswith(("rule", "filter ")) and not holds.any()
    ]
    return cause + f" Never true on these bars: {'; '.join(never)}." * bool(never)


def cold_features(replay: Replay) -> str | None:
    """A warning, if the bot reads a feature that has no value anywhere in the window."""
    series, first = replay.window.only.series, replay.window.first
    inputs = inputs_of(replay.bot, series).items()
    if not (cold := [n for n, v in inputs if n in series.registry and np.isnan(v[first:]).all()]):
        return None
    return (
        f"{listed(cold)} never warm{'s' * (len(cold) == 1)} up in these {len(series.bars):,} bars, "
        "so no condition on it holds; give more bars, or --warm-up for those before --start"
    )


def inputs_of(bot: Bot, series: Series) -> dict[str, Array]:
    """The columns and features, and then the sides that are worked out from them."""
    sides = list(dict.fromkeys(side for each in bot.conditions for side in each.expressions))
    names = [name for each in (*sides, *bot.levels) for name in each.inputs(series)]
    return {name: series[name] for name in names} | {
        str(each.side): each.values(series)
        for each in sides
        if not isinstance(each.tree(series), Constant | TimeOfDay)
    }


def conclusions(replay: Replay) -> dict[str, Array]:
    window, bot = replay.window.only, replay.bot
    columns: dict[str, Array] = {}

    def counted(kind: str, rules: tuple[Rule, ...], wanted: bool) -> list[Array]:
        """For each side, how many of its conditions have this truth. Each gets its column."""
        counts = {side: np.zeros(len(window), np.int8) for side in SIDE_NAMES}
        for number, rule in enumerate(in_zone(rules, bot.timezone), 1):
            for side, condition in sides_of(rule).items():
                holds = condition.holds(window.series)[window.first :]
                columns[f"{kind} {number} {side}: {condition}"] = holds.view(np.int8)
                counts[side] += holds == wanted
        return list(counts.values())

    columns["long_votes"], columns["short_votes"] = votes = counted("rule", bot.rules, True)
    signals = np.array(votes) >= bot.min_votes
    signals[:, : max(0, bot.warm_up_bars - window.first)] = False
    if bot.entry is None:
        signals &= ~signals[::-1]
    columns["signal"] = _sides_named(signals)
    if bot.filters or bot.exit_rules:
        failed = np.array(counted("filter", bot.filters, False))
        leaving = np.array(counted("exit rule", bot.exit_rules, True))
        columns["filtered_signal"] = _sides_named(signals & (failed == 0) & (leaving == 0))
    return columns


def _sides_named(flags: Array) -> Array:
    long, short = flags
    return np.select([long & short, long, short], ["both", "long", "short"], "none")
