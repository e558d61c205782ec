"""What the record of looks is told of bots whose figures are shown."""

from collections.abc import Iterable, Sequence

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Bars
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.split import SplitUniverse
from orchestrator.engine.window import UniverseWindow
from orchestrator.runs.look_record import HoldoutAccess
from orchestrator.statistics.bot_verdict import binned_returns
from orchestrator.statistics.looks import Look, digest, spans_of
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from orchestrator.statistics.verdict import FINALISTS

_MOST_LEADERS, _MOST_LEADER_REPLAYS = 100, 2000


def fingerprints_of(markets: Iterable[Bars]) -> list[PriceFingerprint]:
    """The demo market is there to be tried again and again, so it is never remembered."""
    real = [bars for bars in markets if not bars.synthetic]
    return [PriceFingerprint.of(bars.time, bars.close, len(real)) for bars in real]


def access_by_bots(
    name: str,
    bots: Sequence[Bot],
    windows: tuple[UniverseWindow | None, UniverseWindow | None],
    settings: BacktestSettings,
    *,
    runners_up: Sequence[Bot] = (),
    trials: int = 1,
    recipe: str = "",
    is_judged: bool = False,
) -> HoldoutAccess:
    """`bots` were chosen on the first window, and shown on the second. Either may be missing."""
    chosen_on, shown_on = windows
    widest = shown_on or chosen_on
    assert widest is not None
    leaders = min(_MOST_LEADERS, max(FINALISTS, _MOST_LEADER_REPLAYS // len(widest.members)))
    searched = binned_returns(bots[:leaders], chosen_on, settings) if chosen_on else None
    shown = binned_returns(bots, shown_on, settings) if shown_on else None
    tested = bots[:FINALISTS] if is_judged else bots
    look = Look(
        key=digest([[bot.written() for bot in tested], is_judged, spans_of(searched, shown)]),
        name=name,
        markets=widest.bars.symbol,
        recipe=recipe,
        trials=trials,
        finalists=len(tested) * (is_judged and shown is not None),
        rules=[digest(bot.written()["rules"]) for bot in (*bots, *runners_up) if searched],
        searched=searched,
        shown=shown,
    )
    markets = {
        member.bars.symbol: member.series.bars
        for window in filter(None, windows)
        for member in window.members
    }
    return HoldoutAccess(look=look, prices=fingerprints_of(markets.values()))


def accesses_by_leaders(
    name: str, bots: Sequence[Bot], shown: int, windows: SplitUniverse, trials: int, recipe: str
) -> list[HoldoutAccess]:
    """Of a run's best bots: first the one to judge, then any on markets kept from the search."""
    count, settings = max(FINALISTS, shown), windows.settings
    own = access_by_bots(
        name,
        bots[:count],
        (windows.search, windows.holdout),
        settings,
        runners_up=bots[count:],
        trials=trials,
        recipe=recipe,
        is_judged=True,
    )
    unseen = filter(None, windows.unseen.values())
    return [own, *(access_by_bots(name, bots[:shown], (None, each), settings) for each in unseen)]
