"""All that is known of earlier formats. docs/run-format.md tells users the same.

Formats 1 and 2 measured a bot's returns on its closed balance. Their bots and trades are today's,
but the figures that they ranked by cannot be computed again, only read.
"""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict

from orchestrator.config.loader import read_json
from orchestrator.data.bars import Bars
from orchestrator.data.funding import paid_every_8_hours
from orchestrator.errors import InputError

Manifest = Mapping[str, Any]

# What a run of bots held in those formats.
INPUTS = (
    "run.json", "job.toml", "looks.json", "bars.parquet", "benchmark.parquet", "markets",
    "space.json", "grid.json", "bots.parquet", "sources.json",
)  # fmt: skip
COMPUTED = (
    "result.json", "best.json", "leaderboard.parquet", "summary.json", "heat_maps.json", "results",
    "checkpoints", "parents", "validation.json", "validating", "portfolio.json", "report.html",
)  # fmt: skip
ADDED_METRICS = ("sortino_ratio", "cagr", "calmar_ratio", "exposure")
# Beside figures of both kinds.
CAUTION = (
    "an earlier release's, which measured returns on the closed balance, not on equity, so the "
    "Sharpe ratios do not compare with today's"
)

_ON_EQUITY = 3  # the first format with returns on equity
_OF_BOTS = ("search", "grid", "retest")  # The figures of the other kinds have not changed.
_CHANGED = ("sharpe_ratio", "fitness_score")
_CHANGED_IN_A_BASKET = ("win_rate", "avg_win", "avg_loss", "profit_factor")


class EarlierRelease(TypedDict):
    """`earlier_release` in JSON."""

    version: str
    format_version: int
    text: str


def is_outdated(manifest: Manifest) -> bool:
    """Whether its stored figures mean something else than today's."""
    return manifest["format_version"] < _ON_EQUITY and manifest["kind"] in _OF_BOTS


def began_outdated(manifest: Manifest) -> bool:
    """Of a run of bots. Its inputs stay as they were, also once it has been computed afresh."""
    return _first_format(manifest) < _ON_EQUITY


def _first_format(manifest: Manifest) -> int:
    return int(manifest.get("begun_by", manifest)["format_version"])


def release_of(manifest: Manifest) -> str:
    return str(manifest.get("versions", {}).get("orchestrator", "unknown"))


def mark(manifest: Manifest, run: Path) -> EarlierRelease | None:
    if not is_outdated(manifest):
        return None
    text = (
        f"These figures are as an earlier release, {release_of(manifest)}, stored them. It "
        "measured returns on the closed balance, not on equity, so its Sharpe ratios, and the "
        "ranking and verdict that rest on them, do not compare with today's or with buy and hold."
    )
    if "basket" in manifest:
        text += (
            " Its figures are means over the markets, with the worst market's drawdown, where "
            "today's are those of their one curve and of all their trades."
        )
    text += f" The bots and their trades are the same. {way_out(manifest, run)}."
    return EarlierRelease(
        version=release_of(manifest), format_version=manifest["format_version"], text=text
    )


def way_out(manifest: Manifest, run: Path) -> str:
    if manifest["state"] != "finished":
        return f"`orchestrator resume {shlex.quote(str(run))}` computes it afresh"
    retest = f"`orchestrator retest {shlex.quote(str(run))}"
    if manifest["kind"] == "retest":
        return f"{retest} --limit all` gives today's figures"
    command = "grid" if manifest["kind"] == "grid" else "submit"
    again = f"`orchestrator {command} {shlex.quote(str(run / 'job.toml'))}`"
    return f"{retest}` gives today's figures for its leaderboard, and {again} for a whole new run"


def contrast(manifest: Manifest, run: Path) -> str | None:
    """What to say beside figures that are computed now, for bots that the run chose."""
    if not is_outdated(manifest):
        return None
    return (
        f"{run} was ranked by an earlier release, {release_of(manifest)}, which measured returns "
        "on the closed balance. The figures here are today's, on equity, so they differ from the "
        "stored ones"
    )


def require_stored(names: Iterable[str], manifest: Manifest, run: Path) -> None:
    if is_outdated(manifest) and (lacking := sorted({*names} & {*ADDED_METRICS})):
        raise InputError(
            f"{run} is from an earlier release, {release_of(manifest)}, which stored no "
            f"{lacking[0]}; {way_out(manifest, run)}"
        )


def changed_metrics(manifest: Manifest) -> tuple[str, ...]:
    return _CHANGED + _CHANGED_IN_A_BASKET * ("basket" in manifest)


def without_changed(row: Mapping[str, Any], manifest: Manifest) -> dict[str, Any]:
    """Of a row that is computed now, what that release would have given too. The rest is null."""

    def shared(part: Mapping[str, Any], changed: tuple[str, ...]) -> dict[str, Any]:
        kept = {key: value for key, value in part.items() if key != "account"}
        for window in ("metrics", "holdout"):
            if figures := part.get(window):
                stored = {k: v for k, v in figures.items() if k not in ADDED_METRICS}
                kept[window] = stored | dict.fromkeys(k for k in changed if k in figures)
        if "markets" in part:
            kept["markets"] = {k: shared(v, _CHANGED) for k, v in part["markets"].items()}
        if "unseen" in part:
            kept["unseen"] = shared(part["unseen"], changed)
        return kept

    return shared(row, changed_metrics(manifest))


def is_earlier_document(document: Mapping[str, Any]) -> bool:
    """Of a `validation.json` or `portfolio.json`, which a later release may have written."""
    return "release" not in document


def search_settings(manifest: Manifest) -> dict[str, Any]:
    """Format 1 knew one generator, and so does not name it."""
    return {"generator": 1, **manifest["settings"]}


def search_config(path: Path | None, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Nor does its `job.toml`, which must go on giving the same bots."""
    if path is None or "bots" not in values or "generator" in values:
        return values
    config = path.resolve()
    if config.name != "job.toml" or not (beside := config.with_name("run.json")).is_file():
        return values
    try:
        manifest = read_json(beside)
    except InputError as error:
        raise InputError(f"{error}; without it, write generator = 1 in {config}") from None
    is_first = isinstance(manifest, dict) and manifest.get("format_version") == 1
    return {**values, "generator": 1} if is_first else values


def bars_as_read(bars: Bars, manifest: Manifest) -> Bars:
    return paid_every_8_hours(bars) if _first_format(manifest) == 1 else bars
