"""Leaderboard rows. Each bot is written out, and backtested again from that text on this CPU."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.engine.market import Market
from orchestrator.engine.performance import buy_and_hold
from orchestrator.engine.replayer import replay_bot, replay_each, score_bots
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.split import SplitUniverse
from orchestrator.engine.window import UniverseWindow, bars_a_year

DETAILS = ("account", "markets", "unseen")  # keys that only the rows shown have
_CURVE_POINTS = 80

Row = dict[str, Any]


def scored_rows(
    ids: Sequence[int],
    bots: Sequence[Bot],
    survivals: Sequence[int],
    windows: SplitUniverse,
    holdout: UniverseWindow | None,
    detailed: int,
) -> list[Row]:
    """`survivals` are the bots' generations as parents."""
    detailed *= windows.whole.is_basket  # A lone market's row has all that there is to say.
    searched, held_out = (
        _score(bots, window, windows.settings, detailed) for window in (windows.search, holdout)
    )
    rows = [
        {"bot_id": bot_id, "bot": bot.written(), **_windows(metrics, later, survived)}
        for bot_id, bot, survived, metrics, later in zip(
            ids, bots, survivals, searched.metrics, held_out.metrics, strict=True
        )
    ]
    for place, row in enumerate(rows[:detailed]):
        accounts = searched.accounts[place], held_out.accounts[place]
        row["account"] = _windows(*accounts, survivals[place])
        row["markets"] = _by_market(windows.whole.markets, searched, held_out, place)
    if windows.unseen:
        _add_unseen(rows[:detailed], bots[:detailed], windows.whole.unseen, windows)
    return rows


def _windows(metrics: Row, later: Row | None, survived: int) -> Row:
    return {
        "metrics": metrics | {"generation_survived": survived},
        "holdout": later and later | {"generation_survived": survived},
    }


class _Scores(NamedTuple):
    """Of one window. The first few bots have the details too."""

    metrics: list[Any]
    accounts: list[Any]
    markets: list[Row]


def _score(
    bots: Sequence[Bot], window: UniverseWindow | None, settings: BacktestSettings, detailed: int
) -> _Scores:
    if window is None:
        return _Scores([None] * len(bots), [None] * detailed, [{}] * detailed)
    scores = _Scores([], [], [])
    for replay in replay_each(bots[:detailed], window, settings):
        scores.metrics.append(replay.metrics)
        scores.accounts.append(replay.account)
        scores.markets.append({name: each["metrics"] for name, each in replay.by_market.items()})
    scores.metrics.extend(score_bots(bots[detailed:], window, settings))
    return scores


def _by_market(markets: Sequence[Market], searched: _Scores, held_out: _Scores, place: int) -> Row:
    metrics, later = searched.markets[place], held_out.markets[place]
    symbols = (market.bars.symbol for market in markets)
    return {name: {"metrics": metrics.get(name), "holdout": later.get(name)} for name in symbols}


def _add_unseen(
    rows: list[Row], bots: Sequence[Bot], markets: Sequence[Market], windows: SplitUniverse
) -> None:
    searched, held_out = (
        _score(bots, window, windows.settings, len(bots)) for window in windows.unseen.values()
    )
    for place, row in enumerate(rows):
        row["unseen"] = {
            "metrics": searched.metrics[place],
            "holdout": held_out.metrics[place],
            "account": {"metrics": searched.accounts[place], "holdout": held_out.accounts[place]},
            "markets": _by_market(markets, searched, held_out, place),
        }


def basket_summary(best: Row, windows: SplitUniverse) -> Row:
    """`basket` in a result: how the markets were combined, and the best bot's curve in brief."""
    bot, settings, curves = Bot.checked(best["bot"]), windows.settings, {}
    for name, window in (("search", windows.search), ("holdout", windows.holdout)):
        if window is not None:
            growth = replay_bot(bot, window, settings).equity / settings.balance
            count = max(2, round(_CURVE_POINTS * len(window) / len(windows.whole)))
            curves[name] = growth[np.linspace(0, len(window) - 1, count).astype(int)].tolist()
    return {"combine": settings.combine, "growth": curves}


def holding_the_market(windows: SplitUniverse) -> dict[str, Any]:
    """`buy_and_hold` in a result."""

    def held(window: UniverseWindow | None) -> Any:
        if window is None:
            return None
        return buy_and_hold(window.bars, bars_a_year(window, windows.settings))

    return {"search": held(windows.search), "holdout": held(windows.holdout)}
