"""What becomes of an earlier release's files when today's must take their place. None is lost."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError, RunError, describe_os_error
from orchestrator.files import move, replacing, write_text
from orchestrator.runs.earlier_figures import release_of
from orchestrator.runs.folder import RunFolder, new_manifest
from orchestrator.runs.inventory import damaged_files
from orchestrator.runs.leaderboard import LEADERBOARD, best_row, write_leaderboard
from orchestrator.runs.looks import LOOKS, RunLooks
from orchestrator.runs.manifest import MANIFEST, Resolved
from orchestrator.runs.migrations import is_outdated, is_outdated_document
from orchestrator.runs.results import RESULT

ASIDE = "earlier"  # within a run that was computed afresh: that run as it was
# What a run of bots held in formats 1 and 2.
_INPUTS = (
    "run.json", "job.toml", "looks.json", "bars.parquet", "benchmark.parquet", "markets",
    "space.json", "grid.json", "bots.parquet", "sources.json",
)  # fmt: skip
_COMPUTED = (
    "result.json", "best.json", "leaderboard.parquet", "summary.json", "heat_maps.json", "results",
    "checkpoints", "parents", "validation.json", "validating", "portfolio.json", "report.html",
)  # fmt: skip
_PARENTS = "parents"
_MOST_NAMED = 3


def is_final(run: RunFolder) -> bool:
    """Whether it has an earlier release's result, which nothing may replace."""
    if not is_outdated(run.manifest) or run.manifest["state"] != "finished":
        return False
    try:
        return "top" in run.read(RESULT)
    except InputError:
        return False


def mend_final(run: RunFolder) -> str | None:
    """Write again what the result itself holds. Gives a warning of whatever else is damaged."""
    damaged, top = damaged_files(run), run.bot_result["top"]
    if mendable := {LEADERBOARD, "best.json"} & {*damaged}:
        with run.locked():
            if LEADERBOARD in mendable:
                write_leaderboard(run.path, top)
            if "best.json" in mendable:
                run.write("best.json", best_row(top)["bot"])
    if not (lost := [name for name in damaged if name not in mendable]):
        return None
    named = ", ".join(lost[:_MOST_NAMED]) + " and more" * (len(lost) > _MOST_NAMED)
    return (
        f"{run.path} has damaged or missing files ({named}) that only an earlier release, "
        f"{release_of(run.manifest)}, could compute again, so its result is left as it "
        "is; restore them from a copy"
    )


def describe_restart(run: RunFolder) -> str:
    return (
        f"{run.path} was begun by an earlier release, {release_of(run.manifest)}, whose "
        "figures do not compare with today's, so it is computed afresh. What that release stored "
        f"is kept in {run.path / ASIDE}."
    )


def restart(run: RunFolder, settings: dict[str, Any], config: str, resolved: Resolved) -> None:
    """Make it a run of today's format with nothing computed. Hold its lock first.

    Each step can be repeated and `run.json` changes last, so a process that is killed in here
    leaves an earlier release's run, on which the next one carries on.
    """
    old = run.manifest
    # Once a result has named bred bots, their parents must stay, or ids would mean other bots.
    has_finished = "files" in old or run.has(RESULT) or run.has(f"{ASIDE}/{RESULT}")
    keeps_parents = has_finished and settings.get("generations", 1) > 1
    for name in old.get("files", ()):
        if name.startswith(_PARENTS) and not run.has(name):
            raise run.damaged(name, "it is missing")
    staying = [_PARENTS] * keeps_parents
    try:
        for path, aside in _places(run, [*_INPUTS, *staying]):
            if not aside.exists():
                with replacing(aside) as scratch:
                    shutil.copyfile(path, scratch)
        for path, aside in _places(run, [n for n in _COMPUTED if n not in staying]):
            move(path, aside)
        if run.has(LOOKS):
            RunLooks(earlier=RunLooks.of(run).earlier).save(run)
        write_text(run.path / "job.toml", config)
        manifest = new_manifest(old["kind"], old["total"], settings, {"markets": old["markets"]})
        if "basket" in old:
            manifest["basket"] = old["basket"]
        manifest["resolved"] = {**resolved, "keeps_parents": keeps_parents}
        manifest["begun_by"] = {
            "version": release_of(old),
            "format_version": old["format_version"],
        }
        run.write(MANIFEST, manifest)
    except OSError as error:
        raise RunError(f"cannot compute {run.path} afresh: {describe_os_error(error)}") from error


def _places(run: RunFolder, names: Iterable[str]) -> Iterator[tuple[Path, Path]]:
    """Each file of these names or in these folders, and where it is set aside."""
    for entry in (run.path / name for name in names):
        for path in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
            if path.is_file():
                aside = run.path / ASIDE / path.relative_to(run.path)
                aside.parent.mkdir(parents=True, exist_ok=True)
                yield path, aside


def set_aside_document(run: RunFolder, name: str) -> Path | None:
    """Before a validation or portfolio is stored. Gives where an earlier release's went, if any."""
    try:
        if not is_outdated_document(run.read(name)):
            return None
    except (InputError, AttributeError):
        return None
    path = run.path / name
    return move(path, path.with_suffix(".earlier.json"))
