"""Cutting a feature table into pieces that fit memory, and computing one on any device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from orchestrator.data.bars import Bars, Floats
from orchestrator.features.array_frame import ArrayFrame
from orchestrator.features.feature import Feature
from orchestrator.features.needs import lacks
from orchestrator.features.registry import Registry
from orchestrator.kernels.device import open_device

# The CPU gains nothing from batches beyond its caches; a GPU needs many series to be busy.
_BATCH_BARS = {"cpu": 2**16, "cuda": 2**21}
# The bars themselves and what one feature has in hand, in arrays.
WORKING_ARRAYS = 20


@dataclass(frozen=True)
class Piece:
    """Some columns of some markets: all that a worker needs to compute them."""

    markets: Sequence[Bars]
    names: Sequence[str]
    benchmark: Bars | None
    custom: tuple[Feature, ...]
    max_bytes: int | None = None  # of intermediate results kept

    def compute(self, device_name: str) -> list[Floats]:
        """Each column on the host, one market after another."""
        device, registry = open_device(device_name), Registry(self.custom)
        frame = ArrayFrame(self.markets, registry, self.benchmark, device, self.max_bytes)
        lengths = np.array([len(bars) for bars in self.markets])
        real = (np.arange(lengths.max()) < lengths[:, None]).ravel()
        cells = slice(None) if real.all() else device.upload(np.flatnonzero(real))
        silent = np.repeat([lacks("volume", bars, None) for bars in self.markets], lengths)
        columns = []
        for name in self.names:
            column = device.download(frame[name].ravel()[cells])
            if registry.find(name).feature.needs == "volume" and silent.any():
                column = np.where(silent, np.nan, column)
            columns.append(column)
        return columns


def batches(
    markets: Sequence[Bars], columns: int, device: str, max_bytes: int
) -> Iterator[list[Bars]]:
    """Runs of neighbouring markets, each as large as helps and fits when padded to its longest."""
    most = min(_BATCH_BARS[device], max_bytes // (8 * (columns + WORKING_ARRAYS)))
    batch: list[Bars] = []
    longest = 0
    for bars in markets:
        if batch and (len(batch) + 1) * max(longest, len(bars)) > most:
            yield batch
            batch, longest = [], 0
        batch.append(bars)
        longest = max(longest, len(bars))
    yield batch


def column_groups(names: Sequence[str], bars: int, max_bytes: int) -> list[Sequence[str]]:
    """A history too long to hold whole is cut by columns: recursions can't be cut in time."""
    width = max(max_bytes // (8 * bars), 1)
    return [names[first : first + width] for first in range(0, len(names), width)]
