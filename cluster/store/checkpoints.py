"""The file that says which ids are done, what they came to, and which partition has their rows.

It is a line with the CRC-32 of the rest, a line of JSON, and the bytes of a Partial.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from zlib_ng import zlib_ng

from orchestrator.cluster.top_k import from_bytes, to_bytes
from orchestrator.cluster.workload import Partial
from orchestrator.files import replacing


@dataclass(frozen=True)
class Checkpoint:
    stage: int  # the stage's first id
    spans: list[tuple[int, int]]  # first id, and one past the last
    partition_crc: int | None = None  # of the partition with the same name, if there is one

    @property
    def size(self) -> int:
        return sum(stop - first for first, stop in self.spans)


def write_checkpoint(path: Path, checkpoint: Checkpoint, partial: Partial) -> None:
    body = json.dumps(asdict(checkpoint)).encode() + b"\n" + to_bytes(partial)
    with replacing(path) as scratch:
        scratch.write_bytes(b"%08x\n" % zlib_ng.crc32(body) + body)


def read_checkpoint(path: Path) -> tuple[Checkpoint, Partial]:
    """Raises ValueError if the file is damaged."""
    checksum, _, body = path.read_bytes().partition(b"\n")
    if not body or checksum != b"%08x" % zlib_ng.crc32(body):
        raise ValueError(f"{path} is damaged")
    header, _, partial = body.partition(b"\n")
    return Checkpoint(**json.loads(header)), from_bytes(partial)


def peek_size(path: Path) -> int:
    """The ids that a checkpoint claims, unverified; none if it cannot be read."""
    try:
        with path.open("rb") as file:
            file.readline()
            return Checkpoint(**json.loads(file.readline())).size
    except (OSError, ValueError, TypeError):
        return 0


def file_crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            crc = zlib_ng.crc32(chunk, crc)
    return crc
