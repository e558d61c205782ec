"""Counter-based random numbers: a bot's throws depend on nothing but the seed and its id."""

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import scramble, times, wrapping_product
from orchestrator.kernels.records import Hash, Int32, local_record, record_type

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)
_CHANCE_STEPS = 2**24


class Dice:
    key: Hash
    throws: Int32


new_dice = local_record(record_type(Dice))


@shared
def seed_dice(dice: Dice, seed: int, bot_id: int) -> None:
    stream = scramble(np.uint64(seed) ^ _GOLDEN)
    dice.key = scramble(stream ^ wrapping_product(np.uint64(bot_id), _GOLDEN))


@shared
def below(dice: Dice, count: int) -> int:
    """A whole number from 0 to `count - 1`."""
    dice.throws += 1
    return look_ahead(dice, 0, np.uint64(0), count)


@shared
def look_ahead(dice: Dice, throws: int, turn: np.uint64, count: int) -> int:
    """What `below` would give this many throws from now, moved on by `turn` / 2**64 of the way."""
    word = scramble(dice.key ^ wrapping_product(np.uint64(dice.throws + throws), _GOLDEN))
    place = ((word >> _HALF) + (turn >> _HALF)) & _LOW_HALF
    return int(np.int64(wrapping_product(place, np.uint64(count)) >> _HALF))


@shared
def chance(dice: Dice, probability: float) -> bool:
    return below(dice, _CHANCE_STEPS) < times(probability, _CHANCE_STEPS)
