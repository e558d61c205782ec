import pytest

from orchestrator.engine.speedups import Speedups
from tests.bots.test_space import space_of


@pytest.mark.parametrize(
    ("space", "bots", "bars", "expected"),
    [
        ({}, 1000, 10_000, (False, False)),
        ({}, 10**7, 10_000, (True, False)),
        ({}, 10**6, 100_000, (True, True)),
        ({"sizing": "kelly"}, 10**6, 10_000, (True, True)),
        ({"exit_on_opposite": True}, 10**6, 10_000, (False, True)),
    ],
)
def test_a_job_compiles_what_repays_it(space, bots, bars, expected):
    assert Speedups.for_job(space_of(space).needs, bots, bars, ids_share_exits=True) == expected
