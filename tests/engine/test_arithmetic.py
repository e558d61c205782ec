"""The sums and the power that are written out, so that every device rounds them alike."""

import math

import numpy as np
import pytest

from orchestrator.kernels.compiler import compile_for_cpu
from orchestrator.kernels.trading.bar_returns import BARS_A_STEP, sum_returns
from orchestrator.kernels.trading.compounding import compounded


@pytest.mark.parametrize("offset", [0.0, 900.0, -250.0])
def test_returns_add_up_to_the_same_bits_compiled_and_plain(offset):
    compiled = compile_for_cpu(lambda *arguments: sum_returns(*arguments))
    close = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.01, 60)))
    for last in range(4, 50):
        # What lies past the last bar is read, and must count for nothing.
        padded = np.concatenate([close[: last + 1], np.full(BARS_A_STEP, np.nan)])
        found, held = compiled(padded, 3, last, offset), close[3 : last + 1]
        returns = np.diff(held) / (held[:-1] + offset)
        sums = returns.sum(), returns @ returns, np.minimum(returns, 0) @ returns
        assert found == sum_returns(padded, 3, last, offset)
        assert found == pytest.approx((*sums, held.min(), held.max()), rel=1e-12)


def test_growth_compounds_as_the_library_has_it():
    compiled, random = compile_for_cpu(lambda a, b: compounded(a, b)), np.random.default_rng(0)
    growths = np.exp(random.normal(0, 1, 2000) * 10.0 ** random.integers(-9, 2, 2000))
    for growth, periods in zip(growths, 10 ** random.uniform(-2, 1, 2000), strict=True):
        expected = math.expm1(periods * math.log(growth))
        assert compiled(growth, periods) == compounded(growth, periods)
        assert compiled(growth, periods) == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize(
    ("growth", "periods", "expected"),
    [
        (1, 500, 0),
        (0, 3, -1),
        (3, 0, 0),
        (4, 1e6, math.inf),
        (0.25, 1e6, -1),
        (math.inf, 1, math.inf),
    ],
)
def test_growth_at_its_limits(growth, periods, expected):
    assert compounded(float(growth), float(periods)) == expected
