"""A bot's rules for another platform."""

from dataclasses import replace
from typing import Unpack

from orchestrator.api import keywords
from orchestrator.api.sources import Source, account_of_run, one_bot
from orchestrator.config.loader import load_settings
from orchestrator.config.model import Text
from orchestrator.data.settings import NameList
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.engine.settings import BacktestSettings
from orchestrator.errors import InputError, unknown_name
from orchestrator.files import PathText, user_path, write_text
from orchestrator.runs.outputs import check_outputs


class ExportSettings(BacktestSettings):
    timeframe: Text | None = None
    pairs: NameList = None


def export(
    source: Source,
    to: str,
    out: PathText | None = None,
    *,
    name: str | None = None,
    **settings: Unpack[keywords.Export],
) -> str:
    """The bot as a strategy for "freqtrade" or "pine". `out` gets it too, and names it.

    freqtrade's config is written beside it. The settings, such as `timeframe` and `fee`, are for
    what no run says.
    """
    from orchestrator.exports.freqtrade_config import CONFIG_SUFFIX
    from orchestrator.exports.strategy import Origin
    from orchestrator.exports.targets import TARGETS, origin_in, write_strategy

    if to not in TARGETS:
        raise unknown_name("platform", to, TARGETS)
    sourced, path = one_bot(source, "export"), None if out is None else user_path(out)
    if path is not None:
        check_outputs({"out": path}, [sourced.file], exports=(TARGETS[to].suffix,))
        if to == "freqtrade":
            if path.suffix != ".py":
                raise InputError(f"--out {path} must end in .py, or freqtrade will not find it")
            check_outputs({"out": path.with_suffix(CONFIG_SUFFIX)}, [sourced.file], (".json",))
    run = sourced.run
    own = account_of_run(run, settings, is_continued=True) if run else {}
    checked = load_settings(ExportSettings, None, settings, own)
    if "instruments" in settings:
        raise InputError("a strategy has one set of costs; give them as flags, not --instruments")
    if checked.pairs and to != "freqtrade":
        raise InputError("--pairs is for freqtrade; a Pine strategy trades its chart's market")
    findings, instrument = ["It comes with no verdict."], checked.instrument(None)
    origin = Origin(sourced.name, checked, instrument, findings=findings)
    if run:
        job = run.bot_job("export")
        origin = origin_in(job, run.folder.bot_result, sourced.id, sourced.name)
        instrument = checked.instrument(job.universe.markets[0].bars)
    seconds = parse_timeframe(checked.timeframe).seconds if checked.timeframe else origin.seconds
    origin = replace(origin, settings=checked, instrument=instrument, seconds=seconds)
    name = name or (path.stem if path else "MyStrategy")
    code, config = write_strategy(sourced.bot, replace(origin, pairs=checked.pairs or ()), to, name)
    if path is not None:
        write_text(path, code)
        if config:
            write_text(path.with_suffix(CONFIG_SUFFIX), config)
    return code
