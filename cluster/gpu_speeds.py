"""What this machine's GPUs were seen to take, kept beside the compiled kernels."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from orchestrator.cluster.workload import Plan
from orchestrator.files import write_text

EVERY_JOB = "*"
# A card's speed counts once it has worked for this long. Kernels may compile in a first run.
TIMED_SECONDS, TIMED_SECONDS_IF_COLD = 1.0, 60.0


@dataclass(frozen=True)
class Record:
    """Of one model of card and one version of the kernels. Jobs go by their plans' names."""

    compiled: tuple[str, ...] = ()  # the jobs that have run, or EVERY_JOB
    start_seconds: float | None = None  # of a local cluster
    load_seconds: float | None = None  # from opening a job to a ready worker, with no compiling
    cores: Mapping[str, float] = field(default_factory=dict)  # that one card is worth, by job

    def has_compiled(self, job: str) -> bool:
        return job in self.compiled or EVERY_JOB in self.compiled


@dataclass
class Timing:
    """What one cluster is seen to take, while it serves a job."""

    job: str
    is_warm: bool = False  # whether the kernels were compiled before
    is_uniform: bool = True  # whether the cards are of one model, so that each has the mean speed
    compiled: str | None = None  # a job's name or EVERY_JOB, once its kernels have run
    start_seconds: float | None = None
    load_seconds: float | None = None
    core_seconds: float = 0.0  # that the work would have taken
    card_seconds: float = 0.0  # that it took, summed over the cards
    cards: int = 0

    @classmethod
    def begin(cls, job: str, cards: Sequence[str], records: Iterable[Record]) -> Self:
        return cls(job, all(record.has_compiled(job) for record in records), len(set(cards)) == 1)

    def add_loading(self, seconds: float | None) -> None:
        """Only new processes show it: later jobs find the libraries and kernels in memory."""
        if self.is_warm and self.start_seconds is not None and self.compiled is None:
            self.load_seconds = seconds

    def add_work(self, plan: Plan, ids: int, card_seconds: float, cards: int) -> None:
        if ids:
            self.compiled = self.compiled or self.job
        # Cards that were left partly idle say little of their speed.
        if ids >= cards * plan.ids_to_fill_gpu:
            self.core_seconds += ids * plan.seconds_per_id
            self.card_seconds += card_seconds
            self.cards = max(self.cards, cards)

    @property
    def cores(self) -> float | None:
        needed = self.cards * (TIMED_SECONDS if self.is_warm else TIMED_SECONDS_IF_COLD)
        is_timed = self.is_uniform and self.core_seconds and self.card_seconds >= needed > 0
        return self.core_seconds / self.card_seconds if is_timed else None


def recall(card: str) -> Record:
    """A record that cannot be read is as good as none: the next run writes it again."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        stored = json.loads(_path(card).read_text("utf-8"))
        start, load = (stored[name] for name in ("start_seconds", "load_seconds"))
        return Record(
            tuple(map(str, stored["compiled"])),
            None if start is None else float(start),
            None if load is None else float(load),
            {job: float(cores) for job, cores in stored["cores"].items() if cores > 0},
        )
    return Record()


def remember(card: str, timing: Timing) -> None:
    """The shortest start counts, as a job's own buffers take as long to build for a CPU."""
    if timing.compiled is None:
        return
    known = recall(card)
    record = Record(
        tuple(sorted({*known.compiled, timing.compiled})),
        _least(known.start_seconds, timing.start_seconds),
        _least(known.load_seconds, timing.load_seconds),
        {**known.cores, **({timing.job: timing.cores} if timing.cores else {})},
    )
    # Where nothing can be written no kernel is kept either, so "not compiled" stays true.
    with suppress(OSError):
        _path(card).parent.mkdir(parents=True, exist_ok=True)
        write_text(_path(card), json.dumps({"card": card, **asdict(record)}, indent=2))


def _least(*seconds: float | None) -> float | None:
    return min((each for each in seconds if each is not None), default=None)


def _folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("backtest-orchestrator"))


def _path(card: str) -> Path:
    key = hashlib.sha256(f"{card} {_describe_kernels()}".encode()).hexdigest()
    return _folder() / "speeds" / f"{key[:16]}.json"


@cache
def _describe_kernels() -> str:
    """Their sources are read and not imported, which would load Numba."""
    digest = hashlib.sha256()
    for source in sorted(Path(str(resources.files("orchestrator.kernels"))).rglob("*.py")):
        digest.update(source.read_bytes())
    for compiler in ("numba", "numba-cuda"):
        with suppress(metadata.PackageNotFoundError):
            digest.update(metadata.version(compiler).encode())
    return digest.hexdigest()
