"""The primitives of `Frame` on batches of arrays, the same on every device."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.device import Device
from orchestrator.kernels.indicators import recursions, windows

Array: TypeAlias = Any  # float64 [series, bars], C-ordered, of NumPy or CuPy


class Operations:
    """Each returns a new array. `moments`, `relative_strength` and `true_range` are kernels that
    are quicker than the definitions in `Frame`, to which a test holds them."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.xp = device.xp

    def blank(self, like: Array, warm_up: int = 0) -> Array:
        """An array to fill in, of which the first bars are already NaN."""
        out = self.device.empty(like.shape, np.float64)
        out[:, :warm_up] = np.nan
        return out

    def starting_with(self, first: float, values: Array) -> Array:
        out = values.copy()
        out[:, :1] = first
        return out

    def once_warm(self, values: Array, warm_up: int) -> Array:
        out = self.blank(values, warm_up)
        out[:, warm_up:] = values[:, warm_up:]
        return out

    def every_nth(self, values: Array, step: int, define: Callable[[Array], Array]) -> Array:
        """Each row is taken as `step` interleaved series."""
        rows, bars = values.shape
        length = -(-bars // step)
        padded = self.xp.full((rows, length * step), np.nan)
        padded[:, :bars] = values
        apart = padded.reshape(rows, length, step).transpose(0, 2, 1).copy()
        defined = define(apart.reshape(rows * step, length)).reshape(rows, step, length)
        return defined.transpose(0, 2, 1).reshape(rows, length * step)[:, :bars].copy()

    def sign(self, values: Array) -> Array:
        return self.xp.sign(values)

    def sqrt(self, values: Array) -> Array:
        return self.xp.sqrt(values)

    def log1p(self, values: Array) -> Array:
        return self.xp.log1p(values)

    def minimum(self, first: Array, second: Array) -> Array:
        return self.xp.minimum(first, second)

    def maximum(self, first: Array, second: Array) -> Array:
        return self.xp.maximum(first, second)

    def where(self, test: Array, chosen: Array, otherwise: Array) -> Array:
        return self.xp.where(test, chosen, otherwise)

    def shift(self, values: Array, bars: int = 1) -> Array:
        out = self.blank(values, bars)
        out[:, bars:] = values[:, :-bars]
        return out

    def change(self, values: Array, bars: int = 1) -> Array:
        out = self.blank(values, bars)
        self.xp.subtract(values[:, bars:], values[:, :-bars], out=out[:, bars:])
        return out

    def ratio(self, above: Array, below: Array, otherwise: float = np.nan) -> Array:
        out = above / below
        undefined = below == 0
        if undefined.any():
            self.xp.copyto(out, otherwise, where=undefined & (above == above))
        return out

    def mean(self, values: Array, period: int) -> Array:
        return self._roll(windows.mean, values, period)

    def deviation(self, values: Array, period: int, sample: bool = False) -> Array:
        return self._roll(windows.deviation, values, period, self.blank(values), period - sample)

    def slope(self, values: Array, period: int) -> Array:
        return self._roll(windows.slope, values, period, self.blank(values))

    def highest(self, values: Array, period: int) -> Array:
        return self._roll(windows.extreme, values, period, 1.0)

    def lowest(self, values: Array, period: int) -> Array:
        return self._roll(windows.extreme, values, period, -1.0)

    def bars_since_highest(self, values: Array, period: int) -> Array:
        return self._roll(windows.extreme_age, values, period, self.blank(values), 1.0)

    def moments(self, values: Array, period: int) -> Array:
        rows, bars = values.shape
        out = self.device.empty((4, rows, bars), np.float64)
        out[:, :, : period - 1] = np.nan
        self.device.launch(
            windows.moments, rows * (bars // period), values, period, out, steps=period
        )
        return out[1:]

    def mean_distance(self, values: Array, means: Array, period: int) -> Array:
        rows, bars = values.shape
        out = self.blank(values, period - 1)
        tiles = max((bars - period) // windows.TILE + 1, 0)
        self.device.launch(
            windows.mean_distance,
            rows * tiles,
            values,
            period,
            out,
            means,
            steps=period * windows.TILE,
        )
        return out

    def ema(self, values: Array, period: int, start: int = 0) -> Array:
        return self._recur(recursions.smooth, values, period, 2 / (period + 1), start)

    def wilder(self, values: Array, period: int, start: int = 0) -> Array:
        return self._recur(recursions.smooth, values, period, 1 / period, start)

    def relative_strength(self, closes: Array, period: int) -> Array:
        return self._recur(recursions.relative_strength, closes, period)

    def true_range(self, high: Array, low: Array, close: Array) -> Array:
        out = self.blank(close)
        flat = high.ravel()[1:], low.ravel()[1:], close.ravel()[:-1], out.ravel()[1:]
        self.device.launch(windows.true_range, len(flat[0]), *flat)
        out[:, :1] = np.nan  # Each row's first bar was set against the row before.
        return out

    def running_total(self, values: Array, restarts: Array | None = None) -> Array:
        if restarts is None:
            restarts = self.xp.zeros(values.shape, np.bool_)
        return self._recur(recursions.running_total, values, restarts)

    def running_product(self, factors: Array) -> Array:
        return self.xp.cumprod(factors, axis=1)

    def latest(self, prices: Array, test: Array) -> Array:
        held = self.running_total(self.where(test, prices, 0.0), restarts=test)
        return self.where(held > 0, held, np.nan)

    def parabolic_sar(self, high: Array, low: Array, step: float, limit: float) -> Array:
        out = self.blank(high, 1)
        if high.shape[1] > 1:
            arguments = high, low, step, limit, out
            self.device.launch(recursions.parabolic_sar, len(high), *arguments, steps=high.shape[1])
        return out

    def supertrend(self, middle: Array, width: Array, close: Array) -> Array:
        return self._recur(recursions.supertrend, middle, width, close)

    def _roll(self, kernel: Kernel, values: Array, period: int, *more: Any) -> Array:
        rows, bars = values.shape
        out = self.blank(values, period - 1)
        self.device.launch(
            kernel, rows * (bars // period), values, period, out, *more, steps=period
        )
        return out

    def _recur(self, kernel: Kernel, values: Array, *more: Any) -> Array:
        out = self.blank(values)
        self.device.launch(kernel, len(values), values, *more, out, steps=values.shape[1])
        return out
