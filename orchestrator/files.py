"""Paths as users write them, and writing so that a crash never leaves half a file."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TypeVar

PathText = str | PathLike[str]
Outcome = TypeVar("Outcome")

_PATIENCE = 30.0  # seconds; a virus scanner or a backup can hold a large file that long
_GLANCE = 2.0  # seconds; enough for them to pass over a small one
_SHARING_VIOLATION = 32


def user_path(written: str | os.PathLike[str]) -> Path:
    """With `~` expanded, as configs, notebooks and `--flag=~/x` get no help from a shell."""
    return Path(os.path.expanduser(written))  # noqa: PTH111 (Path's raises for an unknown user)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write; it becomes `path` only if the block ends well."""
    # Dataset readers pass over names that start with a dot.
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        with once_free(path, lambda: scratch.open("rb+")) as written:
            os.fsync(written.fileno())
        move(scratch, path)
    except BaseException:
        with suppress(OSError):
            scratch.unlink()
        raise


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")


def move(source: Path, target: Path) -> Path:
    """In one step, over any file that is there."""
    return once_free(target, lambda: source.replace(target))


def remove(path: Path) -> None:
    """A file or a whole folder, if it is there."""
    once_free(path, lambda: shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True))


def is_held(path: Path) -> bool:
    """Whether it cannot be replaced now, as when Excel has it open on Windows."""
    try:
        once_free(path, lambda: path.rename(path), _GLANCE)
    except OSError as error:
        return getattr(error.__cause__, "winerror", None) == _SHARING_VIOLATION
    return False


def once_free(path: Path, action: Callable[[], Outcome], seconds: float = _PATIENCE) -> Outcome:
    """Windows refuses to rename or delete a file while any program has it open, so this waits."""
    if sys.platform != "win32":
        return action()
    import tenacity

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PermissionError),
        wait=tenacity.wait_exponential(0.01, max=0.5),
        stop=tenacity.stop_after_delay(seconds),
        reraise=True,
    )
    try:
        return retrying(action)
    except PermissionError as error:
        reason = "another program has it open, or you may not change it"
        raise PermissionError(error.errno, reason, str(path)) from error
