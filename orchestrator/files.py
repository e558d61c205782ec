"""Paths as users write them, and writing so that a crash never leaves half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

PathText = str | PathLike[str]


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
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")
