"""SplitMix64 (Steele, Lea and Flood, 2014): a hash of integers, and random numbers whose whole state is one integer."""

from __future__ import annotations

import numpy as np

from amiss.detectors.kernels.runtime import Array, inline

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def uniform(state: Array) -> float:
    """The next number in [0, 1) from the generator whose state is `state[0]`."""
    state[0] += GOLDEN
    return float(np.int64(scramble(state[0]) >> np.uint64(11))) * 2.0**-53
