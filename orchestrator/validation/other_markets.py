"""`validate --also`: bots on a market that did not choose them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from orchestrator.bots.definition import Bot
from orchestrator.data.asset_classes import AS_GIVEN
from orchestrator.data.read.reader import read_bars
from orchestrator.engine.market import Market
from orchestrator.engine.performance import buy_and_hold
from orchestrator.engine.replayer import score_accounts
from orchestrator.engine.universe import Universe
from orchestrator.engine.window import UniverseWindow, bars_a_year
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.assumptions import other_timeframe
from orchestrator.jobs.backtests.holdout_access import access_by_bots
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.observer import Observer
from orchestrator.runs.look_record import HoldoutAccess
from orchestrator.runs.results import BotRow
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from orchestrator.validation.settings import ValidationSettings
from orchestrator.validation.validation_json import OnOtherMarket, OtherPeriod, figures_of


def read_other(file: str, job: BotJob, settings: ValidationSettings, observer: Observer) -> Market:
    timeframe = settings.timeframe or job.settings.timeframe
    bars = read_bars(file, replace(settings.read_options, timeframe=timeframe))
    market = Market(bars, job.universe.benchmark)
    for warning in (
        *(f"{bars.symbol}: {each}" for each in bars.warnings),
        *_doubts(file, market, job),
    ):
        observer.warn(warning)
    return market


def _doubts(file: str, market: Market, job: BotJob) -> list[str]:
    bars, doubts = market.bars, []
    if bars.interval_seconds != (own := job.universe.bars.interval_seconds):
        doubts.append(other_timeframe(file, bars, own))
    theirs = PriceFingerprint.of(bars.time, bars.close)
    searched = (member.bars for member in job.window().members)
    if any(theirs.matches(PriceFingerprint.of(each.time, each.close)) for each in searched):
        doubts.append(
            f"{file} has the prices that the search itself ran on, so on the search's dates it is "
            "no test"
        )
    return doubts


def on_other_market(
    bots: Sequence[Bot], file: str, market: Market, job: BotJob
) -> list[OnOtherMarket]:
    whole, settings, parts = _whole(market), job.settings, _around_the_search(market, job)
    if market.bars.asset_class_reason == AS_GIVEN:  # for this file, and so over the run's class
        settings = settings.replace(asset_class=market.bars.asset_class)
    doubts, results = _doubts(file, market, job), []

    def period(bot: Bot, name: str, window: UniverseWindow) -> OtherPeriod:
        return OtherPeriod(
            name=name,
            first=window.bars.time_at(0).isoformat(),
            last=window.bars.time_at(-1).isoformat(),
            figures=figures_of(score_accounts([bot], window, settings)[0]),
            buy_and_hold=buy_and_hold(window.bars, bars_a_year(window, settings)),
        )

    for bot in bots:
        figures, error, periods = None, None, []
        try:
            figures = figures_of(score_accounts([bot], whole, settings)[0])
            periods = [period(bot, *part) for part in parts.items()]
        except InputError as refusal:  # One bot may read a column that this market lacks.
            error = str(refusal)
        results.append(
            OnOtherMarket(
                symbol=market.bars.symbol,
                file=file,
                figures=figures,
                error=error,
                buy_and_hold=buy_and_hold(whole.bars, bars_a_year(whole, settings)),
                periods=periods,
                warnings=doubts,
            )
        )
    return results


def _whole(market: Market) -> UniverseWindow:
    return Universe.of(market).traded_from(0)


def _around_the_search(market: Market, job: BotJob) -> dict[str, UniverseWindow]:
    """Related markets move together, so the search's dates flatter a bot on any of them."""
    searched, time = job.window().bars.time, market.bars.time
    first, stop = int(time.searchsorted(searched[0])), int(time.searchsorted(searched[-1], "right"))
    spans = {"before": (0, first), "during": (first, stop), "after": (stop, len(time))}
    if stop - first < 2:
        return {}
    alone = Universe.of(market)
    return {name: alone.until(b).traded_from(a) for name, (a, b) in spans.items() if b - a > 1}


def access_by_others(
    name: str, rows: Sequence[BotRow], markets: Iterable[Market], job: BotJob
) -> list[HoldoutAccess]:
    bots, accesses = [Bot.checked(row["bot"]) for row in rows], []
    for market in markets:
        with suppress(InputError):  # It lacks a column, which has been said.
            accesses.append(access_by_bots(name, bots, (None, _whole(market)), job.settings))
    return accesses
