"""From a bot to a trade: what it holds and orders now, and its rules for another platform."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from orchestrator.api.arguments import Config, observing
from orchestrator.api.sources import Source, account_of_run, market_for, one_bot
from orchestrator.config.loader import load_settings
from orchestrator.config.model import Switch, Text
from orchestrator.data.timeframes import (
    DAY,
    bar_seconds,
    format_span,
    irregular_gap,
    parse_timeframe,
)
from orchestrator.engine.settings import BacktestSettings
from orchestrator.errors import InputError, located, unknown_name
from orchestrator.files import PathText, user_path, write_text
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.runs.outputs import check_outputs
from orchestrator.text import listed

if TYPE_CHECKING:
    from orchestrator.exports.orders import MarketSignal, Signal


class SignalSettings(BotJobSettings):
    closed: Switch = False


def signal(
    source: Source,
    data: Any = None,
    *,
    config: Config = None,
    progress: bool = False,
    **settings: Any,
) -> "Signal":
    """What `orchestrator signal --json` prints; its flags are the settings. It places no orders.

    A run's bot takes that run's costs and timeframe.
    """
    from orchestrator.exports.orders import describe_market
    from orchestrator.exports.recency import finished_bars

    sourced = one_bot(source, "signal")
    if sourced.run is None and data is None and config is None:
        raise InputError("a bot file names no market; add --data FILE")
    if sourced.run is not None and data is not None:
        time = sourced.run.bot_job("signal").universe.bars.time
        if 0 < (step := bar_seconds(time)) < 28 * DAY and not irregular_gap(time, step):
            settings = {"timeframe": _timeframe(step)} | settings
    with observing(progress) as observer:
        terms, universe = market_for(
            [sourced], SignalSettings, data, config, settings, observer, is_continued=True
        )
        markets, warnings = [], list(universe.bars.warnings)
        for market in universe.all_markets:
            finished, doubts = finished_bars(market, terms.closed)
            with located(universe.is_basket and market.bars.symbol):
                markets.append(describe_market(sourced.bot, finished, terms))
            markets[-1]["warnings"] = doubts + markets[-1]["warnings"]
        for warning in warnings + _summed(markets):
            observer.warn(warning)
    return {
        "source": sourced.name,
        "bot": sourced.bot.written(),
        "markets": markets,
        "warnings": warnings,
    }


def _timeframe(seconds: float) -> str:
    span = format_span(seconds)
    return f"{seconds:.0f}s" if " " in span else span


def _summed(markets: list["MarketSignal"]) -> list[str]:
    symbols: dict[str, list[str]] = {}
    for market in markets:
        for warning in market["warnings"]:
            symbols.setdefault(warning, []).append(market["symbol"])
    return [f"{listed(names, 4)}: {warning}" for warning, names in symbols.items()]


class ExportSettings(BacktestSettings):
    timeframe: Text | None = None


def export(
    source: Source,
    to: str,
    out: PathText | None = None,
    *,
    name: str | None = None,
    **settings: Any,
) -> str:
    """The bot as a strategy for "freqtrade" or "pine". `out` gets it too, and names it.

    The settings, such as `timeframe` and `fee`, are for what no run says.
    """
    from orchestrator.exports.strategy import Origin
    from orchestrator.exports.targets import TARGETS, origin_in, write_strategy

    if to not in TARGETS:
        raise unknown_name("platform", to, TARGETS)
    sourced, path = one_bot(source, "export"), None if out is None else user_path(out)
    if path is not None:
        check_outputs({"out": path}, [sourced.file], exports=(TARGETS[to].suffix,))
        if to == "freqtrade" and path.suffix != ".py":
            raise InputError(f"--out {path} must end in .py, or freqtrade will not find it")
    run = sourced.run
    own = account_of_run(run, settings, is_continued=True) if run else {}
    checked = load_settings(ExportSettings, None, settings, own)
    if "instruments" in settings:
        raise InputError("a strategy has one set of costs; give them as flags, not --instruments")
    findings, instrument = ["It comes with no verdict."], checked.instrument(None)
    origin = Origin(sourced.name, checked, instrument, findings=findings)
    if run:
        job = run.bot_job("export")
        origin = origin_in(job, run.folder.bot_result, sourced.id, sourced.name)
        instrument = checked.instrument(job.universe.markets[0].bars)
    seconds = parse_timeframe(checked.timeframe).seconds if checked.timeframe else origin.seconds
    origin = replace(origin, settings=checked, instrument=instrument, seconds=seconds)
    text = write_strategy(sourced.bot, origin, to, name or (path.stem if path else "MyStrategy"))
    if path is not None:
        write_text(path, text)
    return text
