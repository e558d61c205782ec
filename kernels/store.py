"""Files that are dear to make, so that the processes of a machine make each only once."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

LONGEST_WAIT = 300.0  # seconds; a process that holds a lock for longer has been suspended
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def read_or_make(path: Path, make: Callable[[], bytes]) -> bytes:
    """One process makes a missing or damaged file while the others wait, and then read it."""
    if (content := read_whole(path)) is not None:
        return content
    with ExitStack() as held:
        with suppress(OSError):  # The lock only saves work: writing is safe without it.
            held.enter_context(_lock(path, LONGEST_WAIT))
        if (content := read_whole(path)) is None:
            write_whole(path, content := make())
    return content


@contextmanager
def claim(path: Path) -> Iterator[bool]:
    """Whether this process may make the file, which it may not while another does."""
    with ExitStack() as held:
        is_ours = True
        try:
            held.enter_context(_lock(path, 0))
        except OSError as error:
            is_ours = not isinstance(error, Timeout)
        yield is_ours


def can_lock(path: Path) -> bool:
    """Whether processes can share out the files of this folder."""
    try:
        with _lock(path, 0):
            return True
    except OSError as error:
        return isinstance(error, Timeout)


def _lock(path: Path, timeout: float) -> FileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(f"{path}.lock", timeout=timeout)


def read_whole(path: Path) -> bytes | None:
    """A file that is still being written fails its checksum too."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == hashlib.sha256(content).digest() else None


def write_whole(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(hashlib.sha256(content).digest() + content)
    except OSError as error:
        _warn_once(path.parent, error.strerror)


@cache
def _warn_once(folder: Path, reason: str) -> None:
    logging.getLogger(__name__).warning(
        "Kernels cannot be kept in %s (%s), so each worker compiles them on each run. "
        "Set NUMBA_CACHE_DIR to a folder that can be written.",
        folder,
        reason,
    )
