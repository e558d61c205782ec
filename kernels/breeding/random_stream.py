"""Counter-based random numbers: a bot's draws depend on nothing but the seed and its id."""

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import scramble, times, wrapping_product
from orchestrator.kernels.records import Hash, Int32, local_record, record_type

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)
_CHANCE_STEPS = 2**24


class RandomStream:
    key: Hash
    draws: Int32


new_stream = local_record(record_type(RandomStream))


@shared
def seed_stream(rng: RandomStream, seed: int, bot_id: int) -> None:
    stream = scramble(np.uint64(seed) ^ _GOLDEN)
    rng.key = scramble(stream ^ wrapping_product(np.uint64(bot_id), _GOLDEN))


@shared
def below(rng: RandomStream, count: int) -> int:
    """A whole number from 0 to `count - 1`."""
    rng.draws += 1
    return look_ahead(rng, 0, np.uint64(0), count)


@shared
def look_ahead(rng: RandomStream, draws: int, turn: np.uint64, count: int) -> int:
    """What `below` would give this many draws from now, moved on by `turn` / 2**64 of the way."""
    word = scramble(rng.key ^ wrapping_product(np.uint64(rng.draws + draws), _GOLDEN))
    place = ((word >> _HALF) + (turn >> _HALF)) & _LOW_HALF
    return int(np.int64(wrapping_product(place, np.uint64(count)) >> _HALF))


@shared
def chance(rng: RandomStream, probability: float) -> bool:
    return below(rng, _CHANCE_STEPS) < times(probability, _CHANCE_STEPS)
