"""All that differs in earlier formats, and the steps that bring their files up to today's.

The steps work in memory, as a file is opened, so the rest of the package sees one format and the
folder stays as it was. They take JSON as it was loaded. docs/run-format.md tells users the same.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from orchestrator.config.loader import read_json
from orchestrator.data.bars import Bars
from orchestrator.data.funding import paid_every_8_hours
from orchestrator.errors import InputError
from orchestrator.runs.manifest import MANIFEST, Manifest

FORMAT_VERSION = 3

Document = dict[str, Any]

_OF_BOTS = ("search", "grid", "retest")
_ON_EQUITY = 3  # the first format with returns on equity
_WITH_CLASSES = 3  # the first with asset classes
_FIRST_COSTS = {
    "fee": "0.06%",
    "slippage": "0.01%",
    "maintenance": "0.4%",
    "margin": "isolated",
    **dict.fromkeys(("spread", "swap_long", "swap_short", "interest", "funding"), "0%"),
    **{"commission": 0, "min_commission": 0, "multiplier": 1},
}


def _settings_of_format_1(settings: Document) -> Document:
    """It knew one generator, and so does not name it."""
    return {"generator": 1, **settings} if "bots" in settings else settings


def _settings_of_format_2(settings: Document) -> Document:
    """Every market was traded as a crypto perpetual, with free borrowing and no spread.

    It wrote its defaults out, so a cost that equals one counts as never set. No grid waited
    for its indicators.
    """
    if isinstance(template := settings.get("bot"), dict):
        settings = settings | {"bot": template | {"warm_up_bars": template.get("warm_up_bars", 0)}}
    if "stages" in settings:  # A trade log traded for nothing.
        return {"fee": "0%", **settings}
    if "balance" not in settings or "class_defaults" in settings:
        return settings
    own = {key: it for key, it in settings.items() if (key, it) not in _FIRST_COSTS.items()}
    return {"asset_class": "crypto", **own, "class_defaults": {"crypto": _FIRST_COSTS}}


# By format: what gives its settings, or its `job.toml`, the same meaning in the next format.
_SETTINGS_STEPS: dict[int, Callable[[Document], Document]] = {
    1: _settings_of_format_1,
    2: _settings_of_format_2,
}


def _upgrade_settings(settings: Document, format_version: int) -> Document:
    for version, step in _SETTINGS_STEPS.items():
        if format_version <= version:
            settings = step(settings)
    return settings


def upgrade_manifest(stored: Document) -> Document:
    """Its `format_version` stays that of the folder's files."""
    return {
        "settings_checksum": None,
        **stored,
        "versions": {"orchestrator": "unknown", **stored.get("versions", {})},
        "settings": _upgrade_settings(stored["settings"], stored["format_version"]),
        "markets": list(map(_upgrade_market, stored["markets"])),
    }


def _upgrade_market(market: Document) -> Document:
    """Before format 3, every market was traded as a crypto perpetual."""
    usual: Document = {
        "asset_class": "crypto",
        "asset_class_reason": "as its release took every market",
    }
    return usual | ({"warm_up": 0} if "bars" in market else {}) | market


def upgrade_config(path: Path | None, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """A run's own `job.toml` must go on meaning what it did. Other configs are left alone."""
    if path is None or (config := path.resolve()).name != "job.toml":
        return values
    upgraded = _upgrade_settings(dict(values), 1)
    if upgraded == values or not (beside := config.with_name(MANIFEST)).is_file():
        return values
    try:
        stored = read_json(beside)
    except InputError as error:
        raise InputError(
            f"{error}; it says which release's defaults {config.name} means, so restore it, or "
            "use a copy of the config outside the folder, with the changelog's upgrade steps"
        ) from None
    version = stored.get("format_version") if isinstance(stored, dict) else None
    return _upgrade_settings(dict(values), version) if isinstance(version, int) else values


def upgrade_result(stored: Document) -> Any:
    """Metrics that a release did not measure stay out, since None would mean undefined."""
    if "verdict" not in stored:
        return stored
    verdict = upgrade_verdict(stored["verdict"])
    market, costs = _upgrade_market(stored["market"]), stored["costs"]
    if isinstance(costs, str):
        costs = {"asset_class": "crypto", "reason": market["asset_class_reason"], "text": costs}
    return stored | {"market": market, "costs": costs, "verdict": verdict}


def upgrade_verdict(stored: Document) -> Any:
    """Format 1 judged each run alone, and up to format 2 the only stress was a tick."""
    unstressed = {"p_value_stressed": None, "failed_stress": None}
    stored = {
        "spread": None,
        **stored,
        "finalists": [unstressed | it for it in stored["finalists"]],
    }
    if "looks" in stored:
        return stored
    alone: Document = {"tries": None, "needed_sharpe": None, "searched_on": [], "fresh_share": 1.0}
    finalists = [row | alone | {"p_value_overall": row["p_value"]} for row in stored["finalists"]]
    unseen = {"looks": 0, "looked_at_by": [], "bots_seen": 0, "tick": None}
    return stored | unseen | {"p_value_overall": stored["p_value"], "finalists": finalists}


def upgrade_validation(stored: Document) -> Any:
    def finalist(checks: Document) -> Document:
        others = [{"periods": [], "warnings": [], **each} for each in checks["other_markets"]]
        return checks | {"other_markets": others}

    return {"release": None, **stored, "finalists": list(map(finalist, stored["finalists"]))}


def upgrade_portfolio(stored: Document) -> Any:
    def member(own: Document) -> Document:
        run = None if own["bot_id"] is None else own.get("source", "").rpartition(":")[0]
        return {"source": "", "market": "", "run": run or None, **own}

    members = list(map(member, stored["members"]))
    return {"release": None, "settings": {}, "needs_data": False, **stored, "members": members}


def upgrade_bars(bars: Bars, manifest: Manifest) -> Bars:
    return paid_every_8_hours(bars) if _format_of_inputs(manifest) == 1 else bars


def upgrade_retested_bots(table: pa.Table, manifest: Manifest) -> pa.Table:
    """A retest's `bots.parquet`. Any figures that its bots brought were of their time."""
    if _format_of_inputs(manifest) >= _ON_EQUITY:
        return table
    return table.append_column("source_is_earlier", table["source_total_trades"].is_valid())


def upgrade_retest_sources(stored: Document) -> Any:
    """Format 2 did not say which bars a retest's sources saw."""
    return {"seen": [], "is_traced": False, **stored}


def _format_of_inputs(manifest: Manifest) -> int:
    """They stay as they were, also once a run has been computed afresh."""
    return (manifest.get("begun_by") or manifest)["format_version"]


def knows_asset_classes(manifest: Manifest) -> bool:
    """If not, the `asset_class` in its settings is no choice of the user's."""
    return _format_of_inputs(manifest) >= _WITH_CLASSES


def is_outdated(manifest: Manifest) -> bool:
    """Whether its stored figures mean something else than today's, which no step can mend.

    Formats 1 and 2 measured a bot's returns on its closed balance.
    """
    return manifest["format_version"] < _ON_EQUITY and manifest["kind"] in _OF_BOTS


def is_outdated_document(document: Mapping[str, object]) -> bool:
    """Likewise of a `validation.json` or `portfolio.json`, which any release may have added."""
    return document.get("release") is None
