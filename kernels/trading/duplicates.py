"""Finding the bots of a batch that repeat an earlier one. CPU only."""

import numpy as np

from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import BOT
from orchestrator.kernels.trading.trade_cache import digest_words

_BOT_WORDS = BOT.itemsize // 8


@Kernel
def find_duplicates(index: int, words: Array, seen: Array, originals: Array) -> None:
    """For one thread, in order. `seen` is a hash table that forgets, so it may miss a few."""
    place = digest_words(words, index, _BOT_WORDS) & np.uint64(len(seen) - 1)
    earlier = seen[place]
    is_same = earlier >= 0
    for word in range(_BOT_WORDS if is_same else 0):
        is_same &= words[np.uint64(index), word] == words[np.uint64(earlier), word]
    originals[index], seen[place] = (
        (earlier, earlier) if is_same else (np.int32(-1), np.int32(index))
    )
