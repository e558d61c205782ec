"""Getting a partition's bytes onto the disk, from the client or straight from a worker.

A worker that sees the run's folder writes its partitions into a hidden one there, and the client
only renames them. Any other worker sends the bytes, so none needs a shared disk.
"""

import errno
import mmap
import os
import sys
import tempfile
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil
import pyarrow as pa

from orchestrator.files import move, remove

_PIECE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Inbox:
    path: Path
    identity: tuple[int, int, str]

    @classmethod
    def make(cls, parent: Path) -> Self:
        """Named as scratch files are, which readers pass over and the next writer removes."""
        path = Path(tempfile.mkdtemp(".tmp", ".inbox-", parent)).resolve()
        return cls(path, _identify(path))

    @property
    def is_here(self) -> bool:
        """Whether this process sees the very folder, and not a copy, as the user who made it."""
        try:
            return _identify(self.path) == self.identity
        except OSError:
            return False

    def deliver(self, content: Any) -> str | None:
        """The name of a new file that has reached the disk.

        None leaves the writing to the client, which also tells the user if the disk is at fault.
        """
        path = self.path / uuid.uuid4().hex
        try:
            write_through(path, content)
        except OSError:
            with suppress(OSError):
                path.unlink()
            return None
        return path.name

    def remove(self) -> None:
        """With what was never taken. Workers that are still busy then have nowhere to write."""
        # Under its own name, a late file could arrive while it is being emptied, and keep it there.
        with suppress(OSError):
            remove(move(self.path, self.path.with_stem(f"{self.path.stem}-closed")))


def _identify(path: Path) -> tuple[int, int, str]:
    status = path.stat()
    return status.st_dev, status.st_ino, psutil.Process().username()


def write_through(path: Path, content: Any) -> None:
    """Write a new file, and wait until the disk has it."""
    content = memoryview(content).cast("B")
    with path.open("wb") as file:
        done = _write_past_the_cache(file.fileno(), content)
        file.seek(done)
        file.write(content[done:])
        file.flush()
        os.fsync(file.fileno())


def _write_past_the_cache(descriptor: int, content: memoryview) -> int:
    """As many whole pages as the system takes that way. Returns their bytes.

    Filling the page cache can cost as much as encoding the rows, and few runs read them again.
    """
    if sys.platform != "linux":
        return 0
    import fcntl

    done, whole = 0, len(content) - len(content) % mmap.PAGESIZE
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | os.O_DIRECT)
        while done < whole:
            done += os.pwrite(descriptor, _aligned(content[done:whole]), done)
    except OSError as error:
        if error.errno != errno.EINVAL:  # which is how a file system declines
            raise
    fcntl.fcntl(descriptor, fcntl.F_SETFL, flags)
    return done


def _aligned(content: memoryview) -> memoryview:
    """All of it, or a copy of its start, since such writes must begin on a page of memory too."""
    if pa.py_buffer(content).address % mmap.PAGESIZE == 0:
        return content
    size = min(len(content), _PIECE_BYTES)
    spare = pa.allocate_buffer(size + mmap.PAGESIZE)
    piece = memoryview(spare).cast("B")[-spare.address % mmap.PAGESIZE :][:size]
    piece[:] = content[:size]
    return piece
