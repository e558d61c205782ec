"""`run.json`. Times are ISO 8601 in UTC."""

from typing import Any, Literal, NotRequired, TypedDict

MANIFEST = "run.json"

State = Literal["running", "interrupted", "failed", "finished"]


class Release(TypedDict):
    version: str
    format_version: int


class MarketEntry(TypedDict):
    symbol: str
    checksum: str
    synthetic: bool
    asset_class: NotRequired[str]
    asset_class_reason: NotRequired[str]
    first: str
    last: str
    # Of bars:
    bars: NotRequired[int]
    warm_up: NotRequired[int]
    search_bars: NotRequired[int]
    interval_seconds: NotRequired[float]
    warnings: NotRequired[list[str]]
    benchmark_checksum: NotRequired[str | None]
    # Of a trade log:
    prices: NotRequired[int]
    trades: NotRequired[int]
    search_trades: NotRequired[int]


class TilingEntry(TypedDict):
    inner: list[int]
    outer: list[int]
    group: int


class Resolved(TypedDict, total=False):
    """What a run decided when it began, which a resume must keep."""

    keep: str
    histogram_edges: list[float]
    tiling: TilingEntry  # of a trade-log grid
    keeps_parents: bool  # of an evolution that is computed afresh


class WorkloadEntry(TypedDict):
    name: str
    fingerprint: str


class Description(TypedDict):
    """The job's own part."""

    markets: list[MarketEntry]
    basket: NotRequired[MarketEntry]  # all of them, described as one
    resolved: NotRequired[Resolved]
    workload: NotRequired[WorkloadEntry]


class StoredUsage(TypedDict):
    """What the job really used."""

    buffer_bytes: dict[str, int]
    batch_bytes: int
    peak_resident_bytes: int
    workers: int
    batches: int
    evaluated: int
    kernel_seconds: float
    disk_bytes: int


class Status(TypedDict, total=False):
    """What changes as a run goes on. The last two come when it has finished."""

    state: State
    seconds: float
    error: str | None
    usage: StoredUsage
    files: list[str]


class Manifest(Status, Description):
    format_version: int
    created: str
    settings_checksum: str | None  # None in format 1
    versions: dict[str, str]
    kind: str
    total: int
    settings: dict[str, Any]  # as in a config file
    begun_by: NotRequired[Release]  # an earlier release, whose run was computed afresh


def market_of(description: Description) -> MarketEntry | None:
    """What the run was on. A basket is described as one market."""
    return description.get("basket") or next(iter(description["markets"]), None)


def combines_markets(manifest: Manifest) -> bool:
    """Whether its rows are combined from the figures of an account a market."""
    return "basket" in manifest and not manifest["settings"].get("max_open")
