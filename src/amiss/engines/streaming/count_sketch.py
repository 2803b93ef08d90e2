"""Find the repeated values of a column with too many to count, in fixed memory.

The first pass adds each value to one of a few million counters, chosen by its hash. A value that fills many rows
lifts its counter above the rest. The second pass counts exactly the values of the highest counters, and no other
value can occur more often than the highest counter that was passed over.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amiss.immutable import immutable
from amiss.tally import Ints, Mask

_MULTIPLIERS = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9))
# However crowded the counters are, this many of the highest are looked into.
_FEWEST = 512


@immutable(eq=False)
class Shortlist:
    """Which counters' values to count in the second pass.

    `heavy` marks the highest counters, and `ceiling` bounds the others. The first `sampled` counters hold a random
    share of the distinct values, from which their number is estimated.
    """

    heavy: Mask
    ceiling: int
    sampled: int

    def pick(self, bits: NDArray[Any]) -> tuple[Mask, Mask]:
        """Which of these values are heavy, and which of the others are sampled."""
        slots = _slots(bits, len(self.heavy))
        heavy = self.heavy[slots]
        return heavy, (slots < self.sampled) & ~heavy


class CountSketch:
    """Hashed counters. `size` is a power of two, and values are given as any 64-bit numbers."""

    def __init__(self, size: int) -> None:
        self._counters = np.zeros(size, dtype=np.uint32)

    def add(self, bits: NDArray[Any], counts: Ints | None = None) -> None:
        weights = np.uint32(1) if counts is None else counts.astype(np.uint32)
        np.add.at(self._counters, _slots(bits, len(self._counters)), weights)

    def shortlist(self, room: int) -> Shortlist:
        """Choose counters that hold about `room` distinct values.

        >>> sketch = CountSketch(2**16)
        >>> sketch.add(np.append(np.arange(100_000), [7] * 20))
        >>> sketch.shortlist(5_000).pick(np.array([7]))[0]
        array([ True])
        """
        counters, size = self._counters, len(self._counters)
        empty = size - int(np.count_nonzero(counters))
        # Distinct values to a counter: the share left empty tells, until there are too few of those.
        load = -math.log(empty / size) if empty >= 100 else float(np.median(counters))
        chosen = min(max(int(room / (2 * load + 2)), _FEWEST), size // 2)
        ceiling = max(int(np.sort(counters)[-chosen - 1]), 1)  # among so many ties, partitioning is slower
        return Shortlist(counters > ceiling, ceiling, math.ceil(room / 4 / max(load, 1e-9)))


def _slots(bits: NDArray[Any], size: int) -> NDArray[np.intp]:
    """Two rounds of mixing, since evenly spaced values and round floats differ in few bits."""
    mixed = bits.view(np.uint64) * _MULTIPLIERS[0]
    mixed ^= mixed >> np.uint64(32)
    mixed *= _MULTIPLIERS[1]
    mixed >>= np.uint64(65 - size.bit_length())
    return mixed.view(np.intp)
