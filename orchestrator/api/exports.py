"""A bot's rules for another platform."""

from dataclasses import replace
from typing import Unpack

from orchestrator.api import keywords
from orchestrator.api.sources import Source, account_of_run, one_bot
from orchestrator.config.loader import load_settings
from orchestrator.config.model import Text
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.engine.settings import BacktestSettings
from orchestrator.errors import InputError, unknown_name
from orchestrator.files import PathText, user_path, write_text
from orchestrator.runs.outputs import check_outputs


class ExportSettings(BacktestSettings):
    timeframe: Text | None = None


def export(
    source: Source,
    to: str,
    out: PathText | None = None,
    *,
    name: str | None = None,
    **settings: Unpack[keywords.Export],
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
